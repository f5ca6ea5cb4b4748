"""A group that a bot is in, and the messages there."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import msgspec
from msgspec import Struct, field

from mendloop.kernel.errors import UsageError
from mendloop.kernel.home import Home
from mendloop.lark.api import Api, connect
from mendloop.notify.base import Destination


class Sender(Struct):
    id: str = ""
    sender_type: str = ""


class Mention(Struct):
    key: str
    """The placeholder that stands for the mention in the text."""
    id: str


class Body(Struct):
    content: str = ""


class Posted(Struct, kw_only=True):
    message_id: str
    create_time: int
    """When it was posted, in milliseconds."""
    sender: Sender = field(default_factory=Sender)
    body: Body = field(default_factory=Body)
    mentions: list[Mention] | None = None
    parent_id: str | None = None
    root_id: str | None = None
    thread_id: str | None = None
    deleted: bool = False

    def addresses(self, member: str) -> bool:
        return not self.deleted and any(mention.id == member for mention in self.mentions or ())

    def text(self, names: Mapping[str, str]) -> str:
        """Return the message's text. A mention reads as in `names`, since people choose their own display names."""
        try:
            content = msgspec.json.decode(self.body.content, type=_Content)
        except msgspec.DecodeError:
            return ""
        lines = ["".join(map(_piece, line)) for line in content.content]
        shown = {mention.key: names.get(mention.id, "@someone") for mention in self.mentions or ()}
        whole = "\n".join(filter(None, [content.title, content.text, *lines]))
        return re.sub(r"@_user_\d+", lambda found: shown.get(found[0], found[0]), whole).strip()


class _Content(Struct):
    text: str = ""
    title: str | None = None
    content: list[list[dict[str, Any]]] = []


class _Member(Struct):
    member_id: str


class Group(Struct, frozen=True):
    api: Api
    id: str

    def history(self, since: float) -> Iterator[Posted]:
        """Yield the messages since a time, newest first. Of a thread, only the first message is included."""
        return self._listed("chat", self.id, start_time=int(since), sort_type="ByCreateTimeDesc")

    def thread(self, thread_id: str) -> Iterator[Posted]:
        return self._listed("thread", thread_id)

    def has(self, member: str) -> bool:
        members = self.api.each(f"/im/v1/chats/{self.id}/members", _Member, member_id_type="open_id", page_size=100)
        return any(found.member_id == member for found in members)

    def _listed(self, kind: str, container: str, **query: Any) -> Iterator[Posted]:
        query |= {"container_id_type": kind, "container_id": container, "page_size": 50}
        return self.api.each("/im/v1/messages", Posted, **query)


def group_of(home: Home, sink: Destination) -> Group:
    if not (bot := (sink.sender_profile or sink.bot_profile or "").strip()):
        raise UsageError("A lark_chat sink must name this project's own bot; give it a `sender_profile`.")
    if not re.fullmatch(r"oc_\w+", chat := sink.destination_id.strip(), re.ASCII):
        raise UsageError("The `destination_id` of a lark_chat sink is a group's id, which starts with oc_; correct it.")
    return Group(connect(home, bot), chat)


def _piece(element: dict[str, Any]) -> str:
    if element.get("tag") == "at":
        return str(element.get("user_id", ""))
    return " ".join(dict.fromkeys(str(element[name]) for name in ("text", "href") if element.get(name)))
