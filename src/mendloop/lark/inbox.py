"""Messages that mention a bot, kept once each on this machine until they are acknowledged."""

import time

from msgspec import Struct
from msgspec.structs import replace

from mendloop.kernel import faults
from mendloop.kernel.home import Home, digest
from mendloop.kernel.records import Records
from mendloop.lark.api import Api
from mendloop.lark.chat import Group, Posted
from mendloop.lark.local import database

_DAY = 86_400
# A reply in a thread is found only through the thread's first message, so each hour some days are read again.
_REREAD_EVERY = 3600
_REREAD = 3 * _DAY


class Waiting(Struct, frozen=True):
    name: str
    bot: str
    """The bot's member id, kept so that the message can be read while Lark is down."""
    posted: Posted


class _Cursor(Struct, frozen=True):
    chat: str
    first: float
    """The time before which no message is taken."""
    seen: float
    """The time of the newest message read from history. No event moves it, as an earlier one may have been missed."""
    reread_at: float = 0


_CURSORS = Records("cursor", _Cursor)
_WAITING = Records("waiting", Waiting)
_ACKNOWLEDGED = Records("acknowledged", bool)


def watch(home: Home, group: Group) -> None:
    """Have the bot's collector take this group's messages."""
    local = database(home)
    start = time.time() - _DAY
    if not _CURSORS.get(local, _name(group)):
        _CURSORS.put(local, _name(group), _Cursor(group.id, start, start), group.api.bot.app_id)


def watched(home: Home, api: Api) -> list[Group]:
    return [Group(api, cursor.chat) for cursor in _CURSORS.all(database(home), api.bot.app_id).values()]


def keep(home: Home, group: Group, posted: Posted) -> None:
    bot = group.api.identity.open_id
    if posted.sender.sender_type != "user" or not posted.addresses(bot):
        return
    local = database(home)
    name = f"m-{digest(posted.message_id)[:12]}"
    with local.transaction():
        if not (_ACKNOWLEDGED.get(local, name) or _WAITING.get(local, name)):
            _WAITING.put(local, name, Waiting(name, bot, posted), _name(group))
    faults.point("inbox.after_keep")


def catch_up(home: Home, group: Group, *, reread: bool = False) -> None:
    local = database(home)
    now = time.time()
    cursor = _CURSORS.get(local, _name(group))
    assert cursor, "only a watched group is read"
    reread = reread or now >= cursor.reread_at + _REREAD_EVERY
    seen = cursor.seen
    for posted in group.history(min(seen, now - _REREAD) if reread else seen - 60):
        seen = max(seen, posted.create_time / 1000)
        for each in (posted, *(group.thread(posted.thread_id) if posted.thread_id else ())):
            if each.create_time / 1000 >= cursor.first:
                keep(home, group, each)
    moved = replace(cursor, seen=seen, reread_at=now if reread else cursor.reread_at)
    _CURSORS.put(local, _name(group), moved, group.api.bot.app_id)


def waiting(home: Home, group: Group) -> list[Waiting]:
    """List a group's unacknowledged messages, oldest first."""
    return sorted(_WAITING.all(database(home), _name(group)).values(), key=lambda each: each.posted.create_time)


def acknowledge(home: Home, name: str) -> None:
    """Forget a message's text, and never take that message again."""
    local = database(home)
    faults.point("inbox.before_acknowledge")
    with local.transaction():
        _ACKNOWLEDGED.put(local, name, True)
        _WAITING.delete(local, name)


def _name(group: Group) -> str:
    return f"{group.api.bot.app_id} {group.id}"
