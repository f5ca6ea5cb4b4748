"""One run of the tests on one tree.

Every run gets a fresh checkout with the same history and the same variables, so that only the files tell the sides
apart. A workspace's path says nothing of the side that runs in it.
"""

import itertools
import os
import time
import uuid
from contextlib import ExitStack, suppress
from functools import cached_property
from pathlib import Path

from mendloop.kernel import files, locks, secrets
from mendloop.process import child
from mendloop.proof import junit, reading, steps
from mendloop.proof.builds import Builds
from mendloop.proof.command import Command
from mendloop.proof.commit import Commit
from mendloop.proof.excerpt import around_failure
from mendloop.proof.languages.registry import LANGUAGES
from mendloop.proof.launch import Launch
from mendloop.proof.results import WHOLE, CannotRunError, Request, Result, Run
from mendloop.proof.setup import cache
from mendloop.proof.setup.model import Dependencies
from mendloop.proof.setup.provide import prepare_tree
from mendloop.proof.setup.writable import WritablePackages
from mendloop.proof.shell import Shell

_KILLED = (-9, -15)
_KEPT_OUTPUT = 12_000
_ACTIVITIES = {
    "base": "the old tests on the old code",
    "red": "the new tests on the old code",
    "green": "the new tests on the new code",
    "old": "the old tests on the new code",
}


class TestWorkspace:
    """Use it in a `with` block, which removes the checkout."""

    def __init__(self, shell: Shell, base: str, command: Command, dependencies: Dependencies) -> None:
        self._shell = shell
        self._base = base
        self._command = command
        self._dependencies = dependencies
        self._cleanup = ExitStack()

    def __enter__(self) -> "TestWorkspace":
        mirror = self._shell.mirror
        dependencies = self._dependencies
        self._root = self._claim_folder()
        self._cleanup.callback(files.remove_tree, self._root)
        files.remove_tree(self._root)
        self._root.mkdir(mode=0o700)
        self._tree = self._root / "tree"
        self._scratch = self._root / "scratch"
        key = (self._root, self._command.line, dependencies.env, dependencies.path, dependencies.versions)
        kept = cache.entry(mirror.home, "builds", key) / "builds" if dependencies.keeps_builds else None
        self.builds = Builds(self._root / "builds", kept, dependencies.build_folders)
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def run(self, request: Request, timeout: float, dependencies: Dependencies | None = None) -> Run:
        """`dependencies` replace the base's, for a side that needs what the patch has added."""
        dependencies = dependencies or self._dependencies
        self._shell.progress.tick(f"Running {_ACTIVITIES.get(request.side, 'the tests')}")
        writable = WritablePackages(self._shell.mirror.home, dependencies)
        while True:
            self._check_out(request.tree)
            copies = writable.copy_to(self._root / "copies")
            run, output = self._run_checked_out(request, timeout, dependencies, copies)
            self.builds.move_out_of(self._tree)
            if not writable.learn(output, copies):
                return run

    def _run_checked_out(
        self, request: Request, timeout: float, dependencies: Dependencies, copies: dict[Path, Path]
    ) -> tuple[Run, str]:
        """Return the run, and all of its output."""

        def call(label: str, line: str, env: dict[str, str]) -> tuple[child.Finished, str]:
            finished, log = self._shell.call(
                label,
                child.shell(line),
                cwd=self._tree,
                env=env,
                timeout=timeout,
                writable=(self._tree, self._scratch, self.builds.caches),
                readable=dependencies.readable,
                copies=copies,
            )
            _raise_if_stopped(finished, log)
            return finished, self._plain(log.read_text("utf-8", "replace"))

        env = self._environment(dependencies)
        started = time.monotonic()
        if dependencies.build:
            finished, output = call(f"{request.side}-build", dependencies.build, env)
            if finished.status != 0:
                excerpt = secrets.redact(output[-_KEPT_OUTPUT:])
                broken = {WHOLE: Result(WHOLE, "broken", "", excerpt)}
                return Run(broken, False, request.focus, output=excerpt, failed=True), output
        launch = Launch(
            self._command, self._command.line, env, self._tree, self._scratch, request.focus, request.left_out
        )
        launch.tell_probes()
        narrowing = [language for language in LANGUAGES if language.prepare_run(launch)]
        line, step_count = steps.keep_going(launch.line) if os.name == "posix" else (launch.line, 0)
        launch.old_reports = junit.reports(self._tree)
        finished, output = call(request.side, line, launch.env)
        tests, readers = reading.read_tests(launch, output)
        excerpt = secrets.redact(around_failure(output, _KEPT_OUTPUT))
        results = reading.by_name(tests or [], self._plain)
        results |= reading.statuses(launch, finished.status, tests, step_count, excerpt)
        run = Run(
            results,
            per_test=tests is not None,
            focus=request.focus,
            narrows=bool(readers) and all(language in narrowing for language in readers),
            timed_out=finished.status is None,
            seconds=time.monotonic() - started,
            output=excerpt,
            left_out=request.left_out.difference(results),
            failed=finished.status != 0,
        )
        return run, output

    def _claim_folder(self) -> Path:
        """Take the first of the repository's that is free. A compiler's cache holds only at its own path."""
        mirror = self._shell.mirror
        for number in itertools.count(1):
            name = f"proof {mirror.path.name} {number}"
            with suppress(locks.BusyError):
                self._cleanup.enter_context(locks.hold(mirror.home, name, wait=False))
                break
        return mirror.home.folder("trees", name).resolve()

    def _environment(self, dependencies: Dependencies) -> dict[str, str]:
        env = self._shell.sandbox.environment(prepare_tree(self._tree, self.builds.caches, dependencies))
        env |= {"CI": "true", "NO_COLOR": "1"}
        if self._shell.sandbox.problem():  # a sandbox has a temporary folder of its own
            env |= dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(self._scratch))
        return env

    def _check_out(self, tree: str) -> None:
        """One commit with no parent and a random id, under the base's latest tag for tools that derive a version."""
        mirror = self._shell.mirror
        commit = mirror.commit(tree, (), f"Under test\n\n{uuid.uuid4().hex}")
        mirror.checkout(commit, self._tree)
        tag = f"{commit} refs/tags/{self._tag}\n" if self._tag else ""
        (self._tree / ".git/packed-refs").write_bytes(os.fsencode(tag))
        files.remove_tree(self._root / "copies")
        files.remove_tree(self._scratch)
        self._scratch.mkdir()
        if self._dependencies.keeps_builds:
            self.builds.move_into(self._tree, Commit(mirror, tree))

    @cached_property
    def _tag(self) -> str:
        return os.fsdecode(self._shell.mirror.attempt("describe", "--tags", "--abbrev=0", self._base).stdout).strip()

    def _plain(self, text: str) -> str:
        """Take out the paths that differ from one run to the next."""
        return text.replace(f"{self._tree}{os.sep}", "").replace(str(self._root), "")


def _raise_if_stopped(finished: child.Finished, log: Path) -> None:
    if finished.excess:
        raise CannotRunError(f"The test run was stopped because {finished.excess.reason}.", child.tail(log))
    if finished.status in _KILLED:
        raise CannotRunError(
            "The tests were killed, perhaps for lack of memory; free some and try again.", child.tail(log)
        )
