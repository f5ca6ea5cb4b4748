"""The preflight's evidence and resolutions, as a caller hands them in or as the forge shows them."""

from collections.abc import Sequence
from typing import Annotated, Generic, TypeVar

import msgspec
from msgspec import Meta, Struct

from mendloop.cases.reported import Candidate, Preflight
from mendloop.fix import preflight, prose
from mendloop.fix.trust import Trust
from mendloop.forges.base import Forge
from mendloop.forges.connect import connect
from mendloop.forges.model import Mention, Pull
from mendloop.kernel.errors import NotFoundError, UsageError
from mendloop.kernel.inputs import read_json
from mendloop.kernel.store import Store
from mendloop.stepwise import public
from mendloop.stepwise.target import Target

T = TypeVar("T")

OUTCOMES = {
    "pr_revision": ("implementation", "not_implementation"),
    "closed_pr": ("retry_new_implementation", "comment_only", "skip"),
    "maintainer_comment": ("non_blocking", "comment_only", "skip"),
}


class Search(Struct, frozen=True):
    """The results of a caller's own search for other work on an issue."""

    mentions: list[Mention]
    comments: list[Candidate]
    resolutions: Sequence[Candidate]


class _About(Struct, frozen=True, kw_only=True):
    repo: str | None = None
    issue_ref: str | int | None = None

    def check(self, target: Target, option: str) -> None:
        issue = target.other(str(self.issue_ref), "`issue_ref`") if self.issue_ref else target
        if (self.repo or target.repo.slug).lower() != target.repo.slug.lower() or issue != target:
            raise UsageError(f"`repo` and `issue_ref` in {option} do not name {target.subject}; correct them.")


class _Resolutions(_About, frozen=True):
    rows: list[Candidate]

    def __post_init__(self) -> None:
        for row in self.rows:
            if row.outcome not in OUTCOMES[row.kind]:
                raise ValueError(f"the `outcome` of a {row.kind} is one of {', '.join(OUTCOMES[row.kind])}")


class _Receipt(_About, Generic[T], frozen=True):
    complete: bool
    truncated: bool
    rows: list[T]


class _PullRow(Struct, frozen=True):
    pr_ref: str
    state: Annotated[str, Meta(pattern="(?i)^(open|closed|merged)$")]
    revision: str


class _CommentRow(Struct, frozen=True):
    ref: str
    revision: str


class _Input(Struct, frozen=True):
    numeric_pr_evidence: _Receipt[_PullRow]
    semantic_pr_evidence: _Receipt[_PullRow]
    maintainer_comment_evidence: _Receipt[_CommentRow]
    candidate_resolution: _Resolutions | None = None


def fetch(store: Store, forge: Forge, target: Target) -> preflight.IssueEvidence:
    if target.number is None:
        raise UsageError(f"{target.subject} is not on the forge yet; promote it first.")
    evidence = preflight.gather(forge, Trust.of(store, forge), target.number)
    if evidence.issue.is_pull:
        raise UsageError(f"{target.subject} is a pull request; name the issue to fix.")
    return msgspec.structs.replace(evidence, archived=forge.repository().archived)


def look_again(store: Store, target: Target, earlier: Preflight | None) -> tuple[str, Preflight | None] | None:
    """Fetch the issue's title, and redo its preflight if it has one or `fix` would halt. None if there is no token."""
    try:
        forge = connect(target.repo)
    except UsageError:
        return None
    try:
        evidence = fetch(store, forge, target)
    except NotFoundError:
        return "", Preflight("terminal", "skip", "The forge shows no such issue.")
    title = prose.fit_to_store(evidence.issue.title, 250)
    if earlier is None and not preflight.obstacles(evidence):
        return title, None
    return title, preflight.assess(evidence, earlier.candidates if earlier else ())


def read(target: Target, argument: str) -> Search | None:
    """Read `--candidate-preflight-json`. Return None if a search was cut short, since it then shows nothing."""
    given = read_json(argument, _Input, "--candidate-preflight-json")
    receipts = (given.numeric_pr_evidence, given.semantic_pr_evidence, given.maintainer_comment_evidence)
    for about in (*receipts, given.candidate_resolution or _About()):
        about.check(target, "--candidate-preflight-json")
    if any(receipt.truncated or not receipt.complete for receipt in receipts):
        return None
    mentions = [
        Mention(_pull(target, row), closes=receipt is receipts[0]) for receipt in receipts[:2] for row in receipt.rows
    ]
    comments = [
        Candidate("maintainer_comment", public.text(row.ref, "ref"), public.text(row.revision, "revision"))
        for row in given.maintainer_comment_evidence.rows
    ]
    return Search(mentions, comments, given.candidate_resolution.rows if given.candidate_resolution else ())


def read_resolutions(target: Target, argument: str) -> list[Candidate]:
    given = read_json(argument, _Resolutions, "--candidate-resolution-json")
    given.check(target, "--candidate-resolution-json")
    return given.rows


def _pull(target: Target, row: _PullRow) -> Pull:
    where = target.other(row.pr_ref, "`pr_ref`", pull=True)
    known = {"number": where.number, "url": where.url, "state": row.state.lower()}
    unknown = dict.fromkeys(("title", "body", "author", "head_repo", "head_branch", "base_branch"), "")
    return msgspec.convert(known | unknown | {"head": public.text(row.revision, "revision", 120)}, Pull)
