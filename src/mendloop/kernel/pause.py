"""The switch that pauses everything: in the store for all machines, or as a STOP file for this one."""

from mendloop.kernel.records import Records
from mendloop.kernel.store import Store

_SWITCHES = Records("switch", bool)


def turn_on(store: Store) -> None:
    _SWITCHES.put(store, "paused", True)


def turn_off(store: Store) -> None:
    _SWITCHES.delete(store, "paused")
    store.home.stop_file.unlink(missing_ok=True)


def is_on(store: Store) -> bool:
    return store.home.stop_file.exists() or bool(_SWITCHES.get(store, "paused"))
