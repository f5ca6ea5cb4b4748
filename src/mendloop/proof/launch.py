"""A test run that is about to start, which each language may adjust, and the reports that its probes write."""

import json
import os
import shlex
import shutil
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace

from mendloop.proof.command import Command
from mendloop.proof.results import Result, SetupError

_LARGEST_REPORT = 64 << 20


class Launch(msgspec.Struct):
    command: Command
    line: str
    env: dict[str, str]
    tree: Path
    scratch: Path
    focus: frozenset[str] | None
    left_out: frozenset[str] = frozenset()
    """Tests in the focus that need not run, by name."""
    old_reports: dict[Path, int] = {}
    """The XML files that were there before it, with their times."""

    def tell_probes(self) -> None:
        """Say where reports go and which files to run, for the probes that load into a test runner."""
        self.env["MENDLOOP_REPORTS"] = str(self.scratch)
        focus = None if self.focus is None else sorted(self.focus)
        (self.scratch / "focus.json").write_bytes(json.dumps(focus).encode())
        (self.scratch / "left-out.json").write_bytes(json.dumps(sorted(self.left_out)).encode())

    def has_report(self, runner: str) -> bool:
        return any(self.scratch.glob(f"{runner}-*"))

    def has_file(self, path: str) -> bool:
        return os.path.isfile(self.tree / path)

    def focused_texts(self, suffix: str) -> Iterator[str]:
        for path in sorted(self.focus or ()):
            if path.endswith(suffix):
                yield contents(self.tree / path).decode(errors="replace")

    def keep_variable(self, variable: str, separator: str, programs: Iterable[str]) -> None:
        """Keep our value of a variable that a script sets for itself, by standing in for the programs that read it."""
        if os.name != "posix" or not self.command.mentions(variable):
            return
        ours = shlex.quote(self.env[variable])
        folder = self.scratch / f"bin-{variable}"
        folder.mkdir()
        for name in programs:
            if real := shutil.which(name, path=self.env["PATH"]):
                value = f'{ours}"${{{variable}:+{separator}${variable}}}"'
                restore = f'case "${variable}" in *{ours}*) ;; *) export {variable}={value} ;; esac'
                (folder / name).write_bytes(os.fsencode(f'#!/bin/sh\n{restore}\nexec {shlex.quote(real)} "$@"\n'))
                (folder / name).chmod(0o755)
        self.env["PATH"] = os.pathsep.join([str(folder), self.env["PATH"]])

    def probe_results(self, runner: str) -> list[Result] | None:
        """One result a line. A name that ends in NUL says that a test began; that holds if no result follows."""
        reports = sorted(self.scratch.glob(f"{runner}-*.jsonl"))
        if not reports:
            return None
        results = []
        for report in reports:
            *lines, _ = read_report(report).split(b"\n")  # A crash can cut off what follows the last line end.
            try:
                results += [msgspec.json.decode(line, type=Result) for line in lines]
            except (ValueError, RecursionError) as error:
                raise unreadable(report, error) from None
        ended = [result for result in results if not result.name.endswith("\0")]
        began = [replace(result, name=result.name[:-1]) for result in results if result.name.endswith("\0")]
        names = {result.name for result in ended}
        return ended + [result for result in began if result.name not in names]


def read_report(path: Path) -> bytes:
    if path.lstat().st_size > _LARGEST_REPORT:
        raise unreadable(path, f"it is larger than {_LARGEST_REPORT >> 20} MB")
    return contents(path)


def unreadable(report: Path, why: object) -> SetupError:
    """A report that is dropped would hide tests, so no verdict may rest on the others."""
    kind = report.suffix[1:].upper()
    message = f"The tests' {kind} report cannot be read whole; mend what writes it, or run fewer tests."
    return SetupError(message, f"{report.name}: {why}")


def contents(path: Path) -> bytes:
    """A file that the tests could have replaced with a link, a pipe or something huge."""
    with suppress(OSError):
        if path.is_file() and not path.is_symlink() and path.stat().st_size <= _LARGEST_REPORT:
            return path.read_bytes()
    return b""
