"""What an agent reported during a turn, and the outcome that follows from it."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from msgspec import Struct

from mendloop.agents import results
from mendloop.agents.base import Outcome, R, Status, Turn, Usage
from mendloop.kernel import files, secrets, words
from mendloop.process.limits import Excess

MAX_TEXT = 20_000
_MAX_MESSAGE = 200_000

_STATUS = re.compile(r"(?:status|code|error|http)\W{0,4}([45]\d\d)\b", re.IGNORECASE)
_WAIT = re.compile(
    r"rate.?limit|too many requests|overloaded|usage limit"
    r"|hit your .{0,20}limit|resource.exhausted|unavailable|high demand|internal server error|bad gateway"
    r"|connection (?:error|refused|reset)|(?:unable to|cannot) connect|fetch failed|error sending request"
    r"|stream disconnected|timed out",
    re.IGNORECASE,
)
_NO_MONEY = re.compile(r"insufficient.quota|credit balance", re.IGNORECASE)  # some providers send these as 429
_RETRY_IN = re.compile(r"(?:retry|try again) (?:in|after) (\d+(?:\.\d+)?) ?(ms|s|m|h)", re.IGNORECASE)
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}
_NOT_WORK = ("__pycache__", "node_modules", "target")


class Report(Struct):
    """What is known of a turn so far. An adapter fills it in as the agent's output arrives."""

    session: str | None = None
    text: str = ""
    answer: str | None = None
    """The result as JSON, if the agent gives it separately from the text."""
    flaw: str | None = None
    """Why the result cannot even be read."""
    tokens: int | None = None
    cost: float | None = None
    denials: list[str] = []
    """The tools that were refused."""
    error: str | None = None
    """The provider's last error, unless work went on after it."""
    error_status: int | None = None
    retry_after: float | None = None
    activity: str = ""
    """What the agent is doing. Empty until the model has said or done something."""
    complete: bool = False
    """The agent has signalled the end of its turn."""
    cut_short: str | None = None
    """Why it stopped early, if that was not the provider's doing."""
    timed_out: bool = False
    excess: Excess | None = None

    def working(self, activity: str) -> None:
        self.activity = one_line(activity) or self.activity or "thinking"
        self.error = self.error_status = None

    def say(self, words: str) -> None:
        """Append text to the current message."""
        self.text = (self.text + words)[-_MAX_MESSAGE:]
        self.working(self.text[-200:])

    def calling(self, tool: str) -> None:
        """Record a tool call, which ends the current message."""
        self.text = ""
        self.working(tool)

    def add(self, tokens: int | None = None, cost: float | None = None) -> None:
        self.tokens = (self.tokens or 0) + tokens if tokens else self.tokens
        self.cost = (self.cost or 0) + cost if cost else self.cost


def judge(name: str, report: Report, turn: Turn[R], *, began: float, optional: bool) -> Outcome[R]:
    """Decide the outcome from the report and the tree, as exit statuses say little. `optional`: no result is needed."""
    text = secrets.redact(report.text)[-MAX_TEXT:]

    def outcome(status: Status, detail: str, result: R | None = None) -> Outcome[R]:
        wait = _retry_after(report) if status == "unavailable" else None
        return Outcome(status, result, text, detail, usage=Usage(report.tokens, report.cost), retry_after=wait)

    if failure := _failure(name, report, turn):
        return outcome(*failure)
    result = None
    flaw = report.flaw
    if not flaw and not (optional and report.answer is None):
        try:
            result = results.parse(report.text if report.answer is None else report.answer, turn.result)
        except ValueError as error:
            flaw = str(error)
    if report.denials and (not _edited(turn.tree, began) if turn.role == "fix" else flaw and not report.text):
        refused = one_line(", ".join(dict.fromkeys(report.denials)))
        return outcome("denied", f"{name} was refused a tool ({refused}) and did not do its work; see its log.")
    if flaw:
        return outcome("broken_result", f"{name} gave no usable result ({one_line(flaw)}); see its log.")
    return outcome("done", f"{name} finished its turn.", result)


def describe(tool: str, arguments: Mapping[str, object]) -> str:
    """Describe a tool call for people: its name, and the command or path that it is about."""
    about = (
        value for name, value in arguments.items() if name.lower().endswith(("command", "path", "file", "pattern"))
    )
    return f"{tool} {next(about, '')}"


def one_line(text: str) -> str:
    return words.one_line(text, 300).rstrip(".")


def _failure(name: str, report: Report, turn: Turn[R]) -> tuple[Status, str] | None:
    if report.excess:
        return "over_limit", f"{name} was stopped because {report.excess.reason}."
    if report.error is not None:
        said = one_line(report.error)
        named = _STATUS.search(report.error)
        status = report.error_status or (named and int(named[1]))
        passing = status in (408, 429) or status >= 500 if status else _WAIT.search(report.error)
        if passing and not _NO_MONEY.search(report.error):
            return "unavailable", f"The provider of {name} is limiting requests or is down ({said}); try again later."
        return "api_error", f"The provider of {name} refused ({said}); check the login and model with mendloop doctor."
    if report.timed_out and not report.complete:
        return "timed_out", f"{name} was stopped after {turn.timeout:g} seconds; raise `timeout` under [agent]."
    if report.cut_short:
        hidden = " Name that file by its absolute path, in the command or in `[sandbox] readable`."
        hint = hidden if re.search("No such file|: not found", report.cut_short) else ""
        return "crashed", f"{name} stopped early ({one_line(report.cut_short)}); see its log.{hint}"
    return None


def _retry_after(report: Report) -> float | None:
    if report.retry_after is None and (found := _RETRY_IN.search(report.error or "")):
        return float(found[1]) * _SECONDS[found[2].lower()]
    return report.retry_after


def _edited(tree: Path, began: float) -> bool:
    """Return whether a file was written, caches aside. Asking git would run what the agent put in git's settings."""
    for folder, folders, names in files.walk(tree):
        folders[:] = [name for name in folders if name not in _NOT_WORK and not name.startswith(".")]
        if any(os.lstat(os.path.join(folder, name)).st_mtime > began for name in names):
            return True
    return False
