"""The interface of a memory provider, and the scope of a query. No answer is believed until it is confirmed."""

import threading
import time
from collections.abc import Callable
from typing import Literal, Protocol, TypeVar

from msgspec import Struct

from mendloop.git.repo import Repo
from mendloop.kernel.errors import MendloopError, UnavailableError
from mendloop.kernel.home import digest
from mendloop.kernel.store import Store
from mendloop.memory.cards import Card
from mendloop.memory.settings import MemorySettings, canonical

T = TypeVar("T")

Kind = Literal["file", "test", "commit", "card"]


class Claim(Struct, frozen=True):
    kind: Kind
    ref: str
    """A file's path, a commit's hash or a card's id."""
    text: str = ""
    """The provider's copy of the file, or of a chunk of it."""


class Provider(Protocol):
    def search(self, query: str, revision: str, cards: list[Card], deadline: float) -> list[Claim]:
        """Return claims, best first. `cards` are those that may guide a fix; `deadline` is by `time.monotonic`."""


class Hit(Struct, frozen=True):
    id: str
    kind: Kind
    path: str
    """The file; for a card or a commit, the first that it names."""
    text: str


class BlockedError(MendloopError):
    """A rule forbids it, so nothing was read or written."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason


class Scope(Struct, frozen=True):
    """Who is using memory, and for which repository."""

    store: Store
    settings: MemorySettings
    goal: str
    subject: str
    repo: Repo
    identity: str | None
    problem: str = ""
    """What is wrong with the settings."""

    @property
    def repository(self) -> str:
        return canonical(self.identity) if self.identity else f"local/{digest(str(self.repo.path.resolve()))[:12]}"

    def admit(self, revision: str) -> str:
        """Return the commit that `revision` names. Raise unless the settings are for this repository and commit."""
        wanted = self.settings.repository_identity
        if self.problem:
            raise BlockedError("misconfigured", self.problem)
        if wanted and not self.identity:
            raise BlockedError("repository_identity_unavailable", "The clone has no `origin` remote; add it.")
        if wanted and canonical(wanted) != self.repository:
            raise BlockedError(
                "repository_identity_mismatch", "This memory is another repository's; check `repository_identity`."
            )
        commit = self.repo.resolve(revision)
        if commit is None:
            raise BlockedError("revision_unavailable", "The revision is not in the repository; fetch it first.")
        if not commit.startswith(self.settings.repository_revision):
            raise BlockedError(
                "provider_revision_mismatch", "This memory is pinned to another commit; update `repository_revision`."
            )
        return commit


def within(deadline: float, work: Callable[[], T]) -> T:
    """Run `work`, and give up at the deadline. A socket's time-out would not do: it starts again with every byte."""
    from concurrent.futures import Future  # imports logging, which is slow

    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    if time.monotonic() < deadline:
        threading.Thread(target=run, daemon=True).start()
    try:
        return future.result(max(deadline - time.monotonic(), 0))
    except TimeoutError:
        raise UnavailableError("The memory provider ran out of time; check it, or raise its time-out.") from None
