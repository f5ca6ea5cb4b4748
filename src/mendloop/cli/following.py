"""Driving one case in the foreground, for `fix`, `approve` and `answer`."""

import sys

import click

from mendloop.cases import store as cases
from mendloop.cases.model import Case
from mendloop.cli import background
from mendloop.cli.output import Answer, chosen_format, printable
from mendloop.cli.terminal import Terminal, showing_progress
from mendloop.fix import decisions
from mendloop.fix.advance import advance
from mendloop.kernel.errors import MendloopError, RefusedError, UnavailableError
from mendloop.kernel.locks import BusyError
from mendloop.kernel.store import Store
from mendloop.report import case as report

# A wait this short is sat out here; a longer one is left to `run`.
_PATIENCE_SECONDS = 20


def follow(store: Store, case: Case, *, watch: bool = False) -> Answer:
    while True:
        with showing_progress() as progress:
            try:
                case = _watch(store, case, progress) if watch else drive(store, case, progress)
            except (RefusedError, UnavailableError):
                background.run_all(store, progress)  # The message about an outage must still go.
                raise
            background.run_all(store, progress)
        if not (case.gate and _is_interactive() and _ask(store, case)):
            return answer(store, case)


def after_gate(store: Store, case: Case, later: bool) -> Answer:
    """Go on with a case whose gate was just closed, unless that is someone else's to do."""
    if later or case.driver != "fix" or case.paused:
        return answer(store, case)
    try:
        return follow(store, case)
    except BusyError:
        return answer(store, case)


def answer(store: Store, case: Case) -> Answer:
    shown = report.view(store, case)
    return Answer(shown, report.as_text(shown), 3 if shown.gate else 0)


def drive(store: Store, case: Case, progress: Terminal) -> Case:
    while not case.finished:
        wait = case.seconds_left if case.awaits in ("time", "retry") else 0
        if wait > _PATIENCE_SECONDS:
            break
        if wait > 0:
            progress.say(f"{case.detail} Trying again in {wait:.0f} s.")
            progress.ended.wait(wait)
        try:
            case = advance(store, case.id, progress)
        except (MendloopError, OSError) as error:
            seen = case.version
            case = cases.load(store, case.id)
            retries_soon = case.awaits == "retry" and case.seconds_left <= _PATIENCE_SECONDS
            first_setback = case.version != seen and retries_soon and case.errors == 1
            if not first_setback or getattr(error, "exit_status", 1) != 1 or progress.stopped():
                raise
        if case.awaits not in ("time", "retry"):
            break
    return case


def _watch(store: Store, case: Case, progress: Terminal) -> Case:
    from mendloop.runner.loop import Orders, Runner

    case = drive(store, case, progress)
    if not (case.finished or case.gate):
        progress.say(f"{case.id}: following it; Ctrl-C leaves it to `mendloop run`")
        Runner(store, Orders(only=case.id), progress, background.every(store)).forever()
    return cases.load(store, case.id)


def _is_interactive() -> bool:
    return sys.stdin.isatty() and sys.stdout.isatty() and chosen_format() == "text"


def _ask(store: Store, case: Case) -> bool:
    """Put the gate to the person at the terminal, and say whether they decided it."""
    shown = report.view(store, case)
    if shown.gate is None:
        return True
    click.echo(printable(report.as_text(shown).rpartition("\nNext:")[0]))
    choices = {"y": "yes"} if shown.gate.approvable else {}
    if shown.gate.can_widen:
        choices["r"] = "yes, and from now on for this repository"
    if shown.gate.rules.takes_words:
        choices["a"] = "answer in words"
    menu = "  ".join(f"[{key}] {meaning}" for key, meaning in (choices | {"n": "not now"}).items())
    choice = click.prompt(
        menu, type=click.Choice([*choices, "n"], case_sensitive=False), default="n", show_choices=False
    )
    if choice == "n":
        click.echo(f"Next: {shown.next}")
        raise click.exceptions.Exit(3)
    decisions.decide(
        store, shown.gate.id, click.prompt("Your answer") if choice == "a" else None, for_goal=choice == "r"
    )
    return True
