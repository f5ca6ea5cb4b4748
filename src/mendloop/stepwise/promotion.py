"""Turning a defect that a caller found, or those that wait in a goal, into public issues."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from mendloop.cases import caller
from mendloop.cases.lifecycle import Facts
from mendloop.cases.reported import ReportedPull
from mendloop.fix import discovery
from mendloop.fix.discovery import DISCOVERIES, Discovery
from mendloop.fix.results import Defect
from mendloop.forges import marks
from mendloop.forges.base import Forge
from mendloop.forges.connect import connect
from mendloop.forges.model import Issue
from mendloop.kernel import door, goals, grants, words
from mendloop.kernel.errors import UsageError
from mendloop.kernel.inputs import read_json
from mendloop.kernel.store import Store
from mendloop.stepwise import public
from mendloop.stepwise.target import StepResult, Target, followed_as, left_alone, locate, writing

_MOST_AT_ONCE = 5
_Words = Annotated[str, Meta(pattern=r"\w")]


class Promotion(Struct, frozen=True):
    subject: str
    title: str
    status: Literal["preview", "created", "reused"]
    url: str | None


class Promoted(StepResult, kw_only=True):
    defects: list[Promotion]


class _Search(Struct, frozen=True, forbid_unknown_fields=True):
    searched_states: list[str]
    decision: Literal["reuse_existing", "no_equivalent_found"]
    candidate_issue_urls: list[str] = []
    canonical_issue_url: str | None = None
    query_summary: str = ""
    decision_summary: str = ""
    schema_version: str = ""

    def __post_init__(self) -> None:
        if not {"open", "closed"} <= {state.lower() for state in self.searched_states}:
            raise ValueError("`searched_states` must hold open and closed")
        if (self.decision == "reuse_existing") != bool(self.canonical_issue_url):
            raise ValueError("`canonical_issue_url` and the decision reuse_existing go together")
        if self.canonical_issue_url not in (None, "", *self.candidate_issue_urls):
            raise ValueError("`canonical_issue_url` must be one of `candidate_issue_urls`")


class _Input(Struct, frozen=True, forbid_unknown_fields=True):
    repo: str
    source_issue_ref: Annotated[str, Meta(pattern="^discovered")]
    title: _Words
    problem_summary: _Words
    reproduction_summary: _Words
    repository_revision: _Words
    expected_behavior: str = ""
    validation_summary: str = ""
    evidence_refs: list[str] = []
    pr_url: str | None = None
    duplicate_search: _Search | None = None
    schema_version: str = ""


def promote(store: Store, promotion_json: str, goal: str | None, clone: Path | None, execute: bool) -> Promoted:
    """Turn a caller's defect into an issue, after a search of our own. Without `execute`, make only the placeholder."""
    given = read_json(promotion_json, _Input, "--promotion-json")
    target = locate(store, repo=given.repo, ref=given.source_issue_ref, goal=goal, clone=clone)
    search = given.duplicate_search or _Search(["open", "closed"], "no_equivalent_found")
    others = [target.other(url, "`candidate_issue_urls`").number or 0 for url in search.candidate_issue_urls]
    same = target.other(search.canonical_issue_url, "`canonical_issue_url`") if search.canonical_issue_url else None
    pull = target.other(given.pr_url, "`pr_url`", pull=True) if given.pr_url else None
    draft = discovery.write_up(_defect(target, given), given.repository_revision)
    before = DISCOVERIES.get(store, target.subject)
    with writing(store, target):
        found = discovery.hold(store, target.goal, target.repo, target.subject, draft)
    notes = []
    if execute:
        forge = connect(target.repo)
        existing = forge.issue(same.number or 0) if same and not found.number else None
        if existing and existing.is_pull:
            raise UsageError("`canonical_issue_url` is a pull request; name an issue.")
        found = _publish(store, target.goal, forge, found, same=existing, others=others)
        notes = _link(store, forge, found, pull) if pull else []
    answer = _answer(store, target.goal, [found], ("--promotion-json", "FILE"))
    return msgspec.structs.replace(answer, changed=found != before, notes=answer.notes + notes)


def promote_waiting(store: Store, goal: str, execute: bool) -> Promoted:
    """Promote the goal's placeholders, such as those that our own turns left for lack of a grant."""
    goal = goals.ensure(store, goal).id
    waiting = [found for found in DISCOVERIES.all(store, goal).values() if not found.number]
    batch = [_publish(store, goal, connect(one.repo), one) if execute else one for one in waiting[:_MOST_AT_ONCE]]
    answer = _answer(store, goal, batch, ())
    if len(waiting) > len(batch):
        answer.notes.append(f"{len(waiting) - len(batch)} more are waiting.")
    return msgspec.structs.replace(answer, changed=execute and bool(batch))


def _defect(target: Target, given: _Input) -> Defect:
    evidence = ", ".join(public.reference(ref, "evidence_refs", target.repo.server) for ref in given.evidence_refs)
    more = {"Validation": given.validation_summary, "Evidence": evidence}
    steps = "\n\n".join([given.reproduction_summary, *(f"{name}: {text}" for name, text in more.items() if text)])
    return Defect(given.title, given.problem_summary, steps, given.expected_behavior)


def _publish(
    store: Store, goal: str, forge: Forge, found: Discovery, same: Issue | None = None, others: Sequence[int] = ()
) -> Discovery:
    def move_reports(done: Discovery) -> None:
        caller.renumber(store, done.placeholder, caller.Subject(done.subject, goal, done.repo))

    send = partial(door.send, store, goal, found.found_in or found.placeholder)
    return discovery.publish(store, forge, found, send, same=same, others=others, also=move_reports)


def _link(store: Store, forge: Forge, found: Discovery, target: Target) -> list[str]:
    """Add `Fixes #N` to the caller's pull request, and return notes on what kept it from closing the issue."""
    if case := followed_as(store, target):
        return [left_alone(case)]
    pull = forge.pull(target.number or 0)
    with store.transaction():
        known = caller.find_pull(store, target.subject)
        if known is None or "#pull_" in known[0].id:
            reported = known[1] if known else ReportedPull(number=pull.number, facts=Facts(state=pull.state))
            caller.record_pull(store, caller.Subject(found.subject, target.goal, target.repo), reported)
    if found.number in marks.closes(pull.body, target.repo):
        return []
    if pull.author.lower() != forge.me().lower() or pull.base_branch != forge.repository().default_branch:
        return [f"{pull.url} is someone else's, or is not for the default branch, so its text was left as it is."]
    body = f"{pull.body.rstrip()}\n\nFixes #{found.number}"
    door.send(store, target.goal, target.subject, forge.edit_pull(pull.number, f"closes {found.number}", body))
    closes = found.number in forge.closing_issues(pull.number)
    return [] if closes else [f"The forge does not show yet that {pull.url} closes the issue."]


def _answer(store: Store, goal: str, found: list[Discovery], flags: tuple[str, ...]) -> Promoted:
    defects = [Promotion(one.subject, one.title, _status(one), one.url) for one in found]
    answer = Promoted(goal=goal, defects=defects, next=words.command("quota", "should-run", "--goal-id", goal))
    if found and found[0].url:
        answer.next = words.command("step", "start", found[0].url, "--goal-id", goal)
    elif found:
        answer.next = words.command("issue-fix", "promote-discovered-issue", "--goal-id", goal, *flags, "--execute")
        if grants.missing(store, goal, found[0].found_in or found[0].placeholder, ["issue"]):
            answer.notes.append("Opening an issue needs the grant `issue`, which only the operator can give.")
    return answer


def _status(found: Discovery) -> Literal["preview", "created", "reused"]:
    if found.reused:
        return "reused"
    return "created" if found.number else "preview"
