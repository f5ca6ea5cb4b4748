"""The notification queue's sink for a Lark group."""

import functools
import json
import time

from msgspec import Struct

from mendloop.kernel import door
from mendloop.kernel.effect import Effect, Receipt
from mendloop.kernel.errors import PersonNeededError, RefusedError
from mendloop.kernel.home import digest
from mendloop.kernel.store import Store
from mendloop.lark.chat import Group, Posted, group_of
from mendloop.notify.base import Destination, Message
from mendloop.notify.outbox import KEPT_SECONDS

_RECHECK_SECONDS = 300
_CHINESE = {
    "reviewer": ("请评审：{name}", "可以帮忙评审「{title}」吗？{summary}"),
    "gate": ("{name} 需要你来决定", "{question}\n\n{command}"),
}


class _Sent(Struct):
    message_id: str


class _Found(Struct):
    items: list[Posted]


class ChatSink:
    kind = "lark_chat"

    def __init__(self, store: Store) -> None:
        self._store = store
        # The queue offers a held message again every few seconds, and Lark need not be asked each time.
        self._faults: dict[tuple[object, ...], tuple[float, str]] = {}

    def effect(self, destination: Destination, message: Message, key: str) -> Effect:
        group = group_of(self._store.home, destination)
        member = _member(destination, message)
        setup = (group, member, destination.bot_display_name)
        until, fault = self._faults.get(setup, (0, ""))
        if time.monotonic() >= until and (fault := _fault(group, destination, member, message.reviewer)):
            self._faults[setup] = time.monotonic() + _RECHECK_SECONDS, fault
        if fault:
            raise PersonNeededError(fault)
        sending = _Sending(group, member, message, digest(key)[:32], door.attempted(self._store, key))
        return Effect(scope="notify", key=key, write=sending.write, find=sending.find, idempotent=True)


@functools.lru_cache(maxsize=1)
def sink(store: Store) -> ChatSink:
    return ChatSink(store)


class _Sending(Struct):
    """One message being sent. Lark forgets a `uuid` after an hour, so the text has a reference to find it by."""

    group: Group
    member: str | None
    message: Message
    uuid: str
    tried: bool
    id: str | None = None

    @property
    def reference(self) -> str:
        return f"ref {self.uuid[:10]}"

    def write(self) -> None:
        self.tried = True
        body = {"receive_id": self.group.id, "msg_type": "post", "content": self._content(), "uuid": self.uuid}
        self.id = self.group.api.call("POST", "/im/v1/messages", _Sent, body, receive_id_type="chat_id").message_id

    def find(self) -> Receipt | None:
        api = self.group.api
        if self.id:
            candidates = iter(api.call("GET", f"/im/v1/messages/{self.id}", _Found).items)
        else:
            candidates = self.group.history(time.time() - KEPT_SECONDS - 3600) if self.tried else iter(())
        ours = (posted for posted in candidates if posted.sender.id == api.bot.app_id)
        return next((Receipt(posted.message_id) for posted in ours if self.reference in posted.body.content), None)

    def _content(self) -> str:
        """Build the message as rich text. Nothing in its `text` elements is markup, so no title can mention anyone."""
        message = self.message
        chinese = self.group.api.bot.chinese
        title = message.title
        text = message.text
        if chinese and message.parts:
            title, text = (form.format_map(message.parts) for form in _CHINESE[message.audience])
        lines = [[{"tag": "text", "text": line}] for line in text.splitlines() or [title]]
        if self.member:
            lines[0][:0] = [{"tag": "at", "user_id": self.member}, {"tag": "text", "text": " "}]
        if message.url:
            lines.append([{"tag": "a", "text": message.url, "href": message.url}])
        lines.append([{"tag": "text", "text": self.reference}])
        return json.dumps({"zh_cn" if chinese else "en_us": {"title": title, "content": lines}})


def _member(destination: Destination, message: Message) -> str | None:
    if not message.reviewer:
        return None
    member = destination.member(message.reviewer)
    if not (member and member.member_id.strip()):
        raise PersonNeededError(f"{message.reviewer} has no `member_id` in the sinks file; add their open_id.")
    return member.member_id.strip()


def _fault(group: Group, destination: Destination, member: str | None, login: str | None) -> str:
    """Say what a person must correct before the message can go, or return "" if nothing."""
    try:
        if (named := destination.bot_display_name) and named.strip() != group.api.identity.app_name:
            return f"The bot {group.api.name} has another name in Lark than `bot_display_name`; correct either."
        if member and not group.has(member):
            return f"{login} is not in the Lark group; add them, or correct their `member_id` for this bot."
    except RefusedError as refusal:
        return str(refusal)
    return ""
