"""Setting a relay up, and working as one of its sides."""

import contextlib
import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Literal

import click

from mendloop.agents import registry
from mendloop.cases.model import Options
from mendloop.cli import background, flags, relay_flags
from mendloop.cli.output import Answer, Command, exit_status
from mendloop.cli.terminal import Terminal, showing_progress
from mendloop.kernel import grants
from mendloop.kernel.errors import DamagedStoreError, InterruptedWorkError, MendloopError, UnavailableError, UsageError
from mendloop.kernel.store import Store
from mendloop.relay import service, side, tick
from mendloop.relay.side import Side
from mendloop.relay.tick import Tick
from mendloop.report import case as report


@click.command(cls=Command)
@relay_flags.repo
@relay_flags.labels
@relay_flags.peer
@flags.test_command
@flags.allow
def init(url: str, labels: str | None, peer: str | None, test_command: str | None, allow: tuple[str, ...]) -> Answer:
    """Create the labels, and grant for the repository.

    The planner needs comment, label and land; the executor comment, label and push.
    """
    store = Store.open()
    repo = side.repository(url)
    scopes = grants.expand(allow)
    side.remember(store, repo, labels=labels, peer=peer, test_command=test_command)
    ours = side.Side(store, repo, "planner")
    grants.give(store, ours.goal, scopes)
    created = ours.create_labels(os.urandom(4).hex())
    names = ours.names
    start = f"Label an issue {names['pilot']} and {names['to_plan']} to hand it over."
    text = f"Created {len(created)} of {len(names)} labels. {start}"
    text += f"\nNext: mendloop relay run --repo {repo.url} --role planner"
    return Answer({"repo": repo.url, "labels": names, "created": created, "granted": scopes}, text)


@click.command(cls=Command)
@relay_flags.running
@click.option("--once", is_flag=True, help="Do all that is due and exit.")
def run(
    url: str,
    role: Literal["planner", "executor"],
    labels: str | None,
    peer: str | None,
    options: Options,
    allow: tuple[str, ...],
    token_file: Path | None,
    once: bool,
) -> Answer:
    """Work as one side of the relay.

    The agent, test and --allow flags apply to the cases that this run works on.
    """
    store = Store.open()
    repo = side.repository(url)
    scopes = grants.expand(allow)
    if token_file:
        service.use_token(repo, token_file.expanduser())
    side.remember(store, repo, labels=labels, peer=peer)

    def our_side() -> side.Side:
        return side.Side(store, repo, role, options, scopes)

    with showing_progress() as progress:
        if not once:
            _forever(our_side, progress)
            return Answer({"stopped": True}, "Stopped.")
        ours = our_side()
        done = _tick(ours, progress, eager=True)
    going = {case.id: case for case in (*done.advanced, *tick.open_cases(ours))}.values()
    lines = [f"{case.id}  {f'gate {case.gate}' if case.gate else case.stage}: {case.detail}" for case in going]
    idle = {None: "Paused.", 0: f"No open issue is labelled {ours.names['pilot']}."}.get(done.pilots, "Nothing is due.")
    data = {"advanced": len(done.advanced), "errors": done.failures, "cases": [report.view(store, c) for c in going]}
    status = exit_status(failed=done.failures, needs_person=any(case.gate for case in going))
    return Answer(data, "\n".join([*lines, *done.failures]) or idle, status)


def _tick(ours: Side, progress: Terminal, eager: bool) -> Tick:
    try:
        return Tick(ours, progress, eager=eager).run()
    finally:
        background.run_all(ours.store, progress)  # The message about an outage must go too.


def _forever(our_side: Callable[[], Side], progress: Terminal) -> None:
    ours = our_side()
    told = [""]
    with contextlib.suppress(UnavailableError):  # A forge that is down now may be back by the next tick.
        _require_labels(ours)
    registry.choose(ours.agent, "plan" if ours.role == "planner" else "fix")  # Better now than with a lock taken.
    with service.running(ours.store.home, service.folder(ours.store.home, ours.repo, ours.role)):
        progress.say(f"{time.strftime('%Y-%m-%d %H:%M')} the {ours.role} of {ours.repo.slug} is running")
        while not progress.stopped():
            wait = ours.settings.interval
            try:
                ours = our_side()
                failures = _tick(ours, progress, eager=False).failures
            except DamagedStoreError:
                raise
            except InterruptedWorkError:
                failures = []
            except (MendloopError, OSError) as error:
                failures = [str(error)]
                wait = max(wait, getattr(error, "retry_after", 0))
            if failures != told:
                for sentence in failures:
                    progress.say(sentence)
            told = failures
            progress.ended.wait(wait)


def _require_labels(ours: Side) -> None:
    if missing := ours.missing_labels():
        raise UsageError(f"{ours.repo.slug} has no label `{missing[0]}`; check --labels, or run `mendloop relay init`.")
