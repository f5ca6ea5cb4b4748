"""The one database. SQL is written once, with `?` for parameters, and runs on SQLite and on PostgreSQL."""

import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Protocol

from mendloop.kernel import faults
from mendloop.kernel.errors import StoreError
from mendloop.kernel.home import Home

Row = tuple[Any, ...]

_MIGRATIONS = os.path.join(os.path.dirname(__file__), "migrations")


class Connection(Protocol):
    """What differs between the databases. Every failure of the database surfaces as a `StoreError`."""

    types: dict[str, str]
    """This database's spelling of `{serial}` and `{bytes}` in a migration."""

    def query(self, sql: str, parameters: Sequence[Any] = ()) -> tuple[list[Row], int]:
        """The rows of a statement, and how many it changed."""

    def begin(self) -> None:
        """Start a transaction that excludes every other writer."""

    def rollback(self) -> None: ...

    def close(self) -> None: ...


class _PerThread(threading.local):
    connection: Connection | None = None
    in_transaction = False


class Store:
    """Safe to share between threads: each gets a connection of its own."""

    def __init__(self, home: Home, url: str | None = None) -> None:
        self.home = home
        self.url = url
        self._thread = _PerThread()

    @classmethod
    def open(cls) -> "Store":
        return cls(Home.locate(), os.environ.get("MENDLOOP_DATABASE_URL") or None)

    def rows(self, sql: str, *parameters: Any) -> list[Row]:
        return self._connection().query(sql, parameters)[0]

    def value(self, sql: str, *parameters: Any) -> Any:
        """The first column of the first row, or None."""
        rows = self.rows(sql, *parameters)
        return rows[0][0] if rows else None

    def execute(self, sql: str, *parameters: Any) -> int:
        """Run a write, and return how many rows it changed."""
        return self._connection().query(sql, parameters)[1]

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """All or nothing, one writer at a time. An inner transaction joins the outer one."""
        connection = self._connection()
        if self._thread.in_transaction:
            yield
            return
        connection.begin()
        self._thread.in_transaction = True
        try:
            yield
            faults.point("store.before_commit")
            connection.query("COMMIT")
        except BaseException:
            connection.rollback()
            raise
        finally:
            self._thread.in_transaction = False

    def close(self) -> None:
        if self._thread.connection:
            self._thread.connection.close()
            self._thread.connection = None

    def _connection(self) -> Connection:
        if self._thread.connection is None:
            self._thread.connection = self._connect()
            try:
                self._migrate(self._thread.connection)
            except BaseException:
                self.close()
                raise
        return self._thread.connection

    def _connect(self) -> Connection:
        from mendloop.kernel.sqlite import SqliteConnection

        return SqliteConnection(self.home)

    def _migrate(self, connection: Connection) -> None:
        known = {name for name in os.listdir(_MIGRATIONS) if name.endswith(".sql")}
        try:
            if self._applied() == known:
                return
        except StoreError:
            pass  # A new database has no such table; a damaged one fails again below.
        with self.transaction():
            self.execute("CREATE TABLE IF NOT EXISTS migrations (name TEXT PRIMARY KEY)")
            if self._applied() - known:
                raise StoreError("The database was written by a newer mendloop; upgrade this installation.")
            for name in sorted(known - self._applied()):
                with open(os.path.join(_MIGRATIONS, name), encoding="utf-8") as file:
                    script = file.read().format_map(connection.types)
                for statement in filter(str.strip, script.split(";\n")):
                    self.execute(statement)
                self.execute("INSERT INTO migrations VALUES (?)", name)

    def _applied(self) -> set[str]:
        return {name for (name,) in self.rows("SELECT name FROM migrations")}
