"""Migration 005: convert cases to their present form, and move the records kept beside a case or goal into it."""

from typing import Any

from msgspec import DecodeError, Struct, convert, json
from msgspec.structs import replace

from mendloop.cases import caller
from mendloop.cases import store as cases
from mendloop.cases.model import Attempt
from mendloop.cases.reported import Reported, ReportedPull
from mendloop.forges.model import RepoRef
from mendloop.kernel import goals
from mendloop.kernel.records import Records
from mendloop.kernel.store import Store

_ISSUES = Records("supplied_issue", dict[str, object])
_PULLS = Records("supplied_pull", dict[str, object])
_SWITCHES = Records("switches", dict[str, object])


class _Row(Struct, frozen=True):
    subject: str
    goal: str
    repo: RepoRef
    title: str = ""
    issue: str | None = None
    todos: tuple[str, ...] = ()
    created_at: float = 0
    updated_at: float = 0


def upgrade(store: Store) -> None:
    for (key,) in store.rows("SELECT key FROM cases"):
        _regroup(store, key)
    _move_reports(store)
    for goal, switches in _SWITCHES.all(store).items():
        goals.update(store, goal, **switches)
        _SWITCHES.delete(store, goal)


def _regroup(store: Store, key: str) -> None:
    try:
        fields = json.decode(store.value("SELECT data FROM cases WHERE key = ?", key), type=dict[str, Any])
    except DecodeError:
        return  # A damaged case must not stop the migration of the others.
    fields["attempt"] = {name: fields.pop(name) for name in Attempt.__struct_fields__ if name in fields}
    # Each list gets every old approval. The three kinds look so different that none can be taken for another.
    fields |= dict.fromkeys(("waived", "approved", "gate_replies"), fields.pop("approvals", []))
    store.execute("UPDATE cases SET data = ? WHERE key = ?", json.encode(fields).decode(), key)


def _move_reports(store: Store) -> None:
    """Move old reports onto cases. An issue could have a row in each goal: later ones win, but merged is final."""
    for row, fields in _take(store, _ISSUES):
        known = cases.reported(store, row.subject)
        given = convert(fields, Reported)
        said = replace(given.over(known), selected_at=min(known.selected_at or row.created_at, row.created_at))
        caller.save(store, caller.Subject(row.subject, row.goal, row.repo), said, row.title)
    latest: dict[str, tuple[_Row, ReportedPull]] = {}
    for row, fields in _take(store, _PULLS):
        keys = {purpose: f"{row.goal} {row.subject} {purpose}" for purpose in row.todos}
        pull = convert(fields | {"todos": keys, "head_at": row.updated_at}, ReportedPull)
        earlier_row, earlier = latest.get(row.subject, (row, pull))
        kept = earlier if earlier.facts.state == "merged" else pull
        latest[row.subject] = replace(row, issue=row.issue or earlier_row.issue), kept
    for row, pull in latest.values():
        subject = caller.Subject(row.issue or row.subject, row.goal, row.repo)
        known = cases.reported(store, subject.id)
        caller.save(store, subject, replace(known, pulls=(*known.pulls, pull)))


def _take(store: Store, records: Records[dict[str, object]]) -> list[tuple[_Row, dict[str, object]]]:
    """Remove these records from the store, and return them, oldest first."""
    found = records.all(store)
    for key in found:
        records.delete(store, key)
    rows = [(convert(fields, _Row), fields) for fields in found.values()]
    return sorted(rows, key=lambda pair: pair[0].updated_at)
