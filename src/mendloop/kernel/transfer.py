"""The store as a whole: copying it, backing it up and checking it. Each reads one moment's state."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import msgspec

from mendloop.kernel import faults
from mendloop.kernel.errors import StoreError, UsageError
from mendloop.kernel.home import Home, digest
from mendloop.kernel.store import Connection, Row, Store

Counts = dict[str, int]
"""The number of rows in each table."""


class _Tally(msgspec.Struct):
    """A count and a checksum of rows, which do not depend on their order."""

    rows: int = 0
    checksum: int = 0

    def note(self, row: Row) -> Row:
        self.rows += 1
        self.checksum += hash(row)
        return row


def copy(source: Store, target: Store) -> Counts:
    """Copy every table into an empty store and read it back, all or nothing."""
    tables = _tables()
    counts = {}
    with _snapshot(source) as reader, target.transaction():
        if any(target.rows(f"SELECT 1 FROM {table} LIMIT 1") for table in tables):
            raise UsageError("That database already holds mendloop's data; give an empty one.")
        for table, columns in tables.items():
            sent = _Tally()
            arrived = _Tally()
            target.connection().load(table, columns, map(sent.note, _read(reader, table, columns)))
            for row in _read(target.connection(), table, columns):
                arrived.note(row)
            if sent != arrived:
                raise StoreError(f"The copy of {table} differs, so nothing was kept; run `mendloop db check`.")
            counts[table] = sent.rows
            faults.point("transfer.after_table")
    return counts


def backup(source: Store, file: Path) -> Counts:
    """Write a SQLite store that only its owner can read. The file appears whole or not at all."""
    if os.path.lexists(file) or not file.parent.is_dir():
        raise UsageError(f"Cannot create {file}; give a new file's name in a folder that exists.")
    with tempfile.TemporaryDirectory(prefix=f".{file.name}.", dir=file.parent) as folder:
        with closing(Store(Home(Path(folder)))) as target:
            counts = copy(source, target)
            # Closing would do this too, but would keep quiet about a full disk.
            target.rows("PRAGMA wal_checkpoint(TRUNCATE)")
        target.home.database.chmod(0o600)
        target.home.database.replace(file)
    return counts


def check(store: Store) -> Counts:
    """Read everything, and raise `StoreError` at the first damage."""
    tables = _tables()
    with _snapshot(store) as reader:
        if findings := reader.damage():
            raise _damaged(" ".join(findings[0].split()))
        return {table: _check_rows(table, columns, _read(reader, table, columns)) for table, columns in tables.items()}


def _check_rows(table: str, columns: list[str], rows: Iterable[Row]) -> int:
    count = 0
    for count, row in enumerate(rows, 1):
        named = dict(zip(columns, row, strict=True))
        if table == "blobs" and digest(named["content"]) != named["digest"]:
            raise _damaged(f"what was saved for {named['subject']} does not match its digest")
        try:
            msgspec.json.decode(named.get("data") or "null")
        except msgspec.DecodeError:
            raise _damaged(f"row {count} of {table} cannot be read") from None
    return count


def _damaged(finding: str) -> StoreError:
    return StoreError(f"The database is damaged ({finding}); restore it from a backup.")


@contextmanager
def _snapshot(store: Store) -> Iterator[Connection]:
    if not store.url and not store.home.database.exists():
        raise StoreError(f"There is no database at {store.home.database}; check MENDLOOP_HOME.")
    connection = store.connection()
    try:
        connection.begin_snapshot()
        yield connection
    finally:
        connection.rollback()


def _read(connection: Connection, table: str, columns: list[str]) -> Iterator[Row]:
    return connection.stream(f"SELECT {', '.join(columns)} FROM {table}")


def _tables() -> dict[str, list[str]]:
    """Return the tables that the migrations make, in order, with their columns. The database may hold others too."""
    sql = "SELECT name FROM sqlite_master WHERE type = 'table' AND name <> 'migrations' ORDER BY rowid"
    with tempfile.TemporaryDirectory() as folder, closing(Store(Home(Path(folder)))) as blank:
        return {
            table: [column for (column,) in blank.rows("SELECT name FROM pragma_table_info(?)", table)]
            for (table,) in blank.rows(sql)
        }
