"""The kanban's fields and views, and adding those that a Base lacks."""

import json
from collections.abc import Callable
from typing import Any

from msgspec import Struct

from mendloop.kernel.errors import RefusedError, UsageError
from mendloop.lark.writer import Writer

TEXT = 1
NUMBER = 2
CHOICE = 3
CHOICES = 4
DATE = 5
LINK = 15
TABLE_NAME = "mendloop"

_EVERY = {"Title": TEXT, "Work Item Type": CHOICE, "Key": TEXT, "Source": TEXT}
_OUTCOME = {"Repository": TEXT, "Issue": LINK, "Pull Request": LINK, "Route": CHOICE, "Stage": CHOICE}
_OUTCOME |= {"Validation": CHOICE, "Outcome": CHOICE, "Context Tags": CHOICES, "Next Action": TEXT, "Evidence": TEXT}
_TODO = {"Status": CHOICE, "Priority": NUMBER, "Owner": TEXT}
_METRIC = {"Period": TEXT, "Metric Group": CHOICE, "Unit": CHOICE}
_METRIC |= dict.fromkeys(("Baseline", "Current", "Delta", "Numerator", "Denominator"), NUMBER)
_METRIC |= {"Metric Source": TEXT, "Source URL": LINK, "Updated At": DATE, "Missing Reason": TEXT}
FIELDS = _EVERY | _OUTCOME | _TODO | _METRIC

# The kanban's first columns, in their order. Lark adds any other when a row needs it.
_STAGES = ("intake", "fixing", "proving", "publishing", "monitoring", "merged", "closed", "commented", "triaged")
_KANBAN = "Issue Fix Kanban"
_VIEWS = {
    "Issue Fix Outcomes": ("grid", "outcomes:", _OUTCOME),
    _KANBAN: ("kanban", "outcomes:", None),
    "Monthly Impact": ("grid", "impact:", _METRIC),
}


class _Table(Struct):
    table_id: str
    name: str


class _Field(Struct):
    field_id: str
    field_name: str
    type: int
    is_primary: bool = False


class _View(Struct):
    view_id: str
    view_name: str
    property: dict[str, Any] | None = None


class _OneView(Struct):
    view: _View


class Setup:
    """Adds what a Base lacks, and never removes or retypes. Without `execute` it only lists the changes."""

    def __init__(self, writer: Writer, base: str, table: str | None, execute: bool) -> None:
        self._writer = writer
        self._api = writer.api
        self._base = base
        self._execute = execute
        self._tables = f"/bitable/v1/apps/{base}/tables"
        self.table = table
        self.changes: list[str] = []
        self.notes: list[str] = []

    def run(self) -> None:
        if not self.table:
            body = {"table": {"name": TABLE_NAME, "fields": [_definition(name) for name in FIELDS]}}
            self._ensure(f"table {TABLE_NAME}", self._find_table, "POST", self._tables, body)
            self.table = self._find_table()
        if not self.table:
            self.changes += [f"view {name}" for name in _VIEWS]
            return
        there = self._fields()
        if wrong := [name for name in FIELDS if name in there and there[name].type != FIELDS[name]]:
            raise UsageError(f"The table's field `{wrong[0]}` has another type than mendloop needs; rename it in Lark.")
        for name in FIELDS:
            if name not in there:
                self._add_field(name)
        for name in _VIEWS:
            self._add_view(name)

    @property
    def _path(self) -> str:
        return f"{self._tables}/{self.table}"

    def _find_table(self) -> str | None:
        tables = self._api.each(self._tables, _Table, page_size=100)
        return next((table.table_id for table in tables if table.name == TABLE_NAME), None)

    def _fields(self) -> dict[str, _Field]:
        return {field.field_name: field for field in self._api.each(f"{self._path}/fields", _Field, page_size=100)}

    def _add_field(self, name: str) -> None:
        self._ensure(f"field {name}", lambda: name in self._fields(), "POST", f"{self._path}/fields", _definition(name))

    def _add_view(self, name: str) -> None:
        (kind, source, own) = _VIEWS[name]
        views = f"{self._path}/views"

        def find() -> str | None:
            return next((v.view_id for v in self._api.each(views, _View, page_size=100) if v.view_name == name), None)

        def is_filtered() -> object:
            shape = self._api.call("GET", f"{views}/{view}", _OneView).view.property or {}
            return (shape.get("filter_info") or {}).get("conditions")

        self._ensure(f"view {name}", find, "POST", views, {"view_name": name, "view_type": kind})
        view = find()
        fields = self._fields()
        if not view or not FIELDS.keys() <= fields.keys():
            return
        only = {"field_id": fields["Source"].field_id, "operator": "contains", "value": json.dumps([source])}
        shape: dict[str, Any] = {"filter_info": {"conjunction": "and", "conditions": [only]}}
        if own:
            others = (fields[other] for other in FIELDS if other not in own and other != "Title")
            shape["hidden_fields"] = [field.field_id for field in others if not field.is_primary]
        self._ensure(f"filter of {name}", is_filtered, "PATCH", f"{views}/{view}", {"property": shape})
        if name == _KANBAN:
            self._group(view, fields["Stage"].field_id)

    def _group(self, view: str, stage: str) -> None:
        """Group a view by stage, or leave a note. Only Lark's newer API can do it, and not every tenant has that."""
        path = f"/base/v3/bases/{self._base}/tables/{self.table}/views/{view}/group"

        def is_grouped() -> bool:
            said = self._api.request("GET", path).body
            return stage.encode() in said or b'"Stage"' in said

        try:
            self._ensure(f"grouping of {_KANBAN}", is_grouped, "PUT", path, {"group_config": [{"field": stage}]})
        except RefusedError:
            self.notes.append(f"Lark does not let the bot group a view; in `{_KANBAN}`, choose to group by Stage.")

    def _ensure(self, what: str, there: Callable[[], object], method: str, path: str, body: object) -> None:
        if there():
            return
        if self._execute:
            self._writer.make(f"{path} {what}", lambda: self._api.request(method, path, body), there)
        self.changes.append(what)


def _definition(name: str) -> dict[str, Any]:
    field: dict[str, Any] = {"field_name": name, "type": FIELDS[name]}
    if name == "Stage":
        field["property"] = {"options": [{"name": stage} for stage in _STAGES]}
    elif FIELDS[name] == NUMBER:
        field["property"] = {"formatter": "0" if name == "Priority" else "0.00"}
    return field
