"""What the commands on goals, todos and quota share: naming a goal, and short answers."""

import re
import shlex
from typing import Any

import click
import msgspec

from mendloop.cli.output import Answer, options
from mendloop.kernel import goals, words
from mendloop.kernel.errors import UsageError
from mendloop.kernel.todos import Todo

# Agents ask many times a turn, and pay for every byte of the answer.
_ANSWER_BYTES = 990

goal_options = options(
    click.option("--goal-id", metavar="GOAL", help="The goal: any name, `owner/repo`, or a repository's URL."),
    click.option("--project", metavar="DIR", help="A clone. Its repository is the goal's, and by default its name."),
)


class Chosen(msgspec.Struct, frozen=True):
    id: str
    repo: str | None = None


def chosen_goal(goal_id: str | None, project: str | None) -> Chosen:
    """The goal that `goal_options` name. With neither, it is that of the clone in the current folder."""
    if goal_id is None:
        if repo := _repository_in(project or "."):
            return Chosen(goals.name(repo), repo)
        raise UsageError(f"`{project or '.'}` is not a clone of a repository on a known forge; give `--goal-id`.")
    name = holder(goal_id)
    if re.fullmatch(rf"{goals.REPO}#\d+", name):
        raise UsageError(f"`{name}` names a case; its goal is `{name.partition('#')[0]}`.")
    return Chosen(name, _repository_in(project) if project else None)


def holder(given: str) -> str:
    """The one name of a goal or a case, which may be given as its URL."""
    if re.search(r"://|@.*:|/.*/|/.*#|/.*\.git$", given.strip()):
        from mendloop.forges import address

        found = address.parse(given)
        given = f"{found.repo.slug}#{found.number}" if found.number else found.repo.slug
    return goals.name(given)


def short_answer(data: dict[str, Any], todo: Todo | None) -> Answer:
    """These fields and a todo in under 1 KB, with as much of its text as fits."""
    if todo is None:
        return Answer(data | {"todo": None}, fields_text(data))
    brief: dict[str, Any] = {"id": todo.id, "status": todo.status, "priority": todo.priority, "subject": todo.subject}
    brief |= {"text": "", "truncated": False}
    brief["text"] = words.clip(todo.text, _ANSWER_BYTES - len(msgspec.json.encode(data | {"todo": brief})))
    brief["truncated"] = len(brief["text"]) != len(todo.text) or brief["text"][-1] != todo.text[-1]
    shown = {"todo": f"{todo.id} ({todo.status})", "subject": todo.subject, "text": brief["text"]}
    return Answer(data | {"todo": brief}, fields_text(shown | data))


def fields_text(data: dict[str, Any]) -> str:
    """A line for each field that has a value."""
    values = {name: ", ".join(value) if isinstance(value, list | tuple) else value for name, value in data.items()}
    return "\n".join(f"{name.replace('_', ' ')}: {value}" for name, value in values.items() if value not in (None, ""))


def command_line(*arguments: str, agent: str = goals.ANONYMOUS) -> str:
    return shlex.join(("mendloop", *arguments, *(() if agent == goals.ANONYMOUS else ("--agent-id", agent))))


def ask_quota(goal: str, agent: str) -> str:
    return command_line("quota", "should-run", "--goal-id", goal, agent=agent)


def _repository_in(project: str) -> str | None:
    from pathlib import Path

    from mendloop.forges import address

    folder = Path(project).expanduser()
    if not folder.is_dir():
        raise UsageError(f"`{project}` is not a folder; give `--project` a clone's path.")
    found = address.origin(folder)
    return found.slug if found else None
