"""Keeping a caller's reports on the issue's case. Until mendloop takes it over, the case's stage follows from them."""

import copy
import time

from msgspec import Struct
from msgspec.structs import replace

from mendloop.cases import agenda, naming
from mendloop.cases import store as cases
from mendloop.cases.model import Case, Published
from mendloop.cases.reported import REPORTED_PULLS, Reported, ReportedPull, pull_key
from mendloop.cases.stages import STAGES, StageName
from mendloop.forges.model import RepoRef
from mendloop.kernel import events, todos
from mendloop.kernel.store import Store


class Subject(Struct, frozen=True):
    """The issue, pull request or defect that a report is about."""

    id: str
    """`owner/repo#123`; `#pull_456` for a pull request with no known issue, `#discovered-x` for a defect with none."""
    goal: str
    repo: RepoRef


def record_issue(store: Store, subject: Subject, title: str = "", **parts: object) -> bool:
    """Set those parts of `Reported` that are given, and say whether that changed anything."""
    with store.transaction():
        known = cases.reported(store, subject.id)
        said = replace(known, **{name: part for name, part in parts.items() if part})
        if said != known or known.selected_at is None:
            now = time.time()
            said = replace(said, selected_at=known.selected_at or now, updated_at=now)
        return save(store, subject, said, title)


def find_pull(store: Store, pull_id: str) -> tuple[Case, ReportedPull] | None:
    """Find a reported pull request by `owner/repo#pull_456`, and return it with its case."""
    holder = REPORTED_PULLS.get(store, pull_id.lower())
    if holder is None:
        return None
    number = int(pull_id.rpartition("_")[2])
    pull = next(pull for pull in cases.reported(store, holder).pulls if pull.number == number)
    return cases.load(store, holder), pull


def record_pull(store: Store, subject: Subject, pull: ReportedPull) -> bool:
    """Record a pull request on this case, taking it from any other. Return whether anything changed."""
    with store.transaction():
        found = find_pull(store, _pull_id(subject.id, pull))
        if found is None or found[1] != pull:
            now = time.time()
            pull = replace(pull, created_at=pull.created_at or now, updated_at=now)
        if found and found[0].id.lower() != subject.id.lower():
            _take_pull_from(store, found[0], subject.repo, pull)
        known = cases.reported(store, subject.id)
        by_number = {each.number: each for each in (*known.pulls, pull)}
        return save(store, subject, replace(known, pulls=tuple(by_number.values())))


def renumber(store: Store, placeholder: str, subject: Subject) -> None:
    """Move the reports on a defect to the issue that it has become. Reports on the issue itself take precedence."""
    case = cases.find(store, placeholder)
    if case is None:
        return
    old = cases.reported(store, placeholder)
    new = cases.reported(store, subject.id)
    _delete(store, case)
    save(store, subject, replace(new.over(old), pulls=(*new.pulls, *old.pulls)), case.title)


def save(store: Store, subject: Subject, said: Reported, title: str = "") -> bool:
    """Store all that is reported of a subject, opening its case if need be. Call it in a transaction."""
    stored = cases.find(store, subject.id)
    case = copy.deepcopy(stored) if stored else new_case(subject, said)
    if case.driver == "caller":
        _follow(store, case, subject.goal, said, title)
    if case != stored:
        cases.save(store, case)
    elif said == cases.reported(store, case.id):
        return False
    cases.save_reported(store, case.id, said)
    for pull in said.pulls:
        REPORTED_PULLS.put(store, _pull_id(case.id, pull), case.id.lower())
    events.record(store, case.goal, case.id, "reported", stage=case.stage, supplied=True)
    return True


def new_case(subject: Subject, said: Reported) -> Case:
    ref = subject.id.rpartition("#")[2]
    moments = [said.selected_at, *(pull.created_at for pull in said.pulls)]
    return Case(
        id=subject.id,
        goal=subject.goal,
        title="",
        repo=subject.repo,
        number=int(ref) if ref.isdigit() else 0,
        driver="caller",
        agent_id="caller",
        created_at=min(filter(None, moments), default=0),
    )


def _follow(store: Store, case: Case, goal: str, said: Reported, title: str) -> None:
    pull = said.pull
    if case.goal != goal:
        agenda.clear(store, case)
        case.goal = goal
    case.title = title or case.title or (pull.title if pull else "")
    if case.stage == "cancelled":  # A person's decision outranks any report.
        return
    shown = _as_published(case, pull) if pull else None
    if case.pull and shown and case.pull.number != shown.number:
        agenda.clear(store, case)
    case.route = said.route
    case.pull = shown
    case.stage, case.detail = stage_of(case, said)
    case.awaits = "nothing" if STAGES[case.stage].is_final else "caller"
    agenda.sync(store, case)
    if pull:
        todos.finish(store, naming.starting_todo(case.id))


def stage_of(case: Case, said: Reported) -> tuple[StageName, str]:
    """Return the stage that the reports imply, and what the case waits for or why it has ended."""
    assert case.repo, "a caller's case is on a forge"
    pull = said.pull
    if pull and pull.facts.state == "open":
        return "monitoring", "the caller's next report on its pull request"
    if pull:
        ending: StageName = "merged" if pull.facts.state == "merged" else "closed"
        return ending, f"{case.repo.pull_url(pull.number)} was {ending}."
    if said.route == "triage_only":
        turned_away = said.preflight and said.preflight.route != "proceed"
        return "triaged", said.preflight.reason if said.preflight and turned_away else "The caller will not fix it."
    if said.route == "comment_only" and said.delivery and said.delivery.outcome_status == "completed":
        return "commented", "The caller's comment stands in place of a fix."
    if said.route == "comment_only":
        return "commenting", "the caller's comment"
    if said.route == "fix_pr":
        return "fixing", "the caller's fix"
    return "intake", "the caller to choose its route"


def _as_published(case: Case, pull: ReportedPull) -> Published:
    assert case.repo, "a caller's case is on a forge"
    return Published(
        number=pull.number,
        url=case.repo.pull_url(pull.number),
        head=pull.head or "",
        opened_at=pull.opened_at or pull.created_at,
        head_at=pull.head_at,
        state=pull.facts.state,
        ci=pull.facts.ci if pull.facts.ci in ("passed", "failed", "pending") else "none",
        unjudged=True,
    )


def _take_pull_from(store: Store, holder: Case, repo: RepoRef, pull: ReportedPull) -> None:
    said = cases.reported(store, holder.id)
    others = tuple(each for each in said.pulls if each.number != pull.number)
    if holder.driver == "caller" and not others and said.selected_at is None:
        _delete(store, holder)  # It stood only for this pull request.
    else:
        save(store, Subject(holder.id, holder.goal, repo), replace(said, pulls=others))


def _delete(store: Store, case: Case) -> None:
    agenda.clear(store, case)
    cases.delete(store, case)


def _pull_id(case_id: str, pull: ReportedPull) -> str:
    return pull_key(case_id.rpartition("#")[0], pull.number)
