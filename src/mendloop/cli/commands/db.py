"""`mendloop db`: look after the store."""

from contextlib import closing
from pathlib import Path

import click

from mendloop.cli.output import Answer, Command
from mendloop.kernel import transfer
from mendloop.kernel.errors import UsageError
from mendloop.kernel.home import Home
from mendloop.kernel.store import Store

command = click.Group("db", help="Back up, check or move the database.")


@command.command(cls=Command)
@click.argument("url")
def copy(url: str) -> Answer:
    """Copy this machine's SQLite store into an empty PostgreSQL database. Stop `mendloop run` first."""
    if not url.strip():
        raise UsageError("The URL is empty; write it as postgresql://USER@HOST/NAME.")
    home = Home.locate()
    with closing(Store(home)) as source, closing(Store(home, url.strip())) as target:
        counts = transfer.copy(source, target)
    return _answer(counts, "were copied and verified. Set MENDLOOP_DATABASE_URL to that URL to use them")


@command.command(cls=Command)
@click.argument("file", type=Path)
def backup(file: Path) -> Answer:
    """Write a consistent backup in SQLite's format, while work goes on."""
    with closing(Store.open()) as store:
        return _answer(transfer.backup(store, file.expanduser()), "were backed up and verified")


@command.command(cls=Command)
def check() -> Answer:
    """Read the whole database, and fail if it is damaged."""
    with closing(Store.open()) as store:
        return _answer(transfer.check(store), "are sound")


def _answer(counts: transfer.Counts, outcome: str) -> Answer:
    return Answer({"rows": counts}, f"{sum(counts.values()):,} rows in {len(counts)} tables {outcome}.")
