"""Intake without the issue's text: whether it may be fixed, and what the way to a pull request needs."""

from typing import Annotated

from msgspec import Meta, Struct

from mendloop.fix import prose
from mendloop.forges.connect import connect
from mendloop.forges.model import Issue
from mendloop.host.steps import candidates, context, public
from mendloop.host.steps.context import Recalled
from mendloop.host.steps.target import Said, Target, followed_as, issue_row, left_alone, record
from mendloop.kernel import goals, grants
from mendloop.kernel.errors import MendloopError, UsageError
from mendloop.kernel.inputs import read_json
from mendloop.kernel.settings import Settings
from mendloop.kernel.store import Store
from mendloop.report.supplied import Candidate, Context, Preflight

_MOST_PENDING = 5
_NO_EVIDENCE = Preflight("evidence_required", None, "There is no complete evidence of other work on this issue yet.")


class Given(Struct, frozen=True, kw_only=True):
    metadata_json: str | None = None
    candidate_preflight_json: str | None = None
    candidate_resolution_json: str | None = None
    fetch: bool = False
    validation_label: str | None = None


class Plan(Said, kw_only=True):
    title: str
    admission: str
    route: str | None
    reason: str
    pending: list[Candidate]
    context: str
    revision: str | None
    memory: Recalled | None
    validation_label: str
    missing_grants: list[str]
    supplied: bool


class Metadata(Said, kw_only=True):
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


def plan(store: Store, target: Target, given: Given, grounds: context.Grounds) -> Plan:
    """A caller that hands in no JSON has the forge asked, if that can be reached."""
    row, label = issue_row(store, target), public.text(given.validation_label, "--validation-label")
    notes = [left_alone(case)] if (case := followed_as(store, target)) else []
    issue = _read_issue(target, given.metadata_json) if given.metadata_json else None
    said = given.candidate_resolution_json
    resolutions = candidates.read_resolutions(target, said) if said else []
    evidence = candidates.read(target, given.candidate_preflight_json) if given.candidate_preflight_json else None
    documents = (given.metadata_json, said, grounds.repository_context_json, grounds.repository_memory_json)
    fetched = False
    if not given.candidate_preflight_json and (given.fetch or not any(documents)):
        try:
            issue, settings = _fetch_issue(target), Settings.load(store.home, target.repo.slug)
            evidence, fetched = candidates.fetch(connect(target.repo), settings, issue.number), True
        except MendloopError as error:
            if given.fetch:
                raise
            notes.append(f"The forge was not read: {error}")
    resolutions += evidence.resolutions if evidence else ()
    preflight = _preflight(target, row.preflight, issue, evidence, resolutions)
    known = {(one.kind, one.ref, one.revision) for one in preflight.candidates} if preflight else set()
    if void := sum((one.kind, one.ref, one.revision) not in known for one in resolutions):
        notes.append(f"{void} of the resolutions name no present revision, and do not count.")
    title = prose.fit_to_store(issue.title, 250) if issue and issue.title else row.title
    found, memory = context.gather(store, target, grounds, "diagnosis", f"{title}\n{label}")
    changed = record(store, target, title=title, preflight=preflight, context=found)
    verdict = _NO_EVIDENCE if given.candidate_preflight_json and not evidence else preflight or _NO_EVIDENCE
    pending = [one for one in verdict.candidates if not one.outcome and not verdict.route]
    notes += [f"{len(pending) - _MOST_PENDING} more are pending."] * (len(pending) > _MOST_PENDING)
    return Plan(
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
        missing_grants=grants.missing(store, target.goal, target.subject, ("push", "pull_request")),
        supplied=not fetched,
        changed=changed,
        notes=notes,
        next=_next(target, verdict),
    )


def metadata(store: Store, target: Target, metadata_json: str | None) -> Metadata:
    """The issue's title, state and labels. None of it is recorded."""
    issue = _read_issue(target, metadata_json) if metadata_json else _fetch_issue(target)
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


def _preflight(
    target: Target,
    earlier: Preflight | None,
    issue: Issue | None,
    evidence: candidates.Evidence | None,
    resolutions: list[Candidate],
) -> Preflight | None:
    remembered = [*(earlier.candidates if earlier else ()), *resolutions]
    if evidence or (issue and not issue.open):
        issue = issue or _as_issue(target, _Issue("open"))
        return candidates.assess(issue, evidence or candidates.Evidence([], []), remembered)
    return candidates.settle(earlier.candidates, remembered) if earlier and earlier.candidates else earlier


def _next(target: Target, verdict: Preflight) -> str:
    if verdict.admission == "verification_required":
        return target.command("workflow-plan", "--candidate-resolution-json", "FILE")
    # A real fix looks for itself, so missing evidence is no reason to hold it up.
    return target.start() if verdict.route in (None, "proceed") else target.command("outcome")


def _fetch_issue(target: Target) -> Issue:
    if target.number is None:
        raise UsageError(f"{target.subject} is not on the forge yet; promote it first.")
    issue = connect(target.repo).issue(target.number)
    if issue.is_pull:
        raise UsageError(f"{target.subject} is a pull request; name the issue to fix.")
    return issue


def _read_issue(target: Target, argument: str) -> Issue:
    return _as_issue(target, read_json(argument, _Issue, "--metadata-json"))


def _as_issue(target: Target, given: _Issue) -> Issue:
    labels = tuple(label if isinstance(label, str) else label.name for label in given.labels or ())
    is_open, number = given.state.lower() == "open", target.number or 0
    return Issue(number=number, title=given.title, body="", open=is_open, author="", url=target.url, labels=labels)
