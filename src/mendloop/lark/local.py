"""This machine's own database, for what the shared one must not hold: chats, senders and their words."""

import functools

from mendloop.kernel.home import Home
from mendloop.kernel.store import Store


@functools.lru_cache(maxsize=1)
def database(home: Home) -> Store:
    return Store(Home(home.folder("lark")))
