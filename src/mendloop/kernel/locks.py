"""Locks between the processes of one machine. The system frees them when their holder dies, even by `kill -9`."""

from collections.abc import Iterator
from contextlib import contextmanager

import filelock

from mendloop.kernel.errors import MendloopError
from mendloop.kernel.home import Home, file_name


class BusyError(MendloopError):
    pass


@contextmanager
def hold(home: Home, name: str, wait: bool = True) -> Iterator[None]:
    lock = filelock.FileLock(home.folder("locks") / file_name(name))
    try:
        lock.acquire(blocking=wait)
    except filelock.Timeout:
        raise BusyError(f"Another mendloop process is working on {name}; `mendloop status` shows how far.") from None
    try:
        yield
    finally:
        lock.release()
