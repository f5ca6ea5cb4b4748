"""Standing objectives, each with its own todos, grants and quota, and the agents that work for them."""

import re
from typing import Annotated, Any, Literal

import msgspec

from mendloop.kernel import events, words
from mendloop.kernel.errors import UsageError
from mendloop.kernel.records import Records
from mendloop.kernel.store import Store

REPO = r"[\w.-]+/[\w.-]+"
ANONYMOUS = "anonymous"  # the agent that gives no id


class Goal(msgspec.Struct, frozen=True, kw_only=True):
    id: str
    objective: str = ""
    acceptance: str = ""
    status: Literal["active", "paused", "done"] = "active"
    next_action: str = ""
    repo: str | None = None
    other_repos: tuple[str, ...] = ()
    """Further repositories that it has worked on. With any, a bare `#123` is ambiguous."""
    agents: tuple[str, ...] = ()
    explore_graph: bool = False
    explore_harness: bool = False
    stage_capacity: Annotated[int, msgspec.Meta(ge=10, le=20)] = 14
    """The most nodes in one stage of the graph."""


_GOALS = Records("goal", Goal)
_SERVERS = Records("repository_server", str)
_NAMES = Records("repository_name", str)


def name(goal_id: str) -> str:
    return words.name(goal_id, "A goal's id", 150)


def agent_name(agent_id: str) -> str:
    return words.name(agent_id, "An agent's id", 64)


def repository_name(store: Store, slug: str, server: str, *, reserve: bool) -> str:
    """Return the name of a repository's goal, which its cases begin with. A rename on the forge does not change it.

    It is `owner/name`, unless a repository on another server has reserved that: the two must not share grants.
    """
    if known := known_name(store, slug, server):
        return known
    if reserve:
        _reserve(store, slug, server)
    return slug if server_of(store, slug) in (None, server) else f"{server.partition('://')[2]}/{slug}"


def server_of(store: Store, slug: str) -> str | None:
    """Return the server that a bare `owner/name` stands for, if it is on record."""
    return _SERVERS.get(store, slug.lower())


def known_name(store: Store, slug: str, server: str) -> str | None:
    """Return our name for the repository that the forge last showed under this slug."""
    return _NAMES.get(store, f"{server}/{slug}".lower())


def set_known_name(store: Store, slug: str, server: str, repository: str) -> None:
    _reserve(store, slug, server)
    _NAMES.put(store, f"{server}/{slug}".lower(), repository)


def _reserve(store: Store, slug: str, server: str) -> None:
    with store.transaction():
        _SERVERS.put(store, slug.lower(), server_of(store, slug) or server)


def find(store: Store, goal_id: str) -> Goal | None:
    return _GOALS.get(store, name(goal_id))


def get(store: Store, goal_id: str) -> Goal:
    if goal := find(store, goal_id):
        return goal
    raise UsageError(f"There is no goal `{name(goal_id)}`; `mendloop goal list` shows those that exist.")


def or_default(store: Store, goal_id: str) -> Goal:
    """Return the goal, or an unsaved one with default values if there is none."""
    return find(store, goal_id) or Goal(id=name(goal_id))


def listing(store: Store) -> list[Goal]:
    return list(_GOALS.all(store).values())


def ensure(store: Store, goal_id: str, *, repo: str | None = None, objective: str = "") -> Goal:
    """Return the goal, creating it if need be. One named `owner/repo` has that repository."""
    goal_id = name(goal_id)
    repo = _repo(repo) if repo else None
    with store.transaction():
        goal = find(store, goal_id)
        if goal is None:
            goal = Goal(id=goal_id, repo=goal_id if "/" in goal_id and re.fullmatch(REPO, goal_id) else None)
            _GOALS.put(store, goal_id, goal, goal_id)
            events.record(store, goal_id, goal_id, "goal_created")
        if objective and not goal.objective:
            goal = _change(store, goal, objective=words.text(objective, "The objective"))
        if repo and not goal.repo:
            goal = _change(store, goal, repo=repo)
        if repo and repo not in (goal.repo, *goal.other_repos):
            goal = _change(store, goal, other_repos=(*goal.other_repos, repo))
        return goal


def update(store: Store, goal_id: str, **fields: Any) -> Goal:
    """Set these fields, creating the goal if need be. A `repo` becomes its only repository."""
    for field in fields.keys() & {"objective", "acceptance", "next_action"}:
        fields[field] = words.text(fields[field], f"The {field.replace('_', ' ')}", required=False)
    if fields.get("repo"):
        fields |= {"repo": _repo(fields["repo"]), "other_repos": ()}
    with store.transaction():
        return _change(store, ensure(store, goal_id), **fields)


def register_agent(store: Store, goal_id: str, agent_id: str) -> str:
    """Note an agent on its first use, and return the one spelling of its id."""
    agent = agent_name(agent_id)
    with store.transaction():
        goal = ensure(store, goal_id)
        if agent not in goal.agents:
            _GOALS.put(store, goal.id, msgspec.structs.replace(goal, agents=(*goal.agents, agent)), goal.id)
            events.record(store, goal.id, goal.id, "agent_registered", agent=agent)
    return agent


def _change(store: Store, goal: Goal, **fields: Any) -> Goal:
    try:
        changed = msgspec.convert(msgspec.structs.asdict(msgspec.structs.replace(goal, **fields)), Goal)
    except msgspec.ValidationError as error:
        raise UsageError(f"A goal cannot take that: {error}. Correct it and try again.") from None
    if _GOALS.put(store, goal.id, changed, goal.id):
        names = [field for field in fields if getattr(goal, field) != getattr(changed, field)]
        events.record(store, goal.id, goal.id, "goal_updated", fields=names, status=changed.status)
    return changed


def _repo(given: str) -> str:
    repo = words.name(given, "A repository's name", 150)
    if not re.fullmatch(REPO, repo):
        raise UsageError(f"`{repo}` does not name a repository; write it as owner/name.")
    return repo
