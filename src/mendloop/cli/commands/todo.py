"""`mendloop todo`: add, list and work through todos."""

import time
from collections.abc import Callable
from functools import wraps
from typing import Any

import click
import msgspec

from mendloop.cli.goal_support import ask_quota, chosen_goal, fields_text, goal_options, short_answer
from mendloop.cli.output import Answer, Command, options
from mendloop.kernel import claims, goals, todos, words
from mendloop.kernel.errors import UsageError
from mendloop.kernel.store import Store
from mendloop.kernel.todos import Todo

command = click.Group("todo", help="Units of work for agents and people.")

_agent = click.option("--agent-id", metavar="AGENT", default=goals.ANONYMOUS, help="Who acts; registered on first use.")
_note = click.option("--note", help="A few words to keep with the todo.")
_priority = click.option(
    "--priority",
    type=click.Choice([f"{prefix}{level}" for prefix in ("", "P") for level in range(5)], case_sensitive=False),
    metavar="0..4",
    callback=lambda _context, _option, value: value and int(value[-1]),
    help="0 comes first; a new todo has 2.",
)


@command.command(cls=Command)
@goal_options
@click.option("--text", required=True, help="What is to be done.")
@click.option("--role", type=click.Choice(["agent", "user"]), default="agent", help="Whether a person must do it.")
@click.option("--kind", default="task", help="Any word. `monitor` never runs; `capability_gap` is counted.")
@click.option("--resume-when", metavar="CONDITION", help="`pr_merged:#123` or `pr_merged:owner/repo#123`.")
@click.option("--claimed-by", metavar="AGENT", help="Give it to this agent at once.")
@click.option("--blocks", metavar="AGENT", help="This agent waits until the person has done it.")
@_priority
@_agent
def add(goal_id: str | None, project: str | None, agent_id: str, **fields: Any) -> Answer:
    """Add a todo, and its goal if need be."""
    store = Store.open()
    started = time.time()
    chosen = chosen_goal(store, goal_id, project)
    given = {name: value for name, value in fields.items() if value is not None}
    with store.transaction():
        goal = goals.ensure(store, chosen.id, repo=chosen.repo).id
        agent = goals.register_agent(store, goal, agent_id)
        todo = todos.add(store, goal, by=agent, **given)
        if given.get("priority", todo.priority) != todo.priority:
            raise UsageError(f"That is {todo.id}, which has priority {todo.priority}; use `mendloop todo supersede`.")
        if "claimed_by" in given and goals.agent_name(given["claimed_by"]) != todo.claimed_by:
            raise UsageError(f"That is {todo.id}, which is there already; use `mendloop todo handoff`.")
    return short_answer({"added": todo.created_at >= started, "next": ask_quota(goal, agent)}, todo)


@command.command("list", cls=Command)
@goal_options
@click.option("--all", "finished", is_flag=True, help="List finished todos too.")
@click.option("--limit", type=click.IntRange(1, 100_000), default=20, help="At most this many; by default 20.")
def list_todos(goal_id: str | None, project: str | None, finished: bool, limit: int) -> Answer:
    """List the todos of one goal or of all, the most urgent first."""
    store = Store.open()
    goal = None if goal_id is None and project is None else chosen_goal(store, goal_id, project).id
    found = todos.listing(store, goal, finished=finished, limit=limit + 1)
    shown = [_abridged(todo) for todo in found[:limit]]
    lines = [_line(todo, with_goal=goal is None) for todo in shown]
    if len(found) > limit:
        lines.append("There are more; raise `--limit` to see them.")
    return Answer({"todos": shown, "more": len(found) > limit}, "\n".join(lines) or "There is no such todo.")


def _on_todo(*own_options: Callable[[Any], Any]) -> Callable[[Callable[..., Answer]], click.Command]:
    """Make a command of a function that takes the store and one todo."""

    def decorate(function: Callable[..., Answer]) -> click.Command:
        @wraps(function)
        def run(todo_id: str, goal_id: str | None, project: str | None, **given: Any) -> Answer:
            store = Store.open()
            todo = todos.get(store, todo_id)
            if (goal_id or project) and chosen_goal(store, goal_id, project).id != todo.goal:
                raise UsageError(f"Todo {todo.id} belongs to the goal {todo.goal}; name that goal, or none.")
            if "agent_id" in given:
                given["actor"] = claims.Actor(given.pop("agent_id"), given.pop("fence"))
            return function(store, todo.id, **given)

        with_options = options(click.argument("todo_id", metavar="TODO"), *own_options, goal_options)(run)
        return command.command(function.__name__, cls=Command)(with_options)

    return decorate


_actor = options(_agent, click.option("--fence", type=int, help="The number from your claim; a stale one is refused."))


@_on_todo()
def show(store: Store, todo_id: str) -> Answer:
    """Show one todo in full."""
    data = msgspec.structs.asdict(todos.get(store, todo_id))
    times = {name: data[name] and time.ctime(data[name]) for name in ("lease_until", "created_at", "updated_at")}
    return Answer(data, fields_text(data | times))


@_on_todo(
    _actor,
    click.option(
        "--lease", type=click.IntRange(1, 7 * 86400), default=todos.LEASE_SECONDS, help="Seconds; by default an hour."
    ),
)
def claim(store: Store, todo_id: str, actor: claims.Actor, lease: int) -> Answer:
    """Take a todo, or renew your lease on it."""
    return _changed(claims.claim(store, todo_id, actor, lease), actor)


@_on_todo(_actor, _note, click.option("--successor", metavar="TEXT", help="Add the todo that follows from this one."))
def complete(store: Store, todo_id: str, actor: claims.Actor, note: str | None, successor: str | None) -> Answer:
    """Mark a todo as done."""
    return _changed(claims.complete(store, todo_id, actor, note, successor), actor)


@_on_todo(_actor, click.option("--reason", required=True, help="What stands in the way."))
def block(store: Store, todo_id: str, actor: claims.Actor, reason: str) -> Answer:
    """Set a todo aside until it is unblocked, and give up its claim."""
    return _changed(claims.block(store, todo_id, actor, reason), actor)


@_on_todo(_actor)
def unblock(store: Store, todo_id: str, actor: claims.Actor) -> Answer:
    """Remove a todo's blocker."""
    return _changed(claims.unblock(store, todo_id, actor), actor)


@_on_todo(_actor)
def release(store: Store, todo_id: str, actor: claims.Actor) -> Answer:
    """Give up your claim, or clear one that has lapsed."""
    return _changed(claims.release(store, todo_id, actor), actor)


@_on_todo(_actor, _note, click.option("--to", metavar="AGENT", required=True, help="Who goes on with it."))
def handoff(store: Store, todo_id: str, actor: claims.Actor, note: str | None, to: str) -> Answer:
    """Pass a todo to another agent."""
    return _changed(claims.hand_off(store, todo_id, actor, to, note), actor)


@_on_todo(_actor, _priority, click.option("--text", required=True, help="What is to be done instead."))
def supersede(store: Store, todo_id: str, actor: claims.Actor, priority: int | None, text: str) -> Answer:
    """Replace a todo with a new one."""
    return _changed(claims.supersede(store, todo_id, actor, text, priority), actor)


@_on_todo(_actor, _note)
def cancel(store: Store, todo_id: str, actor: claims.Actor, note: str | None) -> Answer:
    """End a todo that is no longer wanted."""
    return _changed(claims.cancel(store, todo_id, actor, note), actor)


@_on_todo(click.option("--note", required=True, help="Where the fix was seen to work."))
def verify(store: Store, todo_id: str, note: str) -> Answer:
    """Record that a fixed capability gap has held up in real use."""
    return _changed(claims.verify_gap(store, todo_id, note), claims.Actor())


def _changed(todo: Todo, actor: claims.Actor) -> Answer:
    data = {"claimed_by": todo.claimed_by, "fence": todo.fence, "successor": todo.successor}
    return short_answer(data | {"next": ask_quota(todo.goal, goals.agent_name(actor.agent))}, todo)


def _abridged(todo: Todo) -> Todo:
    long = {"text": todo.text, "blocker": todo.blocker, "note": todo.note}
    return msgspec.structs.replace(todo, **{name: words.clip(text, 200) for name, text in long.items() if text})


def _line(todo: Todo, with_goal: bool) -> str:
    facts = {
        "goal": with_goal and todo.goal,
        "case": todo.subject,
        "kind": todo.kind != "task" and todo.kind,
        "for": todo.role == "user" and "a person",
        "claimed by": todo.claimed_by,
        "waits for": todo.status == "waiting" and todo.resume_when,
        "blocked by": todo.blocker,
        "then": todo.successor,
    }
    remarks = "; ".join(f"{name} {value}" for name, value in facts.items() if value)
    return f"{todo.id}  P{todo.priority}  {todo.status:<7}  {todo.text}" + (f"  ({remarks})" if remarks else "")
