"""The commands of a host agent that takes a relay's turns."""

import shlex
from functools import partial
from importlib import resources
from pathlib import Path
from typing import Literal

import click
import msgspec

from mendloop.cases import naming
from mendloop.cases.model import Case, PendingTurn
from mendloop.cli import background, flags, relay_flags
from mendloop.cli.output import Answer, Command, exit_status
from mendloop.cli.terminal import showing_progress
from mendloop.host import directions
from mendloop.kernel import words
from mendloop.kernel.inputs import read_text
from mendloop.kernel.progress import Progress
from mendloop.kernel.store import Store
from mendloop.relay import hook, hosting, side, tick

_ANSWERS = {
    "plan": "--brief-file FILE",
    "fix": "--title TITLE --summary SUMMARY",
    "review": "--verdict pass|fail --summary SUMMARY --checklist CHECKLIST",
}


@click.command("next", cls=Command)
@relay_flags.repo
@relay_flags.role
@relay_flags.labels
def next_turn(url: str, role: Literal["planner", "executor"], labels: str | None) -> Answer:
    """Do what needs no agent, and get your next turn in the relay if one is due."""
    store = Store.open()
    repo = side.repository(url)
    side.remember(store, repo, labels=labels)
    ours = side.Side(store, repo, role, host=True)
    with showing_progress() as progress:
        done = tick.Tick(ours, progress).run()
        background.run_all(store, progress)
        gated = [case for case in tick.open_cases(ours) if case.gate]
        return _answer(ours, [*done.advanced, *gated], progress, done.failures)


@click.command(cls=Command)
@click.argument("case")
@click.option("--turn", type=int, required=True, help="The turn that you were given.")
@click.option("--brief", help="For a plan: the brief.")
@click.option("--brief-file", type=Path, metavar="FILE", help="For a plan: a file that holds the brief.")
@click.option("--title", callback=flags.unless_placeholder, help="For a change: a short imperative title.")
@click.option(
    "--summary",
    callback=flags.unless_placeholder,
    help="For a change: what you did. For a review that fails: what must change.",
)
@click.option("--verdict", type=click.Choice(["pass", "fail"]), help="For a review.")
@click.option(
    "--checklist",
    callback=flags.unless_placeholder,
    help="For a review that passes: what the owner should try by hand.",
)
@click.option("--question", help="For a plan or a change, only if you cannot go on without the owner.")
def report(case: str, turn: int, brief_file: Path | None, **parts: str | None) -> Answer:
    """Hand a turn of the relay back. mendloop checks it, and passes the issue on."""
    store = Store.open()
    parts["brief"] = read_text(brief_file) if brief_file else parts["brief"]
    with showing_progress() as progress:
        given = {name: value for name, value in parts.items() if value is not None}
        ours, found = hosting.report(store, naming.locate(store, case), turn, given, progress)
        return _answer(ours, [found], progress, [])


@click.command(cls=Command)
@relay_flags.repo
@relay_flags.role
def prompt(url: str, role: Literal["planner", "executor"]) -> Answer:
    """Print the prompt to paste after /loop in an open session of an agent."""
    template = resources.files("mendloop.relay").joinpath(f"prompts/{role}.md").read_text(encoding="utf-8")
    text = template.format(command=_next_command(side.Side(Store.open(), side.repository(url), role))).strip()
    return Answer({"prompt": text}, text)


@click.command("hook", cls=Command)
@relay_flags.repo
@click.option("--role", type=click.Choice(["planner", "executor", "nightly"]), required=True, help="Whose rules.")
@click.option("--shell", type=click.Choice(["sh", "powershell"]), default="sh", help="The shell that will read it.")
def hook_variables(url: str, role: Literal["planner", "executor", "nightly"], shell: str) -> Answer:
    """Print the variables that hold git to the push policy in one shell."""
    ours = side.Side(Store.open(), side.repository(url), "planner")
    env = hook.variables(ours.store.home, ours.prefix, msgspec.structs.replace(ours.policy, pusher=role))
    lines = (
        _powershell(*pair) if shell == "powershell" else f"export {shlex.quote('='.join(pair))}" for pair in env.items()
    )
    return Answer({"env": env}, "\n".join(lines))


def _powershell(name: str, value: str) -> str:
    """In ASCII, since Windows PowerShell reads scripts and a program's output in the locale's encoding."""
    units = value.encode("utf-16-le")
    letters = (chr(int.from_bytes(units[at : at + 2], "little")) for at in range(0, len(units), 2))
    text = "".join(c if c.isascii() and c not in '"$`' else f"$([char]{ord(c)})" for c in letters)
    return f'$env:{name} = "{text}"'


def _next_command(ours: side.Side) -> str:
    return words.command("relay", "next", "--repo", ours.repo.url, "--role", ours.role)


def _answer(ours: side.Side, cases: list[Case], progress: Progress, failures: list[str]) -> Answer:
    look_again = _next_command(ours)
    each = (directions.of_case(ours.store, case, progress, look_again, partial(_reporting, case)) for case in cases)
    found = directions.most_urgent(each, look_again)
    if not (found.turn or found.gate):
        found.do = " ".join([*failures, "Nothing is due. Stop for now."])
    status = 0 if found.turn else exit_status(failed=failures, needs_person=found.gate)
    return Answer(found, directions.as_text(found), status)


def _reporting(case: Case, turn: PendingTurn) -> str:
    return f"{words.command('relay', 'report', case.id, '--turn', str(turn.number))} {_ANSWERS[turn.role]}"
