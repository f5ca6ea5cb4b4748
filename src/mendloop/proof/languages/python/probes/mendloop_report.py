"""What the probes for pytest and unittest share."""

from __future__ import annotations

import json
import os

# Tests may replace these while they run.
_open = open
_dumps = json.dumps
_FOLDER = os.environ.get("MENDLOOP_REPORTS", "")
_TREE = os.environ.get("MENDLOOP_TREE", "")
BUSY = "MENDLOOP_REPORTING"
"""Set while a runner reports, so that a runner which its tests start does not."""


def relative(path: object) -> str:
    return os.path.relpath(str(path), _TREE).replace(os.sep, "/")


def focus() -> set[str] | None:
    with _open(os.path.join(_FOLDER, "focus.json"), encoding="utf-8") as file:
        files = json.load(file)
    return None if files is None else set(files)


def left_out() -> set[str]:
    with _open(os.path.join(_FOLDER, "left-out.json"), encoding="utf-8") as file:
        return set(json.load(file))


class ProbeReport:
    def __init__(self) -> None:
        self._file = _open(os.path.join(_FOLDER, f"python-{os.getpid()}.jsonl"), "a", encoding="utf-8")
        os.environ[BUSY] = "1"

    def began(self, name: str, file: str, in_source: bool) -> None:
        self.ended(name + "\0", "failed", file, "The process ended in the middle of this test.", in_source)

    def ended(self, name: str, outcome: str, file: str, detail: str = "", in_source: bool = False) -> None:
        name, file, detail = (text.encode(errors="replace").decode() for text in (name, file, detail[-20000:]))
        fields = {"name": name, "outcome": outcome, "file": file, "detail": detail, "in_source": in_source}
        self._file.write(_dumps(fields) + "\n")
        self._file.flush()

    def close(self) -> None:
        self._file.close()
        os.environ.pop(BUSY, None)
