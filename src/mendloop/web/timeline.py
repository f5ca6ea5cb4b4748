"""A case's events, in words."""

from collections import defaultdict

from msgspec import Struct

from mendloop.kernel.events import Event
from mendloop.web.markup import external

_SENTENCES = {
    "opened": "Case opened",
    "admitted": "Issue taken in, on `{base:.7}`",
    "base_changed": "The base changed: now `{branch}` at `{base:.7}`",
    "base_moved": "Taken up again on `{base:.7}`",
    "reported": "A caller reported on it: {stage}",
    "granted": "Granted `{scope}`",
    "revoked": "Revoked `{scope}`",
    "turn": "Agent turn {number} ({role}): {status}",
    "recovered": "Turn {turn} taken up again after an interruption",
    "route": "Route chosen: {route}",
    "proof": "Proof of `{head:.7}`: {verdict}",
    "review": "Agent review of `{head:.7}`: {verdict}",
    "gate_opened": "Asked a person ({about})",
    "gate_closed": "Question {status}",
    "effect": "Wrote to the outside ({scope}): {state}",
    "leak_blocked": "The content scan blocked a write ({scope})",
    "pull_opened": "Pull request opened",
    "pull_adopted": "Pull request adopted",
    "ci": "Checks {state} on `{head:.7}`",
    "reviewer_asked": "Review requested",
    "repair": "Repair begun ({cause})",
    "repair_pushed": "Repair `{head:.7}` pushed",
    "error": "An error while {stage}",
    "finished": "Finished: {stage}",
}
_GOOD = {"proven", "passed", "pass", "merged", "delivered"}
_BAD = {"failed", "fail", "error", "leak_blocked", "not_reproduced", "still_failing", "regression", "flaky"}


class Moment(Struct, frozen=True):
    at: float
    text: str
    tone: str
    url: str


def moments(events: list[Event]) -> list[Moment]:
    """Describe events, newest first."""
    return [_moment(event) for event in reversed(events) if not event.is_bookkeeping]


def _moment(event: Event) -> Moment:
    facts = defaultdict(str, {name: str(value) for name, value in event.data.items() if value is not None})
    tone = _tone({event.kind, *facts.values()})
    template = _SENTENCES.get(event.kind)
    text = template.format_map(facts) if template else event.kind.capitalize()
    who = facts["by"] or facts["reviewer"]
    text = text if "`{scope}`" in str(template) else text.replace("_", " ")
    return Moment(event.at, f"{text} · {who}" if who else text, tone, external(facts["url"]))


def _tone(words: set[str]) -> str:
    if words & _BAD:
        return "bad"
    if words & _GOOD:
        return "good"
    return "ask" if "gate_opened" in words else ""
