"""A message, where it goes, what became of it, and the Protocol that each kind of sink implements."""

from typing import Literal, Protocol

from msgspec import Struct

from mendloop.kernel.effect import Effect
from mendloop.notify.settings import guard_url

Audience = Literal["gate", "reviewer"]
Status = Literal[
    "preview_ready",
    "queued",
    "queued_until_window",
    "already_queued",
    "sent_verified",
    "sent_unverified",
    "already_notified",
    "gate_required",
]


class Message(Struct, frozen=True):
    key: str
    """Names it for all time: each sink gets one message for a key."""
    title: str
    text: str
    url: str | None = None
    audience: Audience = "gate"
    reviewer: str | None = None
    """The forge login of the person whom it addresses."""
    parts: dict[str, str] = {}
    """What the title and text were made of, for a sink that words them in Chinese."""


class Delivery(Struct, frozen=True, kw_only=True):
    """What became of one message at one sink. It is safe to show."""

    key: str
    sink_kind: str
    receipt: str
    status: Status
    detail: str = ""
    due_at: float | None = None


class Member(Struct, frozen=True):
    member_id: str = ""
    display_name: str = ""


class Destination(Struct, frozen=True, kw_only=True):
    """One configured sink. It is private: read from the operator's files when needed, and never stored or shown."""

    sink_kind: Literal["apprise", "lark_chat"]
    sink_instance_key: str
    audiences: tuple[Audience, ...] = ("reviewer",)
    url: str = ""
    destination_id: str = ""
    reviewer_identities: dict[str, Member] = {}
    identity_scope: Literal["project_dedicated"] = "project_dedicated"
    reader_identity: Literal["user"] = "user"
    sender_profile: str | None = None
    sender_identity: Literal["bot"] = "bot"
    bot_profile: str | None = None
    bot_display_name: str | None = None

    def __post_init__(self) -> None:
        if self.sink_kind == "apprise":
            if not self.url:
                raise ValueError("an apprise sink needs a `url`")
            guard_url(self.url)
        elif not self.destination_id:
            raise ValueError("a lark_chat sink needs a `destination_id`")

    def __repr__(self) -> str:
        return f"Destination({self.sink_kind})"

    def member(self, login: str) -> Member | None:
        members = {handle.strip().lstrip("@").lower(): member for handle, member in self.reviewer_identities.items()}
        return members.get(login.lower())


class Sink(Protocol):
    kind: str
    """The `sink_kind` that it carries."""

    def effect(self, destination: Destination, message: Message, key: str) -> Effect:
        """Build the effect that sends a message, with this key and the scope `notify`. The outbox adds its content.

        Raise `RefusedError` where nothing was sent, and `PersonNeededError` where the sink's set-up is at fault.
        """
