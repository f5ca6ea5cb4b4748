"""The steps of a fix for a host agent. It edits; proving and publishing stay ours, and nothing here grants."""

import contextlib
import re
from pathlib import Path

from mendloop.cases import caller, naming, queries
from mendloop.cases import store as cases
from mendloop.cases.model import OWN_AGENT, Case, Options, PendingTurn
from mendloop.fix import open_case, turns
from mendloop.fix.advance import advance
from mendloop.fix.results import FixResult
from mendloop.fix.step_context import StepContext
from mendloop.host import directions
from mendloop.host.directions import Directions
from mendloop.kernel import goals, locks, todos, words
from mendloop.kernel.errors import MendloopError, UsageError
from mendloop.kernel.progress import Progress
from mendloop.kernel.settings import Settings
from mendloop.kernel.store import Store
from mendloop.runner import due
from mendloop.runner.poller import Poller
from mendloop.runner.settings import RunSettings

DEFAULT_AGENT = "host"


def start_goal(store: Store, text: str, goal: str | None, project: str | None, agent: str) -> Directions:
    """Record an objective such as "Fix <URL>" as a goal, with its case and its first todo. It needs no forge yet."""
    from mendloop.forges import address

    named = re.search(r"https?://[^\s<>]+|(?<![\w.-])[\w.-]+/[\w.-]+#\d+|#\d+", text)
    where = address.parse(named[0], Path(project or ".")) if named else None
    if where is None or where.number is None or where.is_pull:
        raise UsageError('The goal text names no issue; write it as "Fix https://HOST/owner/repo/issues/123".')
    name = naming.name(store, where.repo)
    url = f"{where.repo.url}/issues/{where.number}"
    case_id = f"{name}#{where.number}"
    known = cases.find(store, case_id)
    goal_id = goals.ensure(store, goal or (known.goal if known else name), repo=where.repo.slug, objective=text).id
    goals.register_agent(store, goal_id, _host(agent))
    flags = ["--goal-id", goal_id] if goal else []
    flags += ["--repo-path", project] if project not in (None, ".") else []
    command = _command(agent, "start", url, *flags)
    if not queries.is_ours(store, case_id):
        with store.transaction():
            caller.record_issue(store, caller.Subject(case_id, goal_id, where.repo))
            if cases.load(store, case_id).stage in ("intake", "fixing"):
                todos.add(store, goal_id, f"Fix {url}: run `{command}`", key=naming.starting_todo(case_id))
    return Directions(case=case_id, do=f"The goal {goal_id} is recorded. Begin its case.", next=command)


def start(
    store: Store, issue: str, agent: str, progress: Progress, repo_path: str | None = None, goal: str | None = None
) -> Directions:
    """Open a case, or pick it up with the edits made so far. The test command is never the host's to give."""
    known = cases.find(store, issue)
    if known and known.driver == "caller":
        issue = known.url or issue
        known = None
    if known and not known.finished:
        return _go_on(store, _hold(store, known, agent), agent, progress)
    case = known or open_case.begin(store, issue, Options(repo_path=repo_path), goal=goal, host=_host(agent))
    return _go_on(store, case, agent, progress)


def submit(store: Store, name: str, turn: int, result: FixResult, agent: str, progress: Progress) -> Directions:
    """Hand a turn back. Doing so again changes nothing, since that turn has ended."""
    case = _own(store, name, agent)
    with locks.alone(store, case.id):
        step = StepContext(store, cases.load(store, case.id), progress)
        if turns.hand_in_for_host(step, turn, result):
            step.commit()
        elif turn > step.case.turns:
            raise UsageError(f"{case.id} has no turn {turn}; `{_command(agent, 'next', case.id)}` says what is due.")
    return _go_on(store, _hold(store, step.case, agent), agent, progress)


def next_step(store: Store, name: str | None, agent: str, progress: Progress) -> Directions:
    """Look at the forge, do what needs no agent, and return the host's next turn if there is one."""
    only = _own(store, name, agent) if name else None
    settings = Settings.load(store.home).section("run", RunSettings)
    if failures := Poller(store, settings, progress, {}, only.id if only else None).poll():
        raise MendloopError(failures[0])
    hosted = "awaits IN ('step', 'turn', 'gate', 'forge', 'retry', 'time') AND data LIKE '%\"agent_id\"%'"
    mine = [only] if only else cases.select(store, f"{hosted} AND driver = 'fix' ORDER BY created_at")
    ready = {case.id for case in due.due(store, eager=True)}
    found = []
    for case in (case for case in mine if case.agent_id == _host(agent)):
        if case.id not in ready and case.awaits != "turn":
            found.append(_directions(store, case, agent, progress))
            continue
        with contextlib.suppress(locks.BusyError):
            found.append(_go_on(store, _hold(store, case, agent), agent, progress))
            if found[-1].turn:
                break
    return directions.most_urgent(found, _command(agent, "next"))


def release(store: Store, name: str, agent: str) -> Directions:
    """Leave a case to `run`, with the edits made so far."""
    with store.transaction():
        case = naming.locate(store, name)
        if case.agent_id != OWN_AGENT and not _own(store, name, agent).finished:
            case.agent_id = OWN_AGENT
            case.host_until = 0
            cases.save(store, case)
    return Directions(case=case.id, stage=case.stage, do="It is left to `mendloop run`.", next=_command(agent, "next"))


def _go_on(store: Store, case: Case, agent: str, progress: Progress) -> Directions:
    if case.driver == "relay":
        raise UsageError(f"{case.id} belongs to the relay; use `mendloop relay` for it.")
    if case.awaits != "time" or not case.seconds_left:
        case = advance(store, case.id, progress, for_host=["fix"])
    return _directions(store, case, agent, progress)


def _directions(store: Store, case: Case, agent: str, progress: Progress) -> Directions:
    def submitting(turn: PendingTurn) -> str:
        return _command(agent, "submit", case.id, "--turn", str(turn.number)) + " --title TITLE --summary SUMMARY"

    look_again = _command(agent, "next") if case.finished else _command(agent, "next", case.id)
    return directions.of_case(store, case, progress, look_again, submitting)


def _hold(store: Store, case: Case, agent: str) -> Case:
    with store.transaction():
        step = StepContext(store, cases.load(store, case.id), Progress())
        open_case.hold(step, _host(agent))
        return step.case if step.case.finished or step.case == cases.load(store, case.id) else step.commit()


def _own(store: Store, name: str, agent: str) -> Case:
    case = naming.locate(store, name)
    if case.agent_id != _host(agent) and not case.finished:
        raise UsageError(
            f"{case.id} is with the agent `{case.agent_id}`; `{_command(agent, 'start', case.id)}` takes it over."
        )
    return case


def _host(agent: str) -> str:
    if goals.agent_name(agent) == OWN_AGENT:
        raise UsageError(f"`{OWN_AGENT}` is the id of mendloop's own turns; give --agent-id another.")
    return goals.agent_name(agent)


def _command(agent: str, *arguments: str) -> str:
    return words.command("step", *arguments, *([] if agent == DEFAULT_AGENT else ["--agent-id", agent]))
