"""A program that does a turn by itself, and prints one JSON event a line."""

import os
from abc import abstractmethod
from contextlib import suppress
from typing import BinaryIO, Generic, TypeVar

import msgspec

from mendloop.agents.base import ERROR_LOG, LOG
from mendloop.agents.program import Program
from mendloop.agents.report import MAX_TEXT, Report
from mendloop.agents.runner import Call
from mendloop.kernel.inputs import MAX_INPUT_BYTES
from mendloop.kernel.progress import Progress
from mendloop.process import child

E = TypeVar("E")


class Streaming(Program, Generic[E]):
    event: type[E]

    @abstractmethod
    def arguments(self, call: Call) -> list[str]:
        """Return the command line after the program's name. This may add files and variables to `call`."""

    @abstractmethod
    def hear(self, event: E, report: Report) -> None: ...

    def overhear(self, errors: str, report: Report) -> None:
        """Update the report from the end of standard error, where some programs say what their events leave out."""

    def converse(self, call: Call) -> Report:
        argv = [self.executable(), *self.arguments(call)]
        live = Report()
        report = Report()
        with (call.turn.folder / LOG).open("rb") as events:
            progress = _Activity(call.progress, self.name, live)
            finished = call.run(argv, finished=lambda: self._follow(events, live), progress=progress)
            events.seek(0)  # a huge log loses its middle as it grows, so it is read again from the start
            self._follow(events, report)
        self.overhear(child.tail(call.turn.folder / ERROR_LOG, MAX_TEXT), report)
        report.timed_out = finished.timed_out
        report.excess = finished.excess
        if not report.complete and report.error is None:
            report.cut_short = call.death(finished)
        return report

    def _follow(self, events: BinaryIO, report: Report) -> bool:
        """Read the complete lines that have arrived, and return whether the turn is over. Overlong lines are lost."""
        while line := events.readline(MAX_INPUT_BYTES):
            if not line.endswith(b"\n") and len(line) < MAX_INPUT_BYTES:
                events.seek(-len(line), os.SEEK_CUR)
                break
            if line.startswith(b"{"):
                with suppress(ValueError, RecursionError):  # not an event that we know
                    self.hear(msgspec.json.decode(line, type=self.event), report)
        return report.complete


class _Activity(Progress):
    """Shows what the agent is doing, in place of its raw events."""

    def __init__(self, outer: Progress, name: str, report: Report) -> None:
        self._outer = outer
        self._name = name
        self._report = report

    def tick(self, activity: str) -> None:
        self._outer.tick(f"{self._name}: {self._report.activity or 'starting'}")

    def stopped(self) -> bool:
        return self._outer.stopped()
