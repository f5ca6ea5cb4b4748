"""The append-only log of what happened. It holds names, counts and digests, never bodies or logs."""

import time
from typing import Any

import msgspec

from mendloop.kernel.store import Store


class Event(msgspec.Struct, frozen=True):
    id: int
    goal: str
    subject: str
    kind: str
    at: float
    data: dict[str, Any]

    @property
    def is_bookkeeping(self) -> bool:
        """Whether other events already tell a person what it says."""
        return self.kind == "spent" or self.kind.startswith("todo_")


def record(store: Store, goal: str, subject: str, kind: str, /, key: str | None = None, **data: Any) -> bool:
    """Append an event, and return whether it was added. One with a `key` is appended only once."""
    sql = "INSERT INTO events (key, goal, subject, kind, at, data) VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING"
    return store.execute(sql, key, goal, subject, kind, time.time(), msgspec.json.encode(data).decode()) == 1


def add(store: Store, goal: str, subject: str, details: msgspec.Struct, key: str | None = None) -> bool:
    """Like `record`, for a typed event that is read back. The Struct's tag is its kind."""
    return record(store, goal, subject, kind_of(type(details)), key, **msgspec.structs.asdict(details))


def kind_of(shape: type[msgspec.Struct]) -> str:
    return str(shape.__struct_config__.tag)


def happened(store: Store, key: str) -> bool:
    return bool(store.rows("SELECT 1 FROM events WHERE key = ?", key))


def about(store: Store, subject: str) -> list[Event]:
    return _select(store, "subject = ?", subject)


def _select(store: Store, where: str, *parameters: Any) -> list[Event]:
    rows = store.rows(f"SELECT id, goal, subject, kind, at, data FROM events WHERE {where} ORDER BY id", *parameters)
    return [Event(*row[:-1], msgspec.json.decode(row[-1])) for row in rows]  # type: ignore[call-arg]
