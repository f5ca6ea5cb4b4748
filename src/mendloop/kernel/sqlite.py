"""The store on one machine: SQLite in WAL mode."""

import sqlite3
import time
import weakref
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from mendloop.kernel.errors import DamagedStoreError, StoreError
from mendloop.kernel.home import Home

_PATIENCE = 60  # seconds to wait for another writer
_CHECKPOINT_PATIENCE = 0.2  # seconds to wait for others before the log is left to them
_LARGEST_IDLE_LOG = 2**20


class SqliteConnection:
    def __init__(self, home: Home) -> None:
        self.types = {"serial": "INTEGER PRIMARY KEY", "bytes": "BLOB", "TEXT": "TEXT", "INTEGER": "INTEGER"}
        self._path = home.database
        # SQLite takes a file cut to nothing for a new database. The marker tells the two apart.
        marker = home.root / "mendloop.db.made"
        made = marker.exists()
        if made and not (self._path.exists() and self._path.stat().st_size):
            raise DamagedStoreError(
                f"The database {self._path} is gone or empty; restore a backup, or delete {marker} too."
            )
        try:
            home.root.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._db = sqlite3.connect(self._path, timeout=_PATIENCE, isolation_level=None, check_same_thread=False)
            # Also at exit, whichever thread opened it: a connection that is left open leaves the state in the log.
            self._close = weakref.finalize(self, _close, self._db)
            self._db.execute(f"PRAGMA journal_size_limit = {_LARGEST_IDLE_LOG}")
            if not made:
                self._use_wal()
                marker.touch()
        except (OSError, sqlite3.Error) as error:
            raise self._failure(error) from error

    def _use_wal(self) -> None:
        # This one statement does not wait for a lock by itself.
        deadline = time.monotonic() + _PATIENCE
        while True:
            try:
                self._db.execute("PRAGMA journal_mode = WAL")
                return
            except sqlite3.OperationalError as error:
                if error.sqlite_errorname != "SQLITE_BUSY" or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)

    def query(self, sql: str, parameters: Sequence[Any] = ()) -> tuple[list[tuple[Any, ...]], int]:
        try:
            cursor = self._db.execute(sql, parameters)
            return cursor.fetchall(), cursor.rowcount
        except sqlite3.Error as error:
            raise self._failure(error) from error

    def stream(self, sql: str) -> Iterator[tuple[Any, ...]]:
        try:
            yield from iter(self._db.execute(sql).fetchone, None)
        except sqlite3.Error as error:
            raise self._failure(error) from error

    def load(self, table: str, columns: Sequence[str], rows: Iterable[tuple[Any, ...]]) -> None:
        sql = f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))})"
        for row in rows:
            self.query(sql, row)

    def damage(self) -> list[str]:
        return [finding for (finding,) in self.stream("PRAGMA integrity_check(5)") if finding != "ok"]

    def begin(self) -> None:
        self.query("BEGIN IMMEDIATE")

    def begin_snapshot(self) -> None:
        self.query("BEGIN")

    def rollback(self) -> None:
        self._db.rollback()

    def checkpoint(self) -> None:
        _checkpoint(self._db)

    def close(self) -> None:
        self._close()

    def _failure(self, error: Exception) -> StoreError:
        failed = f"The database {self._path} failed ({error})"
        if getattr(error, "sqlite_errorname", "").startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
            return DamagedStoreError(f"{failed}; restore it from a backup.")
        return StoreError(f"{failed}; check its disk and permissions, then try again.")


def _close(db: sqlite3.Connection) -> None:
    # SQLite empties the log only as the last connection closes, which is never a command's while `run` is up.
    if db.total_changes:
        _checkpoint(db)
    db.close()


def _checkpoint(db: sqlite3.Connection) -> None:
    """Move the write-ahead log into the database. Nothing is lost if this fails: the log keeps what was committed."""
    with suppress(sqlite3.Error):
        db.execute(f"PRAGMA busy_timeout = {_CHECKPOINT_PATIENCE * 1000:.0f}")
        try:
            db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        finally:
            db.execute(f"PRAGMA busy_timeout = {_PATIENCE * 1000}")
