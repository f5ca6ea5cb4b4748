"""What to do about a pull request, as one pure table. The first row that holds decides."""

from collections.abc import Callable
from typing import Literal

from msgspec import Struct

Kind = Literal["runnable_successor", "monitor_continuation", "user_gate", "no_followup"]
Action = Literal["close_out", "take_in", "ask", "merge_base", "repair_ci", "correct", "merge", "wait"]


class Facts(Struct, frozen=True, kw_only=True):
    """One head commit, as read just now."""

    state: Literal["open", "merged", "closed"] = "open"
    draft: bool = False
    moved: bool = False
    """It has commits that we did not push."""
    stale: bool = False
    """It conflicts with its base, or is behind one that demands it keep up or that has mended a failed check."""
    ci: Literal["unknown", "not_yet", "none", "pending", "passed", "failed"] = "unknown"
    failures: int = 0
    """Failed checks that pass on the base and that we have not tried to repair."""
    corrections: int = 0
    """Pieces of feedback that have no answer yet."""
    changes_requested: bool = False
    approved: bool = False
    proven: bool = True
    rounds_left: bool = True
    may_merge: bool = False

    @property
    def needs_work(self) -> bool:
        return bool(self.stale or self.failures or self.corrections)

    @property
    def mergeable(self) -> bool:
        waiting = self.draft or self.changes_requested or self.needs_work or self.moved
        return self.ci == "passed" and self.approved and self.proven and not waiting


class Decision(Struct, frozen=True):
    kind: Kind
    action: Action
    reason: str


# fmt: off
_TABLE: tuple[tuple[Callable[[Facts], object], Kind, Action, str], ...] = (
    (lambda f: f.state == "merged",                "no_followup",          "close_out",  "it is merged"),
    (lambda f: f.state == "closed",                "no_followup",          "close_out",  "it was closed unmerged"),
    (lambda f: f.moved,                            "runnable_successor",   "take_in",    "someone added commits"),
    (lambda f: f.needs_work and not f.rounds_left, "user_gate",            "ask",        "its repairs are used up"),
    (lambda f: f.stale,                            "runnable_successor",   "merge_base", "its base has moved on"),
    (lambda f: f.failures,                         "runnable_successor",   "repair_ci",  "a check failed"),
    (lambda f: f.corrections,                      "runnable_successor",   "correct",    "a maintainer gave feedback"),
    (lambda f: f.mergeable and f.may_merge,        "runnable_successor",   "merge",      "it is green and approved"),
    (lambda f: f.mergeable,                        "monitor_continuation", "wait",       "a maintainer to merge it"),
    (lambda f: f.draft,                            "monitor_continuation", "wait",       "the draft to be made ready"),
    (lambda f: f.changes_requested,                "monitor_continuation", "wait",       "the reviewer to look again"),
    (lambda f: f.ci in ("not_yet", "pending"),     "monitor_continuation", "wait",       "its checks"),
    (lambda f: f.ci == "failed",                   "monitor_continuation", "wait",       "a check that is not ours"),
    (lambda f: f.approved,                         "monitor_continuation", "wait",       "a maintainer to merge it"),
    (lambda f: True,                               "monitor_continuation", "wait",       "a review"),
)
# fmt: on


def decide(facts: Facts) -> Decision:
    """For a wait, the reason names what is awaited."""
    return next(Decision(kind, action, reason) for holds, kind, action, reason in _TABLE if holds(facts))


def awaits_rereview(threads: int, unresolved: int, head_is_newer: bool) -> bool:
    """Whether a request for changes has been met already, so that only the reviewer can move it on."""
    return threads > 0 and unresolved == 0 and head_is_newer
