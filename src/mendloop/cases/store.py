"""Loading and saving cases. A save succeeds only over the version that was loaded.

What callers have reported is in a column of its own, so it can neither change a case's progress nor disturb a step.
"""

import time
from collections.abc import Callable
from typing import Any

import msgspec

from mendloop.cases.model import Case
from mendloop.cases.reported import Reported
from mendloop.forges.model import RepoRef
from mendloop.kernel.errors import DamagedRecordError, StaleError, UsageError
from mendloop.kernel.store import Store

_decoder = msgspec.json.Decoder(Case)
# Copies of fields, for the queries and views that must not decode every case.
_COLUMNS = [
    "id",
    "goal",
    "repo",
    "pull",
    "title",
    "driver",
    "stage",
    "awaits",
    "detail",
    "paused",
    "wake_at",
    "created_at",
    "updated_at",
    "version",
    "data",
]


def find(store: Store, case_id: str) -> Case | None:
    return next(iter(select(store, "key = ?", case_id.lower())), None)


def load(store: Store, case_id: str) -> Case:
    if case := find(store, case_id):
        return case
    raise UsageError(f"There is no case `{case_id}`; `mendloop status` lists them.")


def for_pull(store: Store, repo: RepoRef, number: int) -> Case | None:
    """Find the case under which mendloop itself follows this pull request."""
    found = select(store, "repo = ? AND pull = ? AND driver <> 'caller'", repo.slug.lower(), number)
    return next((case for case in found if case.repo and case.repo.server == repo.server), None)


def select(
    store: Store, where: str, *parameters: Any, on_damage: Callable[[DamagedRecordError], None] | None = None
) -> list[Case]:
    """Load the cases that match `where`. A damaged one raises, unless `on_damage` is given to take the error."""
    found = []
    for case_id, data in store.rows(f"SELECT id, data FROM cases WHERE {where}", *parameters):
        try:
            found.append(_decoder.decode(data))
        except msgspec.DecodeError as error:
            damage = DamagedRecordError(f"The case {case_id} is damaged ({error}); restore it from a backup.")
            if on_damage is None:
                raise damage from None
            on_damage(damage)
    return found


def save(store: Store, case: Case) -> None:
    """Insert a new case (version 0) or replace the loaded version. Raises `StaleError` if someone was quicker."""
    now = time.time()
    saved = msgspec.structs.replace(case, version=case.version + 1, created_at=case.created_at or now, updated_at=now)
    values = _columns(saved)
    if case.version == 0:
        sql = f"INSERT INTO cases (key, {', '.join(_COLUMNS)}) VALUES (?{', ?' * len(values)}) ON CONFLICT DO NOTHING"
        changed = store.execute(sql, case.id.lower(), *values)
    else:
        sql = f"UPDATE cases SET {' = ?, '.join(_COLUMNS)} = ? WHERE key = ? AND version = ?"
        changed = store.execute(sql, *values, case.id.lower(), case.version)
    if not changed:
        raise _stale(case)
    case.version = saved.version
    case.created_at = saved.created_at
    case.updated_at = now


def delete(store: Store, case: Case) -> None:
    store.execute("DELETE FROM cases WHERE key = ?", case.id.lower())


def reported(store: Store, case_id: str) -> Reported:
    data = store.value("SELECT reported FROM cases WHERE key = ?", case_id.lower())
    return msgspec.json.decode(data, type=Reported) if data else Reported()


def all_reported(store: Store, goal: str | None) -> list[tuple[Case, Reported]]:
    """List the cases on which a caller has reported, with the reports, for one goal or for all."""
    where, parameters = ("AND goal = ?", (goal,)) if goal else ("", ())
    rows = store.rows(f"SELECT data, reported FROM cases WHERE reported IS NOT NULL {where}", *parameters)
    decode = msgspec.json.Decoder(Reported).decode
    return [(_decoder.decode(data), decode(said)) for data, said in rows]


def save_reported(store: Store, case_id: str, said: Reported) -> None:
    store.execute("UPDATE cases SET reported = ? WHERE key = ?", msgspec.json.encode(said).decode(), case_id.lower())


def forget_drafts(store: Store, ended_before: float) -> None:
    """Drop the unpublished commits and texts of cases that ended long ago."""
    ended = "SELECT id FROM cases WHERE awaits = 'nothing' AND updated_at < ?"
    store.execute(f"DELETE FROM blobs WHERE subject IN ({ended})", ended_before)


def check_current(store: Store, case: Case) -> None:
    if store.value("SELECT version FROM cases WHERE key = ?", case.id.lower()) != case.version:
        raise _stale(case)


def wake(store: Store, case: Case) -> None:
    """Make the case's next step due at once. A step that is under way starts over, since it may have read too early."""
    if case.awaits not in ("nothing", "caller"):
        case.awaits = "step"
        case.wake_at = None
        save(store, case)


def _stale(case: Case) -> StaleError:
    return StaleError(f"{case.id} was changed by someone else meanwhile; run the command again.")


def _columns(case: Case) -> list[Any]:
    derived = {
        "repo": case.repo.slug.lower() if case.repo else "",
        "pull": case.pull.number if case.pull else None,
        "paused": int(case.paused),
        "data": msgspec.json.encode(case).decode(),
    }
    return [derived[name] if name in derived else getattr(case, name) for name in _COLUMNS]
