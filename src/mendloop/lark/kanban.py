"""A goal's kanban: setting it up, bringing its rows up to date, and retiring those that their source has dropped."""

import time
from collections.abc import Callable, Container, Iterable, Iterator
from contextlib import AbstractContextManager
from urllib.parse import parse_qs

import msgspec
from msgspec import Struct

from mendloop.kernel import clock, grants, locks
from mendloop.kernel.errors import MendloopError, UsageError
from mendloop.kernel.home import digest
from mendloop.kernel.records import Records
from mendloop.kernel.store import Store
from mendloop.lark import rows
from mendloop.lark.api import configured, connect
from mendloop.lark.local import database
from mendloop.lark.rows import Row
from mendloop.lark.schema import Setup
from mendloop.lark.table import Table, by_key, compare
from mendloop.lark.writer import Writer, token_in
from mendloop.report import outcomes
from mendloop.report.explore.publishers import CONFIGURED
from mendloop.report.metrics.impact import impact, monthly

KINDS = ("todos", "outcomes", "impact")
_WHOLE_EVERY_SECONDS = 86_400
_RETRY_SECONDS = 120

RowsFor = Callable[[Container[str]], Iterable[Row]]
"""A function that gives the rows, given the keys that the table shows."""


class Board(Struct, frozen=True):
    bot: str
    base: str
    table: str


class Synced(Struct, frozen=True, kw_only=True):
    executed: bool
    rows: int
    created: int
    updated: int
    retired: list[str]


class _Memory(Struct, frozen=True):
    """What this machine last wrote, so that a quiet goal costs no request."""

    digests: dict[str, str] = {}
    whole_at: float = 0
    retry_at: float = 0


BOARDS = Records("lark_kanban", Board)
_MEMORY = Records("kanban", _Memory)
_PREVIEWS = Records("preview", list[str])


def set_up(store: Store, goal: str, bot: str | None, base: str | None, table: str | None, execute: bool) -> Setup:
    """Set up a goal's kanban. A setting that is not given stays as it was."""
    known = BOARDS.get(store, goal)
    token = token_in(base, "base", "--base-token") if base else None
    if known:
        bot = bot or known.bot
        token = token or known.base
        table = table or (None if base else known.table)
    if not (bot and token):
        raise UsageError("The first set-up needs --bot and --base-token; give both.")
    table = table or parse_qs((base or "").strip().partition("?")[2]).get("table", [""])[0]
    table = token_in(table, "table", "--table-id") if table else None
    setup = Setup(Writer(store, goal, connect(store.home, bot)), token, table, execute)
    with _alone(store, token):
        setup.run()
    if execute:
        with store.transaction():
            BOARDS.put(store, goal, Board(bot, token, str(setup.table)), goal)
            CONFIGURED.put(store, goal, True, goal)
    return setup


def derived(
    store: Store, goal: str, kinds: Container[str], limit: int | None, shown: Container[str], months: int = 12
) -> Iterator[Row]:
    """Yield the rows of these `kinds` that the store implies. `limit` bounds only the todos."""
    if "todos" in kinds:
        yield from rows.of_todos(store, goal, limit, shown)
    if "outcomes" in kinds:
        yield from (rows.of_outcome(rows.source("outcomes", goal), card) for card in outcomes.outcomes(store, goal))
    if "impact" not in kinds:
        return
    for month in monthly(store, goal=goal, months=months):
        for metric in impact(store, goal=goal, since=month.since, until=month.until).rows:
            yield rows.of_metric(rows.source("impact", goal), month.month, metric)


def sync(store: Store, goal: str, rows_for: RowsFor, *, execute: bool = True, reconcile: str | None = None) -> Synced:
    """Upsert the rows. With `reconcile`, they are the whole of that namespace, and its other rows are deleted."""
    board, table = _open(store, goal)
    with _alone(store, board.base):
        records = table.read()
        there = by_key(records)
        wanted = list(rows_for(there))
        changes = compare(store, wanted, there)
        kept = {there[row.key].record_id for row in wanted if row.key in there}
        ours = (record for record in records if reconcile and record.key and record.cell("Source") == reconcile)
        orphans = {record.record_id: record.key for record in ours if record.record_id not in kept}
        local = database(store.home)
        preview = f"{board.table} {reconcile}"
        if not execute:
            _PREVIEWS.put(local, preview, list(orphans))
        elif orphans.keys() - set(_PREVIEWS.get(local, preview) or ()):
            raise UsageError("This would delete rows that no preview has shown; run it without --execute first.")
        else:
            table.write(changes)
            table.delete(list(orphans))
    counts = {"rows": len(wanted), "created": len(changes.new), "updated": len(changes.changed)}
    return Synced(executed=execute, retired=sorted(orphans.values()), **counts)


def keep_current(store: Store, goal: str) -> None:
    """Write what has changed since this machine last did, and once a day compare everything."""
    board = BOARDS.get(store, goal)
    if board is None or grants.missing(store, goal, goal, ["notify"]):
        return
    local = database(store.home)
    name = f"{goal} {board.base} {board.table}"
    now = time.time()
    memory = _MEMORY.get(local, name) or _Memory()
    limit = configured(store.home).todos
    if not clock.is_over(memory.retry_at, _RETRY_SECONDS):
        return
    whole = clock.is_over(memory.whole_at + _WHOLE_EVERY_SECONDS, _WHOLE_EVERY_SECONDS)
    try:
        _, table = _open(store, goal)
        with _alone(store, board.base):
            there = by_key(table.read()) if whole else None
            shown = memory.digests if there is None else there
            wanted = list(derived(store, goal, KINDS, limit, shown, 12 if whole else 2))
            digests = {row.key: digest(msgspec.json.encode(row.cells))[:12] for row in wanted}
            if news := [row for row in wanted if whole or memory.digests.get(row.key) != digests[row.key]]:
                # Should this fail half-way, the next time must trust nothing that it remembers.
                _MEMORY.put(local, name, _Memory())
                held = by_key(table.read([row.key for row in news])) if there is None else there
                table.write(compare(store, news, held))
            _MEMORY.put(local, name, _Memory(digests, now if whole else memory.whole_at))
    except locks.BusyError:
        return
    except MendloopError:
        _MEMORY.put(local, name, _Memory(retry_at=time.time() + _RETRY_SECONDS))
        raise


def _open(store: Store, goal: str) -> tuple[Board, Table]:
    if not (board := BOARDS.get(store, goal)):
        raise UsageError(f"The goal {goal} has no kanban; run `mendloop lark-kanban setup` first.")
    return board, Table(Writer(store, goal, connect(store.home, board.bot)), board.base, board.table)


def _alone(store: Store, base: str) -> AbstractContextManager[None]:
    """Lock a Base for one writer. Two would both find a row missing, and both add it."""
    return locks.alone(store, f"the Lark Base {digest(base)[:8]}")
