"""Learning cards: what one finished case taught, and the files that must be unchanged for it to hold."""

from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from mendloop.kernel import events
from mendloop.kernel.errors import UsageError
from mendloop.kernel.records import Records
from mendloop.kernel.store import Store


class Lesson(Struct, frozen=True, kw_only=True):
    """What someone who meets a similar fault should know. A sentence or two a field; no logs and no names."""

    # No bounds here: a wordy lesson must not spoil the result that it comes with. Learning checks them.
    symptom: Annotated[str, Meta(description="What a user sees, in the words that a report would use.")]
    reproduction: Annotated[str, Meta(description="The smallest way to make it happen.")]
    root_cause: Annotated[str, Meta(description="Why it happened.")]
    invariant: Annotated[str, Meta(description="The rule that the code broke.")]
    repair: Annotated[str, Meta(description="The pattern of the repair.")]
    validation: Annotated[str, Meta(description="The test that shows it.")]
    applies: Annotated[str, Meta(description="Where this lesson applies.")]
    does_not_apply: Annotated[str, Meta(description="Where it does not.")]
    files: Annotated[list[str], Meta(description="The repository's files that it rests on.")] = []
    caveats: Annotated[list[str], Meta(description="What to check before relying on it again.")] = []

    def statements(self) -> list[tuple[str, str]]:
        named = [(name, getattr(self, name)) for name in self.__struct_fields__ if name not in ("files", "caveats")]
        return [*named, *(("caveat", caveat) for caveat in self.caveats)]


class Card(Struct, frozen=True, kw_only=True):
    id: str
    repository: str
    subject: str
    lesson: Lesson | None
    """What the case taught. Without a lesson, the card is only an audit record and is never recalled."""
    stage: str
    commit: str
    revision: str
    """The commit that was shown to contain `commit`."""
    digests: dict[str, str]
    """The SHA-256 of each cited file at `commit`."""
    url: str | None = None
    status: Literal["active", "superseded", "refuted"] = "active"

    @property
    def guides(self) -> bool:
        return self.lesson is not None and self.status == "active"

    def text(self) -> str:
        statements = self.lesson.statements() if self.lesson else []
        lines = [f"{name.replace('_', ' ').capitalize()}: {' '.join(text.split())}" for name, text in statements]
        source = f"From: {self.url or 'a case'}, {self.stage} at {self.commit[:12]}"
        return "\n".join([*lines, f"Files: {', '.join(self.digests)}", source])


class Learned(Struct, frozen=True):
    status: Literal["written", "unchanged", "blocked"]
    reason: str = ""
    """The rule that blocked it, such as `conflict`; or `copy_pending` if the server does not have it yet."""
    detail: str = ""
    card: str | None = None


CARDS = Records("memory_card", Card)


def of_repository(store: Store, repository: str) -> list[Card]:
    return [card for card in CARDS.all(store).values() if card.repository == repository]


def refute(store: Store, card_id: str) -> Card:
    """Quarantine a card that turned out to be wrong. It is kept, and never recalled again."""
    with store.transaction():
        card = CARDS.get(store, card_id.strip())
        if card is None:
            raise UsageError(f"There is no card `{card_id}`; `mendloop memory cards` shows those that exist.")
        card = msgspec.structs.replace(card, status="refuted")
        if CARDS.put(store, card.id, card):
            events.record(store, "", card.subject, "memory_refuted", card=card.id)
        return card
