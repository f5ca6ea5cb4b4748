"""Questions that only a person can answer. A subject has at most one open gate."""

import os
import time
from typing import Literal

import msgspec

from mendloop.kernel import blobs, events
from mendloop.kernel.errors import UsageError
from mendloop.kernel.store import Store

Status = Literal["open", "approved", "answered", "void"]


class Gate(msgspec.Struct, kw_only=True):
    id: str
    goal: str
    subject: str
    kind: str
    question: str
    scopes: tuple[str, ...] = ()
    """What approving it grants. Only the operator can approve such a gate."""
    about: str = ""
    """Names the one commit and text that an approval covers."""
    approvable: bool = True
    """False where a plain yes means nothing, and words are needed."""
    status: Status = "open"
    opened_at: float = 0
    closed_at: float | None = None
    closed_by: str | None = None
    answer: str | None = None
    """The digest of the answer's text."""

    @property
    def command(self) -> str:
        """What the operator runs to decide it."""
        return f"mendloop approve {self.id}" if self.approvable else f"mendloop answer {self.id} TEXT"


class GateClosed(msgspec.Struct, tag="gate_closed"):
    gate: str = ""
    about: str = ""
    """The gate's kind."""
    status: str = ""
    by: str | None = None


def ask(
    store: Store,
    goal: str,
    subject: str,
    kind: str,
    question: str,
    *,
    scopes: tuple[str, ...] = (),
    about: str = "",
    approvable: bool = True,
) -> Gate:
    """Open a gate, voiding any other on the subject. Asking the same again returns the one that is open."""
    with store.transaction():
        if old := open_for(store, subject):
            if (old.kind, old.question, old.scopes, old.about) == (kind, question, scopes, about):
                return old
            close(store, old.id, "void")
        gate = Gate(
            id=f"g-{os.urandom(4).hex()}",
            goal=goal,
            subject=subject,
            kind=kind,
            question=question,
            scopes=scopes,
            about=about,
            approvable=approvable,
            opened_at=time.time(),
        )
        data = msgspec.json.encode(gate).decode()
        store.execute("INSERT INTO gates VALUES (?, ?, ?, 'open', ?, ?)", gate.id, goal, subject, gate.opened_at, data)
        events.record(store, goal, subject, "gate_opened", gate=gate.id, about=kind)
        return gate


def close(store: Store, gate_id: str, status: Status, by: str | None = None, answer: str | None = None) -> Gate:
    with store.transaction():
        gate = get(store, gate_id)
        if gate.status != "open":
            raise UsageError(f"Gate {gate_id} is already {gate.status}; `mendloop status` lists the open ones.")
        gate.status = status
        gate.closed_at = time.time()
        gate.closed_by = by
        gate.answer = None if answer is None else blobs.put(store, gate.subject, answer)
        data = msgspec.json.encode(gate).decode()
        store.execute("UPDATE gates SET status = ?, data = ? WHERE id = ?", status, data, gate_id)
        events.add(store, gate.goal, gate.subject, GateClosed(gate_id, gate.kind, status, by))
        return gate


def get(store: Store, gate_id: str) -> Gate:
    if found := _select(store, "id = ?", gate_id):
        return found[0]
    raise UsageError(f"There is no gate `{gate_id}`; `mendloop status` lists the open ones.")


def open_for(store: Store, subject: str) -> Gate | None:
    return next((gate for gate in _select(store, "subject = ?", subject) if gate.status == "open"), None)


def waiting(store: Store, limit: int = 1_000_000) -> list[Gate]:
    """List the open gates, oldest first."""
    return _select(store, "status = 'open' ORDER BY opened_at LIMIT ?", limit)


def _select(store: Store, where: str, parameter: str | int) -> list[Gate]:
    rows = store.rows(f"SELECT data FROM gates WHERE {where}", parameter)
    return [msgspec.json.decode(data, type=Gate) for (data,) in rows]
