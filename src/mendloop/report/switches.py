"""What a goal has switched on. A switch permits nothing: grants do that."""

from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from mendloop.kernel import goals
from mendloop.kernel.errors import UsageError
from mendloop.kernel.records import Records
from mendloop.kernel.store import Store


class Switches(Struct, frozen=True):
    explore_graph: bool = False
    explore_harness: bool = False
    stage_capacity: Annotated[int, Meta(ge=10, le=20)] = 14
    """The most nodes in one stage of the graph."""


_SWITCHES = Records("switches", Switches)


def get(store: Store, goal: str) -> Switches:
    return _SWITCHES.get(store, goals.name(goal)) or Switches()


def change(store: Store, goal: str, **fields: bool | int) -> Switches:
    """Set these, and leave the others as they are."""
    with store.transaction():
        goal = goals.ensure(store, goal).id
        try:
            changed = msgspec.convert(msgspec.structs.asdict(get(store, goal)) | fields, Switches)
        except msgspec.ValidationError as error:
            raise UsageError(f"A goal cannot take that: {error}. Correct it and try again.") from None
        _SWITCHES.put(store, goal, changed, goal)
        return changed
