"""The stages of a case, for every driver and view."""

from typing import Literal

from msgspec import Struct

StageName = Literal[
    "intake",
    "baseline",
    "setting_up",
    "planning",
    "fixing",
    "proving",
    "reviewing",
    "publishing",
    "commenting",
    "monitoring",
    "answering",
    "promoting",
    # Only in a relay
    "claiming",
    "starting",
    "watching",
    "reporting",
    "landing",
    "deploying",
    "handing_over",
    # Final
    "merged",
    "closed",
    "commented",
    "triaged",
    "cancelled",
    "delivered",
]


class Stage(Struct, frozen=True):
    lane: Literal["starting", "working", "review", "finished"]
    """Its column on the board."""
    queue: Literal["poll", "proof", "agent"] = "poll"
    """The kind of worker that its step needs. `poll` covers every quick step."""
    agent_setting: Literal["name", "planner", "reviewer"] = "name"
    """The key of `[agent]` that says who takes its turn."""

    @property
    def is_final(self) -> bool:
        return self.lane == "finished"


STAGES: dict[str, Stage] = {
    "intake": Stage("starting"),
    "baseline": Stage("starting", "proof"),
    "setting_up": Stage("starting", "agent"),
    "planning": Stage("starting", "agent", "planner"),
    "fixing": Stage("working", "agent"),
    "proving": Stage("working", "proof"),
    "reviewing": Stage("working", "agent", "reviewer"),
    "publishing": Stage("working"),
    "commenting": Stage("working"),
    **dict.fromkeys(("monitoring", "answering", "promoting"), Stage("review")),
    **dict.fromkeys(("claiming", "starting"), Stage("starting")),
    **dict.fromkeys(("watching", "reporting", "landing", "deploying", "handing_over"), Stage("working")),
    **dict.fromkeys(("merged", "closed", "commented", "triaged", "cancelled", "delivered"), Stage("finished")),
}
