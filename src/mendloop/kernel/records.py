"""Small typed documents by key, for state that needs no table of its own."""

import time
from typing import Generic, TypeVar

import msgspec

from mendloop.kernel.store import Store

T = TypeVar("T")


class Records(Generic[T]):
    """One kind of document. Declare it once, as `ASKS = Records("reviewer_ask", Ask)`."""

    def __init__(self, kind: str, shape: type[T]) -> None:
        self.kind = kind
        self.shape = shape

    def get(self, store: Store, key: str) -> T | None:
        data = store.value("SELECT data FROM records WHERE kind = ? AND key = ?", self.kind, key)
        return None if data is None else msgspec.json.decode(data, type=self.shape)

    def put(self, store: Store, key: str, value: T, goal: str = "") -> bool:
        """Store a document, and return whether that changed anything."""
        sql = """INSERT INTO records VALUES (?, ?, ?, ?, ?) ON CONFLICT (kind, key)
                 DO UPDATE SET goal = excluded.goal, updated_at = excluded.updated_at, data = excluded.data
                 WHERE records.data <> excluded.data"""
        return store.execute(sql, self.kind, key, goal, time.time(), msgspec.json.encode(value).decode()) == 1

    def all(self, store: Store, goal: str | None = None) -> dict[str, T]:
        where, parameters = ("", ()) if goal is None else ("AND goal = ?", (goal,))
        rows = store.rows(f"SELECT key, data FROM records WHERE kind = ? {where} ORDER BY key", self.kind, *parameters)
        decoder = msgspec.json.Decoder(self.shape)
        return {key: decoder.decode(data) for key, data in rows}

    def delete(self, store: Store, key: str) -> bool:
        return store.execute("DELETE FROM records WHERE kind = ? AND key = ?", self.kind, key) == 1
