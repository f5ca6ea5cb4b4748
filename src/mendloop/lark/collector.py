"""The process that holds a bot's event connection. It needs no agent, no forge and no shared database."""

import sys
import threading
import time
from collections.abc import Callable
from typing import Any

import msgspec
from msgspec import Struct

from mendloop.kernel import faults, locks
from mendloop.kernel.errors import MendloopError, UnavailableError, UsageError
from mendloop.kernel.home import Home
from mendloop.kernel.records import Records
from mendloop.lark import inbox
from mendloop.lark.api import Api
from mendloop.lark.chat import Body, Group, Mention, Posted, Sender
from mendloop.lark.local import database
from mendloop.process import service

_CATCH_UP_SECONDS = 3600
_RETRY_SECONDS = 60
# The SDK can give up reconnecting without saying so. Ending lets the service manager start afresh.
_LONGEST_SILENCE = 600

_CONNECTED = Records("connected", bool)


class _User(Struct):
    open_id: str = ""


class _Sender(Struct):
    sender_id: _User
    sender_type: str


class _Mention(Struct):
    key: str
    id: _User


class _Message(Struct):
    message_id: str
    chat_id: str
    create_time: int
    content: str = ""
    mentions: list[_Mention] | None = None
    parent_id: str | None = None
    root_id: str | None = None


class _Event(Struct):
    sender: _Sender
    message: _Message


def as_service(home: Home, bot: str, platform: str = sys.platform) -> service.Service:
    command = [sys.executable, "-P", "-m", "mendloop", "lark-inbox", "collector-run", "--bot", bot]
    return service.describe(home, f"lark-{bot}", command, platform)


def state(home: Home, api: Api) -> str:
    try:
        with locks.hold(home, _lock(api), wait=False):
            return "stopped"
    except locks.BusyError:
        return "connected" if _CONNECTED.get(database(home), api.bot.app_id) else "connecting"


def run(home: Home, api: Api, say: Callable[[str], None]) -> None:
    """Collect a bot's events. Only one collector may run, since Lark gives an event to just one of its connections."""
    if not inbox.watched(home, api):
        raise UsageError(
            f"The bot {api.name} has no group here yet; run `mendloop lark-inbox drain` for its goal first."
        )
    with locks.hold(home, _lock(api), wait=False):
        _CONNECTED.put(database(home), api.bot.app_id, False)
        say(f"Collecting for {api.identity.app_name}.")  # This caches the identity, so no event needs a request.
        client = _client(home, api)
        failures = list[Exception]()

        def listen() -> None:
            try:
                client.start()
            except Exception as error:
                failures.append(error)

        threading.Thread(target=listen, daemon=True).start()
        connection = None
        connected_at = time.time()
        due = 0.0
        while not failures and time.time() - connected_at < _LONGEST_SILENCE:
            if (present := client._conn) is not connection:  # The SDK has no public flag for "connected".
                connection = present
                due = 0
                _CONNECTED.put(database(home), api.bot.app_id, present is not None)
            if connection is not None:
                connected_at = time.time()
                if connected_at >= due:
                    due = connected_at + _catch_up(home, api, say)
            time.sleep(0.5)
    reason = failures[0] if failures else "it did not come back"
    raise UnavailableError(f"Lark's event connection failed ({reason}); check the app's event settings.")


def _client(home: Home, api: Api) -> Any:
    try:
        import lark_oapi as sdk
    except ImportError:
        raise UsageError("The collector needs an extra; run `pip install 'mendloop[lark]'`.") from None
    handler = sdk.EventDispatcherHandler.builder("", "")
    handler.register_p2_customized_event("im.message.receive_v1", lambda given: _receive(home, api, given.event))
    # Its log would show the connection's address, which is a credential.
    return sdk.ws.Client(api.bot.app_id, api.secret, sdk.LogLevel.CRITICAL, handler.build(), api.bot.address)


def _receive(home: Home, api: Api, given: object) -> None:
    """Store an event's message. The SDK confirms the event when this returns; if it raises, Lark sends it again."""
    event = msgspec.convert(given, _Event, strict=False)
    message = event.message
    if (group := Group(api, message.chat_id)) in inbox.watched(home, api):
        posted = Posted(
            message_id=message.message_id,
            create_time=message.create_time,
            sender=Sender(event.sender.sender_id.open_id, event.sender.sender_type),
            body=Body(message.content),
            mentions=[Mention(mention.key, mention.id.open_id) for mention in message.mentions or ()],
            parent_id=message.parent_id,
            root_id=message.root_id,
        )
        inbox.keep(home, group, posted)
    faults.point("collector.before_confirm")


def _catch_up(home: Home, api: Api, say: Callable[[str], None]) -> float:
    """Read each group's history for missed messages, and return how long to wait before the next time."""
    wait = _CATCH_UP_SECONDS
    for group in inbox.watched(home, api):
        try:
            inbox.catch_up(home, group, reread=True)
        except MendloopError as error:
            say(str(error))
            wait = _RETRY_SECONDS if isinstance(error, UnavailableError) else wait
    return wait


def _lock(api: Api) -> str:
    return f"the Lark events of {api.bot.app_id}"
