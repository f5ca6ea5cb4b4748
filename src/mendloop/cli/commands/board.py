"""`board`, and `demo`, which can end on one."""

import sys
import tempfile
import threading
from pathlib import Path
from typing import NoReturn
from urllib.parse import urlencode

import click
import msgspec

from mendloop.cases.model import Case
from mendloop.cli import background, following
from mendloop.cli.output import Answer, Command, chosen_format
from mendloop.cli.terminal import Terminal, showing_progress
from mendloop.fix.demo import fixture
from mendloop.kernel.errors import MendloopError
from mendloop.kernel.home import Home
from mendloop.kernel.locks import BusyError
from mendloop.kernel.store import Store
from mendloop.report import case as report


@click.command(cls=Command)
@click.option("--port", type=click.IntRange(0, 65535), default=8642, show_default=True, help="0 picks a free one.")
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--allow-host", "names", multiple=True, metavar="NAME", help="A name that it answers to. Repeatable.")
def board(port: int, host: str, names: tuple[str, ...]) -> NoReturn:
    """Serve the web board: what needs you, moves and is done.

    It shows nothing without the token that it prints. Prometheus gets a lasting one that reads only /metrics.
    """
    if not host.strip():
        raise click.UsageError("--host is empty; give an address, such as 127.0.0.1.")
    _serve(Store.open(), host.strip(), port, names)


def _serve(store: Store, host: str, port: int, names: tuple[str, ...] = (), *, show: str | None = None) -> NoReturn:
    """With `show`, the link leads to that case, and a person at a terminal has it opened for them."""
    from mendloop.web.server import Server  # `demo` seldom needs it.

    progress = Terminal(lambda line: click.echo(line, err=True))

    def advance(case: Case) -> None:
        try:
            following.drive(store, case, progress)
            background.run_all(store, progress)
        except BusyError:
            pass  # Whoever has the case goes on with it.
        except (MendloopError, OSError) as error:
            progress.say(f"{case.id}: {error}")

    server = Server(store, advance, host=host, port=port, names=(host, *names))
    token = server.access.token
    as_json = chosen_format() == "json"
    link = f"{server.url}/case?{urlencode({'id': show, 'token': token})}" if show else f"{server.url}/?token={token}"

    metrics = store.home.metrics_token

    def announce() -> None:
        if as_json:
            facts = {"url": server.url, "token": token, "link": link, "metrics_token_file": str(metrics)}
            click.echo(msgspec.json.encode(facts))
            return
        click.echo(f"The board is at {link}\nWhoever has this link can approve. Ctrl-C stops the board.")
        if not show:
            click.echo(f"Prometheus can read {server.url}/metrics with the bearer token in {metrics}")
        if show and sys.stdout.isatty():
            threading.Thread(target=click.launch, args=[link], daemon=True).start()

    server.run(announce)
    progress.ended.set()
    server.finish()
    raise click.exceptions.Exit(0)


@click.command(cls=Command)
@click.option("--board", "with_board", is_flag=True, help="Then open the board on the demo's case, until Ctrl-C.")
def demo(with_board: bool) -> Answer:
    """See a false claim caught and a real fix proven. Needs no key."""
    with tempfile.TemporaryDirectory(prefix="mendloop-demo-", ignore_cleanup_errors=True) as scratch:
        store = Store(Home(Path(scratch, "state")))
        with showing_progress() as progress:
            progress.say(
                "The engine is real. The agent is a scripted stand-in, which claims success on both of its tries."
            )
            progress.say(f"The issue: {fixture.ISSUE.splitlines()[0]}\n")
            case = fixture.run(store, Path(scratch), progress)
        if with_board:
            _serve(store, "127.0.0.1", 0, show=case.id)
        shown = report.view(store, case)
        shown.next = "mendloop doctor"
        store.close()
    return Answer(shown, report.as_text(shown), 0 if case.stage == "delivered" else 1)
