"""The flow: who works on an issue in each state, under which lock, and where each marker takes it."""

from typing import Literal

from msgspec import Struct

from mendloop.kernel.errors import UsageError
from mendloop.relay.settings import Label, RelaySettings

Role = Literal["planner", "executor"]


class State(Struct, frozen=True):
    worker: Literal["planner", "executor", "owner"]
    lock: Label | None = None
    scopes: tuple[str, ...] = ()
    """The grants that a round needs."""
    ends: dict[str, Label] = {}
    """The next label for each outcome. From any state, `escalate` also leads to `decide`."""


SPEAKING = ("comment", "label")

FLOW: dict[Label, State] = {
    "to_plan": State("planner", "planning", (*SPEAKING, "land"), {"plan": "to_do"}),
    "to_do": State("executor", "doing", (*SPEAKING, "push"), {"report": "to_accept"}),
    "to_accept": State("planner", "accepting", (*SPEAKING, "land"), {"pass": "deploying", "fail": "to_do"}),
    "deploying": State("planner", None, SPEAKING, {"deployed": "to_try"}),
    "to_try": State("owner"),
    "decide": State("owner"),
}
LOCKS = tuple(state.lock for state in FLOW.values() if state.lock)


class Look(Struct, frozen=True):
    en: str
    zh: str
    color: str
    description: str


LOOKS: dict[Label, Look] = {
    "to_plan": Look("agent/to-plan", "agent/待规划", "1d76db", "The planner writes a brief"),
    "to_do": Look("agent/to-do", "agent/待执行", "0e8a16", "The executor implements the brief"),
    "to_accept": Look("agent/to-accept", "agent/待验收", "5319e7", "The planner proves and reviews the commit"),
    "deploying": Look("agent/deploying", "agent/部署中", "006b75", "The deployment is awaited"),
    "to_try": Look("agent/to-try", "agent/待真机", "fbca04", "The owner tries it, then closes it or sends it back"),
    "decide": Look("agent/needs-decision", "agent/需拍板", "d93f0b", "The owner replies and restores the label"),
    "planning": Look("agent/planning", "agent/规划中", "c5def5", "The planner is writing the brief"),
    "doing": Look("agent/implementing", "agent/执行中", "c2e0c6", "The executor is at work"),
    "accepting": Look("agent/accepting", "agent/验收中", "d4c5f9", "The planner is checking the commit"),
    "pilot": Look("agent/pilot", "agent/试点", "ededed", "The relay may take this issue"),
}


def names(settings: RelaySettings) -> dict[Label, str]:
    named = {label: getattr(look, settings.labels) for label, look in LOOKS.items()} | settings.rename
    if len({name.casefold() for name in named.values()}) < len(named):
        raise UsageError("[relay] rename gives two labels the same name; give each its own.")
    return named
