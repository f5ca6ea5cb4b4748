"""Memory as a case uses it. Whatever the provider does, the case goes on."""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Literal, get_args

from msgspec import Struct

from mendloop.git.repo import Repo
from mendloop.kernel import events, secrets
from mendloop.kernel.errors import MendloopError, StoreError, UsageError
from mendloop.kernel.records import Records
from mendloop.kernel.settings import Settings
from mendloop.kernel.store import Store
from mendloop.memory import providers
from mendloop.memory.base import BlockedError, Hit, Scope, within
from mendloop.memory.cards import Learned, Lesson, of_repository
from mendloop.memory.events import MemoryInfluenced, MemoryRecalled
from mendloop.memory.settings import MemorySettings, load

Moment = Literal["diagnosis", "reproduction", "closeout"]
Decision = Literal["reproduction", "change_scope", "patch", "validation"]

_LONGEST_QUERY = 4000
_SPENT = Records("memory_seconds", float)


class Recall(Struct, frozen=True):
    status: str = "completed"
    """`completed`, `unavailable`, or why nothing was read, such as `repository_identity_mismatch`."""
    detail: str = ""
    hits: list[Hit] = []
    retrieved: int = 0
    confirmed: int = 0
    stale: int = 0
    """How many were retrieved, but not confirmed by the checkout."""


def open_memory(
    store: Store,
    settings: Settings,
    goal: str,
    subject: str,
    repo: Repo,
    identity: str | None,
    provider_json: str | None = None,
) -> "Memory | None":
    """Open memory, or return None if it is off. Only a wrong `provider_json` raises; wrong settings show in answers."""
    try:
        chosen = load(settings, provider_json)
        problem = ""
    except UsageError as error:
        if provider_json:
            raise
        chosen = MemorySettings(enabled=True)
        problem = str(error)
    return Memory(Scope(store, chosen, goal, subject, repo, identity, problem)) if chosen.enabled else None


def open_for_clone(
    store: Store, slug: str, goal: str, subject: str, clone: Repo, provider_json: str | None
) -> "Memory | None":
    """Open memory for a command that is run in a clone, whose `origin` says which repository it is."""
    identity = clone.attempt("config", "remote.origin.url").stdout.decode(errors="replace").strip() or None
    memory = open_memory(store, Settings.load(store.home, slug), goal, subject, clone, identity, provider_json)
    return memory and Memory(memory.scope, shares_time=False)


class Memory:
    def __init__(self, scope: Scope, shares_time: bool = True) -> None:
        self.scope = scope
        self.shares_time = shares_time
        """All calls for a case share one time-out. A command that a person repeats has a whole one each time."""

    def recall(self, moment: Moment, query: str, revision: str) -> Recall:
        """Return the hits that are true at `revision`. The query's first line should be its title. Never raises."""
        query = secrets.redact(query)[:_LONGEST_QUERY].encode(errors="replace").decode().strip()
        try:
            recall = self._search(query, revision) if query else Recall()
        except BlockedError as error:
            recall = Recall(error.reason, str(error))
        except Exception as error:
            recall = Recall("unavailable", _sentence(error))
        with suppress(StoreError):
            record(self.scope.store, self.scope.goal, self.scope.subject, moment, revision, recall)
        return recall

    def influenced(self, hit_id: str, decision: str) -> bool:
        return influenced(self.scope.store, self.scope.goal, self.scope.subject, hit_id, decision)

    def learn(
        self,
        lesson: Lesson | None,
        *,
        stage: str,
        commit: str,
        revision: str,
        paths: Iterable[str],
        url: str | None,
        validated: bool = True,
    ) -> Learned:
        """Keep what a finished case taught. Never raises.

        `commit` is the merge or squash commit (the base, for a case with no PR), `revision` the default branch's tip,
        and `paths` what the fix changed.
        """
        from mendloop.memory import learning

        try:
            card = learning.compose(self.scope, lesson, stage, commit, revision, list(paths), url, validated)
            with self._time() as deadline:
                return learning.keep(self.scope, card, deadline)
        except BlockedError as error:
            return Learned("blocked", error.reason, str(error))
        except Exception as error:
            return Learned("blocked", "unavailable", _sentence(error))

    def _search(self, query: str, revision: str) -> Recall:
        from mendloop.memory.confirm import confirm

        scope = self.scope
        commit = scope.admit(revision)
        provider = providers.choose(scope)
        cards = [card for card in of_repository(scope.store, scope.repository) if card.guides]

        def look() -> Recall:
            claims = provider.search(query, commit, cards, deadline)
            hits, stale = confirm(scope.repo, commit, claims, cards, query, scope.settings.max_results)
            return Recall(hits=hits, retrieved=len(hits) + stale, confirmed=len(hits), stale=stale)

        with self._time() as deadline:
            return within(deadline, look)

    @contextmanager
    def _time(self) -> Iterator[float]:
        """Yield the deadline for a call, less the time that the case has spent on memory, and add this call's."""
        store = self.scope.store
        subject = self.scope.subject
        if not self.shares_time:
            yield time.monotonic() + self.scope.settings.timeout_seconds
            return
        spent = _SPENT.get(store, subject) or 0.0
        started = time.monotonic()
        try:
            yield started + self.scope.settings.timeout_seconds - spent
        finally:
            _SPENT.put(store, subject, spent + time.monotonic() - started, self.scope.goal)


def reset_time(store: Store, subject: str) -> None:
    """Give a case that starts anew all of its time for memory again."""
    _SPENT.delete(store, subject)


def record(store: Store, goal: str, subject: str, moment: str, revision: str, recall: Recall) -> None:
    """Record a recall as an event. A step that is taken again, and finds the same, counts once."""
    ids = [hit.id for hit in recall.hits]
    key = f"memory_recalled:{subject}:{moment}:{revision}:{recall.status}:{recall.stale}:{','.join(ids)}"
    event = MemoryRecalled(moment, recall.status, recall.retrieved, recall.confirmed, recall.stale, ids)
    events.add(store, goal, subject, event, key)


def influenced(store: Store, goal: str, subject: str, hit_id: str, decision: str) -> bool:
    """Record that a hit changed a decision, if it was confirmed for this subject. Return whether it was."""
    recalls = (event for event in events.about(store, subject) if event.kind == "memory_recalled")
    if decision not in get_args(Decision) or not any(hit_id in event.data["hits"] for event in recalls):
        return False
    key = f"memory_influenced:{subject}:{hit_id}:{decision}"
    events.add(store, goal, subject, MemoryInfluenced(hit_id, decision), key)
    return True


def _sentence(error: Exception) -> str:
    known = isinstance(error, MendloopError)
    return str(error) if known else f"Memory failed ({type(error).__name__}); the case goes on without it."
