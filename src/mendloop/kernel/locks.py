"""Locks that are freed when their holder dies, even by `kill -9`, so that nobody waits for a lease."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

import filelock

from mendloop.kernel.errors import MendloopError, StoreError
from mendloop.kernel.home import Home, digest, file_name
from mendloop.kernel.store import Store


class BusyError(MendloopError):
    def __init__(self, name: str) -> None:
        super().__init__(f"Another mendloop process is working on {name}; `mendloop status` shows how far.")


@contextmanager
def hold(home: Home, name: str, wait: bool = True) -> Iterator[None]:
    """Hold a lock against the other processes of this machine."""
    lock = filelock.FileLock(home.folder("locks") / file_name(name))
    try:
        lock.acquire(blocking=wait)
    except filelock.Timeout:
        raise BusyError(name) from None
    try:
        yield
    finally:
        lock.release()


@contextmanager
def alone(store: Store, subject: str) -> Iterator[None]:
    """Hold a lock against every process that shares the store. Raise `BusyError` rather than wait."""
    with hold(store.home, subject.lower(), wait=False):
        if store.url and not store.value(f"SELECT pg_try_advisory_lock(1, {_number(subject)})"):
            raise BusyError(subject)
        try:
            yield
        finally:
            with suppress(StoreError):  # A lost connection has released the lock already.
                if store.url:
                    store.value(f"SELECT pg_advisory_unlock(1, {_number(subject)})")


def evict(store: Store, subject: str) -> None:
    """On PostgreSQL, take the lock of `alone` away from a holder that is frozen."""
    ours = "locktype = 'advisory' AND database = (SELECT oid FROM pg_database WHERE datname = current_database())"
    held = f"{ours} AND classid = 1 AND objid = {_number(subject)}"
    store.rows(f"SELECT pg_terminate_backend(pid) FROM pg_locks WHERE {held}")


def _number(subject: str) -> int:
    return int(digest(subject.lower())[:8], 16) >> 1
