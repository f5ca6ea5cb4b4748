"""The one database. SQL is written once, with `?` for parameters, and runs on SQLite and on PostgreSQL."""

import importlib
import os
import re
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Protocol

from mendloop.kernel import faults
from mendloop.kernel.errors import StoreError, UsageError
from mendloop.kernel.home import Home

Row = tuple[Any, ...]

_MIGRATIONS = os.path.join(os.path.dirname(__file__), "migrations")
# What SQL cannot do for a migration. These run in its transaction, once the whole schema is up to date.
_DATA_UPGRADES = {"005_reported.sql": "mendloop.cases.upgrade"}


class Connection(Protocol):
    """What differs between the databases. Every failure of the database surfaces as a `StoreError`."""

    types: dict[str, str]
    """This database's spelling of `{serial}`, `{bytes}`, `TEXT` and `INTEGER` in a migration."""

    def query(self, sql: str, parameters: Sequence[Any] = ()) -> tuple[list[Row], int]:
        """Run a statement, and return its rows and how many it changed."""

    def stream(self, sql: str) -> Iterator[Row]:
        """Yield the rows of a query, without holding them all in memory."""

    def load(self, table: str, columns: Sequence[str], rows: Iterable[Row]) -> None:
        """Fill an empty table inside a transaction, so that serial numbers continue after these rows."""

    def damage(self) -> list[str]:
        """Return what the database's own integrity check finds."""

    def begin(self) -> None:
        """Start a transaction that excludes every other writer."""

    def begin_snapshot(self) -> None:
        """Start a transaction that reads one moment's state and blocks nobody."""

    def rollback(self) -> None: ...

    def checkpoint(self) -> None:
        """Move what is committed from the write-ahead log into the database's own file."""

    def close(self) -> None: ...


class _PerThread(threading.local):
    connection: Connection | None = None
    in_transaction = False
    failure: StoreError | None = None


class Store:
    """The database. It is safe to share between threads, since each gets a connection of its own."""

    def __init__(self, home: Home, url: str | None = None) -> None:
        self.home = home
        self.url = url
        self._thread = _PerThread()

    @classmethod
    def open(cls) -> "Store":
        return cls(Home.locate(), os.environ.get("MENDLOOP_DATABASE_URL", "").strip() or None)

    def rows(self, sql: str, *parameters: Any) -> list[Row]:
        return self._query(sql, parameters)[0]

    def value(self, sql: str, *parameters: Any) -> Any:
        """Return the first column of the first row, or None."""
        rows = self.rows(sql, *parameters)
        return rows[0][0] if rows else None

    def execute(self, sql: str, *parameters: Any) -> int:
        """Run a write, and return how many rows it changed."""
        return self._query(sql, parameters)[1]

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Open a transaction: all or nothing, one writer at a time. An inner transaction joins the outer one.

        Once a statement has failed, the transaction can only roll back, even if the caller catches the error.
        """
        connection = self.connection()
        if self._thread.in_transaction:
            yield
            return
        connection.begin()
        self._thread.in_transaction = True
        try:
            yield
            faults.point("store.before_commit")
            self.execute("COMMIT")
        except BaseException:
            connection.rollback()
            raise
        finally:
            self._thread.in_transaction = False
            self._thread.failure = None

    def close(self) -> None:
        if self._thread.connection:
            self._thread.connection.close()
            self._thread.connection = None

    def connection(self) -> Connection:
        """Return this thread's own connection, migrating the database on first use."""
        if self._thread.connection is None:
            self._thread.connection = self._connect()
            try:
                self._migrate(self._thread.connection)
            except BaseException:
                self.close()
                raise
        return self._thread.connection

    def _query(self, sql: str, parameters: Sequence[Any]) -> tuple[list[Row], int]:
        if self._thread.failure:
            raise self._thread.failure
        try:
            return self.connection().query(sql, parameters)
        except UnicodeEncodeError:
            raise UsageError("A name or text is not valid Unicode; give it as UTF-8.") from None
        except StoreError as error:
            # The database may have rolled back by itself, and later statements would then stand alone.
            if self._thread.in_transaction:
                self._thread.failure = error
            raise

    def _connect(self) -> Connection:
        if self.url:
            try:
                from mendloop.kernel.postgres import PostgresConnection
            except ImportError:
                raise StoreError("PostgreSQL needs an extra; install mendloop again with `[postgres]`.") from None
            return PostgresConnection(self.url)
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
            applied = self._applied()
            for name in sorted(known - applied):
                with open(os.path.join(_MIGRATIONS, name), encoding="utf-8") as file:
                    script = re.sub(r"\b(TEXT|INTEGER)\b", r"{\1}", file.read()).format_map(connection.types)
                for statement in filter(str.strip, script.split(";\n")):
                    self.execute(statement)
                self.execute("INSERT INTO migrations VALUES (?)", name)
            for name, module in _DATA_UPGRADES.items():
                if applied and name in known - applied:
                    importlib.import_module(module).upgrade(self)

    def _applied(self) -> set[str]:
        return {name for (name,) in self.rows("SELECT name FROM migrations")}
