"""The todos that stand for a case, kept in step with it in the transaction that saves it."""

import os
from typing import Literal

from msgspec import Struct

from mendloop.cases import naming
from mendloop.cases.model import Case
from mendloop.kernel import todos
from mendloop.kernel.store import Store


class _Item(Struct, frozen=True):
    text: str
    kind: str
    role: Literal["agent", "user"] = "agent"


def sync(store: Store, case: Case) -> None:
    wanted = _wanted(case)
    for purpose in case.todos.keys() - wanted.keys():
        todos.finish(store, case.todos.pop(purpose), _ending(case))
    for purpose, item in wanted.items():
        if purpose not in case.todos:
            case.todos[purpose] = key = f"{case.id}:{case.version}:{purpose}:{os.urandom(4).hex()}"
            todos.add(store, case.goal, item.text, key=key, kind=item.kind, role=item.role, subject=case.id)
    if case.finished:
        todos.finish(store, naming.starting_todo(case.id), _ending(case))


def clear(store: Store, case: Case) -> None:
    """End the case's todos, because it passes to another goal or driver, or is merged into another case."""
    while case.todos:
        todos.finish(store, case.todos.popitem()[1], "superseded")


def _ending(case: Case) -> Literal["done", "superseded", "cancelled"]:
    if case.stage == "cancelled":
        return "cancelled"
    return "superseded" if case.gate or case.paused else "done"


def _wanted(case: Case) -> dict[str, _Item]:
    if case.finished:
        return {}
    wanted = {"monitor": _Item(f"Follow {case.pull.url}", "monitor")} if case.pull else {}
    if case.gate:
        return wanted | {case.gate: _Item(f"Answer gate {case.gate} of {case.id}", "gate", "user")}
    if case.paused or case.driver == "caller":  # A caller plans its own work.
        return wanted
    if not case.pull:
        return {"fix": _Item(f"Fix {case.id}: {case.title}", "fix")}
    if case.task is None:
        return wanted
    if not case.task.causes:
        return wanted | {case.task.kind: _Item(f"Bring {case.id} up to date and prove it again", "repair")}
    for cause in case.task.causes:
        wanted[cause.fingerprint] = _Item(f"Address {cause.label} on {case.id}", "repair")
    return wanted
