"""What an agent may tell us. It shapes the text that we write, and is never evidence."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from mendloop.cases.model import Route
from mendloop.memory.cards import Lesson
from mendloop.verify.proposals import Proposal

Reproduction = Literal["confirmed", "planned", "missing", "blocked"]
Scope = Literal["bounded", "uncertain", "oversized"]


class Reply(Struct, frozen=True):
    item: Annotated[int, Meta(description="The number of the piece of feedback.")]
    outcome: Literal["patch", "question", "needs_permission", "no_change"]
    text: Annotated[str, Meta(description="What you changed, your question, or your reason.")] = ""


class Defect(Struct, frozen=True):
    title: str
    problem: str
    reproduction: str
    expected: str = ""


class MemoryUse(Struct, frozen=True):
    hint: Annotated[str, Meta(description="The hint's id.")]
    decision: Literal["reproduction", "change_scope", "patch", "validation"]


class FixResult(Struct, frozen=True, kw_only=True):
    route: Route = "fix_pr"
    reproduced: Reproduction | None = None
    scope: Scope | None = None
    complete: Annotated[bool, Meta(description="False if part of the issue is left unsolved.")] = True
    title: Annotated[str, Meta(description="A short imperative title for the pull request.")] = ""
    motivation: Annotated[str, Meta(description="What was wrong, and its root cause.")] = ""
    summary: Annotated[str, Meta(description="What you changed, and why that way.")] = ""
    reproduction: Annotated[str, Meta(description="How a reviewer can see the fault.")] = ""
    risks: str = ""
    not_covered: str = ""
    comment: Annotated[str, Meta(description="For comment_only: the comment to publish.")] = ""
    reason: Annotated[str, Meta(description="For triage_only: why nothing should be done.")] = ""
    question: Annotated[str, Meta(description="Only if you cannot go on without a maintainer's answer.")] = ""
    replies: Annotated[tuple[Reply, ...], Meta(description="One for each piece of review feedback.")] = ()
    discovered: Annotated[tuple[Defect, ...], Meta(description="Other defects that you reproduced.")] = ()
    lesson: Lesson | None = None
    hints_used: Annotated[tuple[MemoryUse, ...], Meta(description="Hints that changed a decision.")] = ()


class PlanResult(Struct, frozen=True):
    brief: Annotated[str, Meta(description="The diagnosis, what to change, and the test that will show it.")] = ""
    question: Annotated[str, Meta(description="Only if no plan can be made without a maintainer's answer.")] = ""


class ReviewResult(Struct, frozen=True):
    verdict: Literal["pass", "fail"]
    summary: Annotated[str, Meta(description="If it fails: what must change.")] = ""
    checklist: Annotated[str, Meta(description="Only if you were asked for one: what a person should try.")] = ""


BY_ROLE: dict[str, type[Struct]] = {"setup": Proposal, "plan": PlanResult, "fix": FixResult, "review": ReviewResult}
