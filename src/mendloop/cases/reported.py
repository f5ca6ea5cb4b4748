"""What callers have said of an issue and its pull requests. It is part of the issue's case, and is no proof."""

from typing import Literal

from msgspec import Struct

from mendloop.cases.lifecycle import Facts
from mendloop.cases.model import Route
from mendloop.kernel.records import Records

Grounding = Literal["grounded", "advisory", "missing"]


class Candidate(Struct, frozen=True):
    """A pull request or comment that may stand in the way of a fix. Its outcome applies to one revision only."""

    kind: Literal["pr_revision", "closed_pr", "maintainer_comment"]
    ref: str
    revision: str
    outcome: str | None = None


class Preflight(Struct, frozen=True):
    admission: Literal["evidence_required", "verification_required", "admitted", "terminal"]
    route: Literal["proceed", "reuse_existing_pr", "comment_only", "skip"] | None
    reason: str
    candidates: tuple[Candidate, ...] = ()


class Context(Struct, frozen=True, kw_only=True):
    status: Literal["grounded", "partial", "ungrounded", "not_provided"] = "not_provided"
    revision: str | None = None
    fingerprint: str | None = None
    aspects: dict[str, Grounding] = {}
    references: tuple[str, ...] = ()
    supplied: bool = False


class Feasibility(Struct, frozen=True, kw_only=True):
    route: Route
    reproduction_status: str | None = None
    reproduction_label: str = ""
    scope_class: str | None = None
    validation_label: str = ""


class CommitEvidence(Struct, frozen=True):
    """What mendloop itself saw in a clone: `ref` pointed at `revision`, which contains `commit`."""

    commit: str
    revision: str
    ref: str


class Delivery(Struct, frozen=True, kw_only=True):
    outcome_status: str
    validation_status: Literal["passed", "failed", "partial", "not_run"]
    validation_label: str = ""
    changed_files: tuple[str, ...] = ()
    commit: str | None = None
    outputs: tuple[str, ...] = ()
    risks: tuple[str, ...] = ()
    checked: CommitEvidence | None = None


class ReportedPull(Struct, frozen=True, kw_only=True, omit_defaults=True):
    number: int
    title: str = ""
    facts: Facts = Facts()
    head: str | None = None
    head_at: float = 0
    """When that head was first seen."""
    opened_at: float | None = None
    ended_at: float | None = None
    fetched: bool = False
    """The facts were read from the forge."""
    unanswered: tuple[str, ...] = ()
    """The fingerprints of the feedback that the last look at the forge found."""
    handled: tuple[str, ...] = ()
    round: int = 0
    """Counts the changes of what it needs, so that a second failure gets a todo of its own."""
    todos: dict[str, str] = {}
    """The key of each todo that was added for it, by purpose."""
    created_at: float = 0
    updated_at: float = 0


class Reported(Struct, frozen=True, kw_only=True, omit_defaults=True):
    selected_at: float | None = None
    """When a caller took the issue up. None if only its pull request was reported."""
    updated_at: float = 0
    preflight: Preflight | None = None
    context: Context | None = None
    feasibility: Feasibility | None = None
    delivery: Delivery | None = None
    pulls: tuple[ReportedPull, ...] = ()

    def over(self, earlier: "Reported") -> "Reported":
        """Return this report, with each part that it lacks taken from the earlier one."""
        return Reported(**{name: getattr(self, name) or getattr(earlier, name) for name in self.__struct_fields__})

    @property
    def pull(self) -> ReportedPull | None:
        """The pull request that stands for the issue: the merged one, else the open one, else the latest."""
        ranks = ("closed", "open", "merged")
        return max(self.pulls, key=lambda pull: (ranks.index(pull.facts.state), pull.created_at), default=None)

    @property
    def route(self) -> Route | None:
        """The route that the reports imply. A preflight that turns the issue away outranks an earlier `fix_pr`."""
        ruled = self.preflight.route if self.preflight else None
        chosen = self.feasibility.route if self.feasibility else None
        if ruled in (None, "proceed") or chosen in ("comment_only", "triage_only"):
            return chosen
        if ruled == "reuse_existing_pr" and chosen:  # The existing pull request may be the caller's own.
            return chosen
        return "comment_only" if ruled == "comment_only" else "triage_only"


REPORTED_PULLS = Records("reported_pull", str)
"""The id of the case of each reported pull request, by `pull_key`."""


def pull_key(repo_name: str, number: int) -> str:
    return f"{repo_name}#pull_{number}".lower()
