"""The rows of the kanban's table. Lark has no upsert, so they are read, compared, and written in batches."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypeVar

import msgspec
from msgspec import Struct

from mendloop.kernel.store import Store
from mendloop.lark.rows import Cells, Row, plain
from mendloop.lark.schema import FIELDS, LINK
from mendloop.lark.writer import Writer, withheld

T = TypeVar("T")

BATCH = 500
_READ_BACK = 100
_MOST_CONDITIONS = 50


class Record(Struct, gc=False):
    record_id: str
    fields: Cells = {}

    @property
    def key(self) -> str:
        return self.cell("Key") or ""

    def cell(self, field: str) -> Any:
        return plain(field, self.fields.get(field))

    def shows(self, row: Row) -> bool:
        return all(self.cell(field) == value for field, value in row.cells.items())


class Changes(Struct, frozen=True):
    new: list[Row]
    changed: list[tuple[str, Row]]


class _Records(Struct):
    records: list[Record] | None = None


class Table:
    def __init__(self, writer: Writer, base: str, table: str) -> None:
        self._writer = writer
        self._api = writer.api
        self._path = f"/bitable/v1/apps/{base}/tables/{table}/records"

    def read(self, keys: Sequence[str] | None = None) -> list[Record]:
        """Read at least the records with these keys; by default, all."""
        search = {}
        if keys and len(keys) <= _MOST_CONDITIONS:
            conditions = [{"field_name": "Key", "operator": "is", "value": [key]} for key in keys]
            search["filter"] = {"conjunction": "or", "conditions": conditions}
        return list(self._api.each(f"{self._path}/search", Record, search, page_size=BATCH))

    def write(self, changes: Changes) -> None:
        for rows in _batches(changes.new, BATCH):
            self._create(rows)
        for pairs in _batches(changes.changed, BATCH):
            self._update(dict(pairs))

    def delete(self, ids: Sequence[str]) -> None:
        for some in _batches(ids, BATCH):
            self._delete(some)

    def _create(self, rows: Sequence[Row]) -> None:
        made: dict[str, Row] = {}

        def write(token: str) -> None:
            body = {"records": [{"fields": {f: v for f, v in _sent(row).items() if v is not None}} for row in rows]}
            answer = self._api.call("POST", f"{self._path}/batch_create", _Records, body, client_token=token)
            made.update(zip((record.record_id for record in answer.records or ()), rows, strict=False))

        what = " ".join([self._path, "create", *(row.key for row in rows)])
        self._writer.batch(what, write, lambda: len(made) == len(rows) and self._shows(made), _texts(rows))

    def _update(self, rows: dict[str, Row]) -> None:
        body = {"records": [{"record_id": record, "fields": _sent(row)} for record, row in rows.items()]}
        what = f"{self._path} update {msgspec.json.encode(body).decode()}"
        self._writer.batch(what, lambda _: self._post("update", body), lambda: self._shows(rows), _texts(rows.values()))

    def _delete(self, ids: Sequence[str]) -> None:
        what = " ".join([self._path, "delete", *ids])
        self._writer.batch(what, lambda _: self._post("delete", {"records": ids}), lambda: not self._get(ids), ())

    def _post(self, verb: str, body: object) -> None:
        self._api.request("POST", f"{self._path}/batch_{verb}", body)

    def _shows(self, rows: dict[str, Row]) -> bool:
        there = self._get(list(rows))
        return all(record in there and there[record].shows(row) for record, row in rows.items())

    def _get(self, ids: Sequence[str]) -> dict[str, Record]:
        path = f"{self._path}/batch_get"
        answers = (self._api.call("POST", path, _Records, {"record_ids": some}) for some in _batches(ids, _READ_BACK))
        return {record.record_id: record for answer in answers for record in answer.records or ()}


def by_key(records: Sequence[Record]) -> dict[str, Record]:
    """Index records by key. Where a person has copied a row, the first one counts."""
    return {record.key: record for record in reversed(records)}


def compare(store: Store, rows: Iterable[Row], there: dict[str, Record]) -> Changes:
    def differing(some: Iterable[Row]) -> list[Row]:
        return [row for row in some if row.key not in there or not there[row.key].shows(row)]

    rows = differing({row.key: row for row in rows}.values())
    if stand_ins := withheld(store, _texts(rows)):
        rows = differing(Row(row.key, {f: _replaced(f, v, stand_ins) for f, v in row.cells.items()}) for row in rows)
    new = [row for row in rows if row.key not in there]
    return Changes(new, [(there[row.key].record_id, row) for row in rows if row.key in there])


def _replaced(field: str, value: Any, stand_ins: dict[str, str]) -> Any:
    if field in ("Key", "Source") or not isinstance(value, str) or value not in stand_ins:
        return value
    return plain(field, stand_ins[value])


def _texts(rows: Iterable[Row]) -> Iterator[str]:
    for value in (value for row in rows for value in row.cells.values()):
        if isinstance(value, list):
            yield from value
        elif isinstance(value, str):
            yield value


def _sent(row: Row) -> Cells:
    return {f: {"text": v, "link": v} if v and FIELDS[f] == LINK else v for f, v in row.cells.items()}


def _batches(items: Sequence[T], size: int) -> Iterator[Sequence[T]]:
    return (items[start : start + size] for start in range(0, len(items), size))
