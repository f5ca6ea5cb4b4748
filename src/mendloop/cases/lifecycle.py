"""What to do about a pull request, as one pure table. The first row that holds decides."""

from collections.abc import Callable
from typing import Literal

from msgspec import Struct

Kind = Literal["runnable_successor", "monitor_continuation", "user_gate", "no_followup"]
Action = Literal["close_out", "take_in", "ask", "ask_about_base", "merge_base", "repair_ci", "correct", "merge", "wait"]
ChecksState = Literal["unknown", "not_yet", "none", "pending", "passed", "failed"]


class Facts(Struct, frozen=True, kw_only=True):
    """The state of a pull request at one head commit, freshly read."""

    state: Literal["open", "merged", "closed"] = "open"
    draft: bool = False
    hold: str = ""
    """Where a maintainer has said not to merge it. Empty if nobody has."""
    moved: bool = False
    """It has commits that we did not push."""
    brings_back: bool = False
    """It has commits that its base has lost, by a rewrite or a change of branch, and nobody has accepted that."""
    unvouched: bool = False
    """Merging would bring in a commit that is neither ours nor pushed to its branch by someone with write access."""
    stale: bool = False
    """Its base must be merged in: the base conflicts, requires it, has mended a failed check or is not the proof's."""
    ci: ChecksState = "unknown"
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
        return merge_obstacle(self) is None


class Decision(Struct, frozen=True):
    kind: Kind
    action: Action
    reason: str


def merge_obstacle(facts: Facts) -> str | None:
    """Name what the first unmet condition of a merge waits for. `fix/merging.py` adds those that need a fresh read."""
    obstacles = (
        (facts.state != "open", "it to be reopened"),
        (facts.moved or facts.brings_back or facts.needs_work, "a repair or a new proof"),
        (facts.draft, "the draft to be made ready"),
        (facts.hold, f"the end of the hold in {facts.hold}"),
        (facts.changes_requested, "the reviewer to look again"),
        (facts.ci in ("not_yet", "pending"), "its checks"),
        (facts.ci == "failed", "a check that is not ours"),
        (not facts.approved, "a review"),
        (facts.unvouched, "a maintainer to merge it, since it has commits from elsewhere"),
        (facts.ci != "passed" or not facts.proven, "a maintainer to merge it"),
    )
    return next((awaited for stands, awaited in obstacles if stands), None)


# fmt: off
_TABLE: tuple[tuple[Callable[[Facts], object], Kind, Action, str], ...] = (
    (lambda f: f.state == "merged",                "no_followup",        "close_out",      "it is merged"),
    (lambda f: f.state == "closed",                "no_followup",        "close_out",      "it was closed unmerged"),
    (lambda f: f.brings_back,                      "user_gate",          "ask_about_base", "its base has lost commits"),
    (lambda f: f.moved,                            "runnable_successor", "take_in",        "someone added commits"),
    (lambda f: f.needs_work and not f.rounds_left, "user_gate",          "ask",            "its repairs are used up"),
    (lambda f: f.stale,                            "runnable_successor", "merge_base",     "its base has moved on"),
    (lambda f: f.failures,                         "runnable_successor", "repair_ci",      "a check failed"),
    (lambda f: f.corrections,                      "runnable_successor", "correct",       "a maintainer gave feedback"),
    (lambda f: f.mergeable and f.may_merge,        "runnable_successor", "merge",          "it is green and approved"),
)
# fmt: on


def decide(facts: Facts) -> Decision:
    """Return the decision of the first row that applies. For a wait, the reason names what is awaited."""
    for holds, kind, action, reason in _TABLE:
        if holds(facts):
            return Decision(kind, action, reason)
    return Decision("monitor_continuation", "wait", merge_obstacle(facts) or "a maintainer to merge it")


def awaits_rereview(threads: int, unresolved: int, head_is_newer: bool) -> bool:
    """Whether a request for changes has been met already, so that only the reviewer can move it on."""
    return threads > 0 and unresolved == 0 and head_is_newer
