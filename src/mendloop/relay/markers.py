"""The first line of a hand-over comment, such as `<!-- agent:grok report branch=codex/issue-7 sha=… -->`."""

import re

from msgspec import Struct

from mendloop.relay.settings import RelaySettings

_LINE = re.compile(r"<!-- +agent:(\S+) +(plan|report|review|deployed|error|escalate)((?: [^\r\n]*?)?) -->")
_AUTHORS = {"plan": "planner", "report": "executor", "review": "planner", "deployed": "planner"}


class Marker(Struct, frozen=True):
    kind: str
    fields: dict[str, str] = {}

    @property
    def outcome(self) -> str:
        """A review's verdict, or else its kind."""
        if self.kind != "review":
            return self.kind
        return self["verdict"] if self["verdict"] in ("pass", "fail") else ""

    def __getitem__(self, name: str) -> str:
        return self.fields.get(name, "")


def line(side: str, marker: Marker) -> str:
    fields = (f"{name}={value}" for name, value in marker.fields.items())
    return " ".join(["<!--", f"agent:{side}", marker.kind, *fields, "-->"])


def parse(body: str, settings: RelaySettings) -> Marker | None:
    """Return the marker that a comment begins with, if the side that it names may give one of its kind."""
    found = _LINE.match(body.lstrip())
    if found is None:
        return None
    side, kind, rest = found.groups()
    sides = {"planner": settings.planner, "executor": settings.executor}
    if side not in ([sides[_AUTHORS[kind]]] if kind in _AUTHORS else sides.values()):
        return None
    return Marker(kind, {name: value for name, _, value in (word.partition("=") for word in rest.split()) if value})


def is_commit(text: str) -> bool:
    """Whether this is a whole commit id, as opposed to a name that could come to mean another commit."""
    return re.fullmatch(r"[0-9a-f]{40}|[0-9a-f]{64}", text) is not None
