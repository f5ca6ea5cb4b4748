"""Opening a case, or finding the one that is open, from what a person typed."""

import copy
import os
import time
from collections.abc import Sequence
from pathlib import Path

import msgspec

from mendloop.cases import agenda, events, naming, queries
from mendloop.cases import store as cases
from mendloop.cases.model import HOLD_SECONDS, OWN_AGENT, Approved, Case, Options
from mendloop.fix import branches, decisions, repositories, trust
from mendloop.fix.step_context import StepContext
from mendloop.forges import address
from mendloop.forges.connect import connect
from mendloop.forges.model import Issue, RepoRef
from mendloop.git.repo import clone_at
from mendloop.kernel import clock, goals, grants, todos
from mendloop.kernel.errors import NotFoundError, RefusedError, UnavailableError, UsageError
from mendloop.kernel.home import digest, file_name
from mendloop.kernel.inputs import read_text
from mendloop.kernel.progress import Progress
from mendloop.kernel.store import Store
from mendloop.kernel.words import one_line
from mendloop.memory import service as memory


def begin(
    store: Store,
    issue: str,
    options: Options,
    *,
    allow: Sequence[str] = (),
    goal: str | None = None,
    again: bool = False,
    host: str | None = None,
) -> Case:
    """Open or resume an issue's case. Naming an issue approves its text; naming it again adds new flags and grants.

    The case passes to whoever names it: the `host` agent with this id, or else the operator.
    """
    scopes = grants.expand(allow)
    clone = clone_at(options.repo_path)
    if os.path.isfile(issue):
        step = _from_file(store, Path(issue), clone, goal, again)
    else:
        step, clone = _from_forge(store, issue, clone, options, goal, again)
    if step.case.finished or step.case.driver == "caller":
        return step.case
    if step.case.driver != "fix":
        raise UsageError(f"{step.case.id} belongs to the relay; `mendloop relay status` shows where it stands.")
    _remember(step, msgspec.structs.replace(options, repo_path=str(clone) if clone else None))
    if host:
        hold(step, host)
    else:
        step.case.agent_id = OWN_AGENT
        step.case.host_until = 0
        decisions.hurry(step)
    with store.transaction():
        grants.give(store, step.case.id, scopes)
        # Saving for nothing would make a process that is working on the case start its step over.
        return step.case if step.case == cases.find(store, step.case.id) else step.commit()


def hold(step: StepContext, host: str) -> None:
    """Reserve a case's turns for a host agent. If the host stays silent for long, `run` may take them."""
    case = step.case
    case.agent_id = goals.register_agent(step.store, case.goal, host)
    if clock.is_over(case.host_until - HOLD_SECONDS / 2, HOLD_SECONDS / 2):
        case.host_until = time.time() + HOLD_SECONDS


def from_label(store: Store, repo: RepoRef, issue: Issue, options: Options, *, edited: bool, by: str) -> StepContext:
    """Make a new case for an issue that someone with write access has labelled. The caller commits it."""
    case_id = f"{naming.name(store, repo)}#{issue.number}"
    step = _new(store, case_id, None, trust.approve(issue.title, issue.body), repo, issue.number, by)
    step.case.edited = edited
    _remember(step, options)
    return step


def lend_options(store: Store, case_id: str, options: Options) -> None:
    """Give a case that names no agent, such as one that a host began, the agent that `run` was started with."""
    with store.transaction():
        step = StepContext(store, cases.load(store, case_id), Progress())
        if (options.agent or options.agent_command) and not (step.options.agent or step.options.agent_command):
            _remember(step, Options(options.agent, options.agent_command))
            step.commit()


def _from_forge(
    store: Store, text: str, clone: Path | None, options: Options, goal: str | None, again: bool
) -> tuple[StepContext, Path | None]:
    where = address.parse(text, clone)
    if where.number is None:
        raise UsageError(f"`{text}` names a repository; name one of its issues, as in {where.repo.slug}#123.")
    if where.is_pull:
        raise UsageError(f"`{text}` is a pull request; give the URL of the issue to fix.")
    origin = address.origin(clone) if clone else None
    if not options.repo_path and not (origin and origin.url.lower() == where.repo.url.lower()):
        clone = None
    repo = _identify(store, where.repo)
    old = cases.find(store, f"{naming.name(store, repo)}#{where.number}")
    if old and not _starts_anew(old, again):
        return StepContext(store, old, Progress()), clone
    issue = connect(repo).issue(where.number)
    if old and not again and _report_holds(store, old, issue):
        return StepContext(store, old, Progress()), clone
    if issue.is_pull:
        raise UsageError(f"{repo.slug}#{issue.number} is a pull request; name the issue to fix.")
    case_id = f"{naming.name(store, repo)}#{issue.number}"
    names = (repo.name.lower(), where.repo.name.lower())
    # A clone of the same name is a fork. One of another name holds the code that the issue is about.
    elsewhere = clone and origin and origin.server == repo.server and origin.name.lower() not in names
    code = _identify(store, origin) if origin and elsewhere else repo
    goal = goal or (naming.name(store, code) if code != repo else None)
    step = _resume_or_new(store, case_id, goal, trust.approve(issue.title, issue.body), again, code, issue.number)
    if code != repo and step.case.stage == "intake":
        step.case.tracker = repo
    return step, clone


def _report_holds(store: Store, case: Case, issue: Issue) -> bool:
    """Whether the forge confirms that a caller has fixed the issue, or has a pull request of its own open for it."""
    if case.driver != "caller" or not (case.repo and case.pull):
        return False
    if case.stage == "merged":
        return not issue.open
    step = StepContext(store, copy.copy(case), Progress())
    step.forge = connect(case.repo)
    step.case.login = step.forge.me()
    try:
        pull = step.forge.pull(case.pull.number)
    except NotFoundError:
        return False
    return pull.state == "open" and not branches.is_ours(step, pull)


def _identify(store: Store, repo: RepoRef) -> RepoRef:
    """Return the repository's present name. If the forge is away, keep the given one, so known cases can be resumed."""
    try:
        return repositories.identify(store, connect(repo)).ref
    except (UnavailableError, RefusedError, UsageError):
        if not queries.any_in_repository(store, repo.slug):
            raise
        return repo


def _from_file(store: Store, path: Path, clone: Path | None, goal: str | None, again: bool) -> StepContext:
    if clone is None:
        raise UsageError("An issue in a file needs a repository; run this inside one, or give --repo-path.")
    title, _, body = read_text(path).strip().partition("\n")
    approved = trust.approve(title.lstrip("# "), body)
    if not (approved.title or approved.body):
        raise UsageError(f"{path} is empty; write the issue in it, with its title on the first line.")
    case_id = f"local/{file_name(str(clone), clone.name)}#{digest(f'{approved.title} {approved.body}')[:8]}"
    return _resume_or_new(store, case_id, goal, approved, again, None, 0)


def _resume_or_new(
    store: Store, case_id: str, goal: str | None, approved: Approved, again: bool, repo: RepoRef | None, number: int
) -> StepContext:
    old = cases.find(store, case_id)
    if old and not _starts_anew(old, again):
        return StepContext(store, old, Progress())
    version = old.version if old else 0
    if old and old.driver == "caller":
        old = None  # Its goal was the caller's choice, and a goal brings grants.
    step = _new(store, case_id, goal or (old.goal if old else None), approved, repo, number, "operator")
    step.case.version = version  # So that the save fails if another process has opened it meanwhile.
    if old:
        step.case.earlier_pull = old.pull.number if old.pull else old.earlier_pull
    if again:
        step.case.waived.append("rival")
    return step


def _starts_anew(case: Case, again: bool) -> bool:
    if case.driver == "caller":
        return True
    if again and not case.finished:
        raise UsageError(f"{case.id} is still open; cancel it first, or leave out --again to resume it.")
    # The reason why intake turned it away may be gone, and checking again is free.
    return again or (case.stage == "triaged" and not case.turns)


def _new(
    store: Store, case_id: str, goal: str | None, approved: Approved, repo: RepoRef | None, number: int, by: str
) -> StepContext:
    goal_id = goals.ensure(store, goal or case_id.rpartition("#")[0], repo=repo.slug if repo else None).id
    case = Case(id=case_id, goal=goal_id, title=one_line(approved.title, 250), repo=repo, number=number)
    step = StepContext(store, case, Progress())
    if old := cases.find(store, case_id):
        case.version = old.version
        case.life = old.life if old.driver == "caller" else old.life + 1
        step.later(lambda: agenda.clear(store, old))
        step.later(lambda: memory.reset_time(store, case_id))
    case.issue = step.put(approved)
    case.options = step.put(Options())
    step.note(events.Opened(by=by))
    step.later(lambda: todos.finish(store, naming.starting_todo(case_id), "superseded"))
    return step


def _remember(step: StepContext, given: Options) -> None:
    old = step.get(step.case.options, Options)
    case = step.case
    agent = given if given.agent or given.agent_command else old
    new = Options(
        agent.agent, agent.agent_command, given.test_command or old.test_command, given.repo_path or old.repo_path
    )
    case.options = step.put(new)
    if new.test_command != old.test_command and case.attempt.proof and not case.pull:
        case.attempt.proof = None  # It was a proof of another command.
        if case.attempt.turn is None and case.route == "fix_pr":
            decisions.leave(step)
            step.go("proving")
