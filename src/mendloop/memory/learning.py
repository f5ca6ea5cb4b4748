"""The rules by which a finished case leaves a card."""

import re
from typing import TYPE_CHECKING

from msgspec.structs import replace

from mendloop.kernel import door, events, grants
from mendloop.kernel.effect import Content, Effect, Receipt
from mendloop.kernel.errors import MendloopError, UnavailableError
from mendloop.kernel.home import digest
from mendloop.memory import providers, terms
from mendloop.memory.base import BlockedError, Scope
from mendloop.memory.cards import CARDS, Card, Learned, Lesson, of_repository
from mendloop.memory.confirm import digests

if TYPE_CHECKING:
    from mendloop.memory.openviking import OpenViking

_FINISHED = {"merged": "merged", "commented": "commented", "triaged": "triaged"}
_FINISHED |= {"comment_published": "commented", "triage_complete": "triaged"}
_LONGEST_STATEMENT = 800
_LONGEST_LESSON = 6000
_MOST_FILES = 24


def compose(
    scope: Scope,
    lesson: Lesson | None,
    stage: str,
    commit: str,
    revision: str,
    paths: list[str],
    url: str | None,
    validated: bool,
) -> Card:
    """Make the card for a finished case. Raise `BlockedError` if a rule forbids one."""
    revision = scope.admit(revision)
    if not scope.settings.writeback_enabled:
        raise BlockedError("writeback_disabled", "This memory takes no cards; set `writeback_enabled`.")
    if stage not in _FINISHED or not validated:
        raise BlockedError("not_finished", "Only a validated case that was merged, commented or triaged leaves a card.")
    landed = scope.repo.resolve(commit)
    if not (landed and scope.repo.is_ancestor(landed, revision)):
        raise BlockedError("commit_not_in_revision", "The revision lacks that commit; name the merge or squash commit.")
    return Card(
        id=digest(f"{scope.repository} {scope.subject} {landed} {lesson is None}")[:10],
        repository=scope.repository,
        subject=scope.subject,
        lesson=lesson and replace(lesson, files=[]),  # only those that exist are kept, as `digests`
        stage=_FINISHED[stage],
        commit=landed,
        revision=revision,
        digests=_cited(scope, lesson, landed, paths) if lesson else {},
        url=url,
    )


def _cited(scope: Scope, lesson: Lesson, commit: str, paths: list[str]) -> dict[str, str]:
    """Return digests of the lesson's files and the changed code. A changelog would void the card at the next fix."""
    lengths = [len(text.strip()) for _, text in lesson.statements()]
    if not all(0 < length <= _LONGEST_STATEMENT for length in lengths) or sum(lengths) > _LONGEST_LESSON:
        limits = f"1 to {_LONGEST_STATEMENT} characters, and {_LONGEST_LESSON} in all"
        raise BlockedError("lesson_invalid", f"Each part of a lesson takes {limits}; rewrite it.")
    named = {re.sub(r"^\./|(::|#L|:\d).*", "", path.strip()) for path in lesson.files}
    code = {path for path in paths if terms.role(path) == "source"}
    cited = digests(scope.repo, commit, sorted(code) + sorted(named - code)) or digests(scope.repo, commit, paths)
    if not 0 < len(cited) <= _MOST_FILES:
        raise BlockedError("lesson_invalid", f"A lesson must cite 1 to {_MOST_FILES} files of its commit; name them.")
    return cited


def keep(scope: Scope, card: Card, deadline: float) -> Learned:
    """Save a card in the store, and only then on the server, so that a server which is down loses nothing."""
    store = scope.store
    server = providers.server(scope)
    if server and not server.card_uri(card):
        raise BlockedError("writeback_scope_mismatch", "`writeback_scope_ref` is for another revision; update it.")
    known = CARDS.get(store, card.id)
    effect = Effect(
        scope="memory_write",
        key=f"memory:card:{card.id}",
        write=lambda: _add(scope, card),
        find=lambda: Receipt(card.id) if CARDS.get(store, card.id) else None,
        idempotent=True,
        content=[Content("the learning card", card.text())],
    )
    try:
        door.send(store, scope.goal, scope.subject, effect)
    except grants.GrantMissingError as error:
        raise BlockedError("grant_missing", str(error)) from None
    except door.LeakError as error:
        raise BlockedError("leak", str(error)) from None
    kept = CARDS.get(store, card.id)
    if not kept or kept.lesson != card.lesson:
        return Learned("blocked", "conflict", "This case and commit already have another card, which stays.", card.id)
    problem = copy_cards(scope, server, deadline) if server else ""
    return Learned("unchanged" if known else "written", "copy_pending" if problem else "", problem, card.id)


def _add(scope: Scope, card: Card) -> None:
    """Store a new card. Of two lessons from one case, that of the later commit supersedes the other."""
    store = scope.store
    with store.transaction():
        if CARDS.get(store, card.id):
            return
        for other in of_repository(store, card.repository):
            if card.lesson and other.guides and other.subject == card.subject:
                if scope.repo.is_ancestor(card.commit, other.commit):
                    card = replace(card, status="superseded")
                else:
                    CARDS.put(store, other.id, replace(other, status="superseded"))
        CARDS.put(store, card.id, card)
        events.record(store, scope.goal, scope.subject, "memory_learned", card=card.id, lesson=bool(card.lesson))


def copy_cards(scope: Scope, server: "OpenViking", deadline: float) -> str:
    """Send the server every card that it has not yet taken. Return what went wrong, if anything did."""
    problem = ""
    for card in of_repository(scope.store, scope.repository):
        if card.status == "active" and (uri := server.card_uri(card)):
            key = f"memory:copy:{digest(f'{scope.settings.url} {uri}')}"
            effect = server.put(key, uri, Content(f"card {card.id}", card.text()), deadline)
            try:
                door.send(scope.store, scope.goal, scope.subject, effect)
            except UnavailableError as error:
                return str(error)
            except MendloopError as error:
                problem = str(error)
    return problem
