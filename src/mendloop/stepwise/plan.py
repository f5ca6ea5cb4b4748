"""Intake without the issue's text: whether it may be fixed, and what the way to a pull request needs."""

from typing import Annotated, get_args

from msgspec import Meta, Struct

from mendloop.cases import naming
from mendloop.cases import store as cases
from mendloop.cases.reported import Candidate, Context, Preflight
from mendloop.fix import prose
from mendloop.fix.preflight import IssueEvidence, assess, settle
from mendloop.fix.settings import FixSettings
from mendloop.forges.connect import connect
from mendloop.forges.model import Issue
from mendloop.kernel import goals, grants
from mendloop.kernel.errors import MendloopError, UnavailableError
from mendloop.kernel.inputs import read_json
from mendloop.kernel.store import Store
from mendloop.memory.signals import Part
from mendloop.stepwise import candidates, context, public
from mendloop.stepwise.context import MemoryHints
from mendloop.stepwise.target import StepResult, Target, followed_as, left_alone, record, title_of
from mendloop.verify.project import user_settings

_MOST_PENDING = 5
_TODOS = ("feasibility", "caller-repo-branch", "reviewer-request", "pr-lifecycle", "outcome")
_NO_EVIDENCE = Preflight("evidence_required", None, "There is no complete evidence of other work on this issue yet.")


class PlanFlags(Struct, frozen=True, kw_only=True):
    metadata_json: str | None = None
    candidate_preflight_json: str | None = None
    candidate_resolution_json: str | None = None
    fetch: bool = False
    validation_label: str | None = None


class Way(Struct, frozen=True):
    """The way to a pull request, for a caller that makes it itself."""

    branch: str
    todos: tuple[str, ...]
    """The `issue-fix` commands that follow."""
    pr_sections: tuple[str, ...]
    pr_ending: str


class PlanAnswer(StepResult, kw_only=True):
    title: str
    admission: str
    route: str | None
    reason: str
    pending: list[Candidate]
    context: str
    revision: str | None
    memory: MemoryHints | None
    validation_label: str
    missing_grants: list[str]
    blockers: list[str]
    """What stands between the issue and a pull request."""
    way: Way | None
    supplied: bool


class Metadata(StepResult, kw_only=True):
    title: str
    state: str
    labels: tuple[str, ...]
    supplied: bool


class _Label(Struct, frozen=True):
    name: str


class _Issue(Struct, frozen=True):
    state: Annotated[str, Meta(pattern="(?i)^(open|closed)$")]
    title: str = ""
    labels: list[_Label | str] | None = None


def plan(store: Store, target: Target, given: PlanFlags, grounds: context.ContextFlags) -> PlanAnswer:
    """Run the preflight and plan the fix. If the caller hands in no JSON, ask the forge if it can be reached."""
    earlier = cases.reported(store, target.subject).preflight
    label = public.text(given.validation_label, "--validation-label")
    notes = [left_alone(followed)] if (followed := followed_as(store, target)) else []
    issue = _read_issue(target, given.metadata_json) if given.metadata_json else None
    said = given.candidate_resolution_json
    resolutions = candidates.read_resolutions(target, said) if said else []
    search = candidates.read(target, given.candidate_preflight_json) if given.candidate_preflight_json else None
    resolutions += search.resolutions if search else ()
    evidence = _supplied_evidence(target, issue, search)
    documents = (given.metadata_json, said, grounds.repository_context_json, grounds.repository_memory_json)
    fetched = None
    if not given.candidate_preflight_json and (given.fetch or not any(documents)):
        fetched = _fetch(store, target, notes, insist=given.fetch)
    if fetched:
        evidence = fetched
        issue = fetched.issue
    remembered = [*(earlier.candidates if earlier else ()), *resolutions]
    if evidence:
        preflight: Preflight | None = assess(evidence, remembered)
    else:
        preflight = settle(earlier.candidates, remembered) if earlier and earlier.candidates else earlier
    known = {(one.kind, one.ref, one.revision) for one in preflight.candidates} if preflight else set()
    if void := sum((one.kind, one.ref, one.revision) not in known for one in resolutions):
        notes.append(f"{void} of the resolutions name no present revision, and do not count.")
    title = prose.fit_to_store(issue.title, 250) if issue and issue.title else title_of(store, target)
    found, memory = context.gather(store, target, grounds, "diagnosis", f"{title}\n{label}")
    changed = record(store, target, title=title, preflight=preflight, context=found)
    in_vain = (given.candidate_preflight_json or given.fetch) and not (search or fetched)
    verdict = _NO_EVIDENCE if in_vain else preflight or _NO_EVIDENCE
    missing_grants = grants.missing(store, target.goal, target.subject, ("push", "pull_request"))
    pending = [one for one in verdict.candidates if not one.outcome and not verdict.route]
    if len(pending) > _MOST_PENDING:
        notes.append(f"{len(pending) - _MOST_PENDING} more are pending.")
    return PlanAnswer(
        goal=target.goal,
        subject=target.subject,
        title=title,
        admission=verdict.admission,
        route=verdict.route,
        reason=verdict.reason,
        pending=pending[:_MOST_PENDING],
        context=(found or Context()).status,
        revision=found.revision if found else None,
        memory=memory,
        validation_label=label,
        missing_grants=missing_grants,
        blockers=_blockers(verdict, found or Context(), label, missing_grants),
        way=None if verdict.route not in (None, "proceed") else _way(store, target),
        supplied=not fetched,
        changed=changed,
        notes=notes,
        next=_next(target, verdict),
    )


def metadata(store: Store, target: Target, metadata_json: str | None) -> Metadata:
    """Return the issue's title, state and labels. None of it is recorded."""
    issue = (
        _read_issue(target, metadata_json)
        if metadata_json
        else candidates.fetch(store, connect(target.repo), target).issue
    )
    goals.ensure(store, target.goal, repo=target.repo.slug)
    return Metadata(
        goal=target.goal,
        subject=target.subject,
        title=prose.fit_to_store(issue.title, 250),
        state="open" if issue.open else "closed",
        labels=tuple(prose.fit_to_store(label, 60) for label in issue.labels[:10]),
        supplied=bool(metadata_json),
        next=target.command("workflow-plan"),
    )


def _supplied_evidence(target: Target, issue: Issue | None, search: candidates.Search | None) -> IssueEvidence | None:
    """Build evidence from what the caller supplied, if that is enough. A closed issue needs no search."""
    if search:
        return IssueEvidence(
            issue=issue or _as_issue(target, _Issue("open")), mentions=search.mentions, comments=search.comments
        )
    return IssueEvidence(issue=issue) if issue and not issue.open else None


def _fetch(store: Store, target: Target, notes: list[str], *, insist: bool) -> IssueEvidence | None:
    forge = None
    try:
        forge = connect(target.repo)
        return candidates.fetch(store, forge, target)
    except MendloopError as error:
        if insist and forge and not isinstance(error, UnavailableError):
            raise  # It answered: there is no such issue, or the token will not do.
        notes.append(f"The forge was not read: {error}")
        return None


def _blockers(verdict: Preflight, context: Context, label: str, missing_grants: list[str]) -> list[str]:
    blockers = (
        verdict.route != "proceed" and (verdict.route or verdict.admission),
        context.status != "grounded" and f"context_{context.status}",
        not label and "validation_label_missing",
        missing_grants and "grant_missing",
    )
    return [blocker for blocker in blockers if isinstance(blocker, str)]


def _way(store: Store, target: Target) -> Way:
    prefix = user_settings(store, target.repo).section("fix", FixSettings).branch_prefix
    return Way(naming.branch(target.subject, prefix), _TODOS, get_args(Part), f"Fixes #{target.number or 'N'}")


def _next(target: Target, verdict: Preflight) -> str:
    if verdict.admission == "verification_required":
        return target.command("workflow-plan", "--candidate-resolution-json", "FILE")
    # A real fix looks for itself, so missing evidence is no reason to hold it up.
    return target.start() if verdict.route in (None, "proceed") else target.command("outcome")


def _read_issue(target: Target, argument: str) -> Issue:
    return _as_issue(target, read_json(argument, _Issue, "--metadata-json"))


def _as_issue(target: Target, given: _Issue) -> Issue:
    labels = tuple(label if isinstance(label, str) else label.name for label in given.labels or ())
    is_open = given.state.lower() == "open"
    number = target.number or 0
    return Issue(number=number, title=given.title, body="", open=is_open, author="", url=target.url, labels=labels)
