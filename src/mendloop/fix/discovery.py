"""Defects found along the way. Each is a placeholder until it becomes exactly one public issue."""

import re
import shlex
import time
from collections.abc import Callable, Collection, Sequence
from typing import TYPE_CHECKING

import msgspec
from msgspec import Struct

from mendloop.forges.model import RepoRef
from mendloop.kernel import blobs, door, events, todos
from mendloop.kernel.errors import PersonNeededError, RefusedError, UnavailableError, UsageError
from mendloop.kernel.home import digest
from mendloop.kernel.records import Records
from mendloop.kernel.store import Store

if TYPE_CHECKING:
    from mendloop.cases.model import Text
    from mendloop.fix.results import Defect
    from mendloop.fix.step_context import StepContext
    from mendloop.forges.base import Forge
    from mendloop.forges.model import Issue
    from mendloop.kernel.effect import Effect, Receipt

MOST_PER_CASE = 3
_LONGEST_PART = 4000
_SMALL_WORDS = frozenset(("a", "an", "the", "in", "on", "of", "to", "for", "with", "when", "is", "are", "and", "at"))


class Discovery(Struct, frozen=True, kw_only=True):
    placeholder: str
    """`owner/repo#discovered-x`."""
    goal: str
    repo: RepoRef
    title: str
    purpose: str
    """A digest of its first title, so that the same defect under two names is one write."""
    text: str
    """The digest of the issue's text, which is kept apart until it is published."""
    found_in: str | None = None
    number: int | None = None
    url: str | None = None
    reused: bool = False
    """An issue for it existed already."""
    created_at: float = 0

    @property
    def subject(self) -> str:
        return f"{self.placeholder.rpartition('#')[0]}#{self.number}" if self.number else self.placeholder


class Draft(Struct, frozen=True):
    title: str
    purpose: str
    text: "Text"


DISCOVERIES = Records("discovery", Discovery)


def note(step: "StepContext", defects: Sequence["Defect"]) -> None:
    """Record the defects that the agent says it found, when the step commits."""
    from mendloop.cases import naming

    case = step.case
    repo = step.case.repo
    store = step.store
    if not (repo and defects):
        return

    drafts = [write_up(defect, case.base) for defect in defects if _words(defect.title) - _words(case.title)]

    def keep() -> None:
        room = MOST_PER_CASE - len(_of_case(step))
        for draft in drafts:
            name = f"{naming.name(store, repo)}#discovered-{draft.purpose}".lower()
            if room > 0 and not DISCOVERIES.get(store, name):
                _remind(store, hold(store, case.goal, repo, name, draft, found_in=case.id))
                room -= 1

    step.later(keep)


def waiting(step: "StepContext") -> list[Discovery]:
    """List the case's defects that have no issue yet."""
    return [found for found in _of_case(step) if not found.number]


def promote(step: "StepContext") -> None:
    """Publish the case's defects. One that cannot be published is left to a person, and never delays the case."""
    for found in waiting(step):
        try:
            step.progress.say(f"a defect found on the way is {publish(step.store, step.forge, found, step.send).url}")
        except (PersonNeededError, RefusedError, UnavailableError) as error:
            step.progress.say(f"a defect found on the way is not published: {error}")
    if step.case.stage == "promoting":
        step.go("monitoring")


def write_up(defect: "Defect", revision: str) -> Draft:
    """Draft the issue for a defect. Call it outside any transaction, since it parses an agent's text."""
    from mendloop.cases.model import Text
    from mendloop.fix import prose

    text = Text(prose.title(defect.title, "", 0), _body(defect, revision))
    return Draft(prose.fit_to_store(defect.title, 150), _purpose(defect.title), text)


def hold(store: Store, goal: str, repo: RepoRef, name: str, draft: Draft, found_in: str | None = None) -> Discovery:
    """Make the placeholder, or correct the text of one that is not published yet."""
    with store.transaction():
        known = DISCOVERIES.get(store, name)
        title = draft.title
        if known and known.number:
            if _words(known.title) != _words(title):
                raise UsageError(f"{name} became {known.url} under another title; give a new defect a new name.")
            return known
        blobs.forget(store, name)
        text = blobs.put(store, name, draft.text)
        new = Discovery(placeholder=name, goal=goal, repo=repo, title=title, purpose=draft.purpose, text=text)
        first = known or msgspec.structs.replace(new, found_in=found_in, created_at=time.time())
        found = msgspec.structs.replace(first, goal=goal, title=title, text=text)
        DISCOVERIES.put(store, name, found, found.goal)
        return found


def publish(
    store: Store,
    forge: "Forge",
    found: Discovery,
    send: Callable[["Effect"], "Receipt"],
    *,
    same: "Issue | None" = None,
    others: Collection[int] = (),
    also: Callable[[Discovery], None] = lambda _: None,
) -> Discovery:
    """Find or open the defect's issue, then replace the placeholder. `also` runs in that transaction.

    A caller that has searched too names the `same` issue, or the `others` that only look like it.
    """
    from mendloop.cases.model import Text
    from mendloop.kernel import locks

    if not found.number:
        text = blobs.get(store, found.placeholder, found.text, Text)
        effect = forge.open_issue(f"discovered {found.purpose}", text.title, text.body)
        if not door.attempted(store, effect.key):
            # A search shows its words to the forge, so they are scanned first.
            door.inspect(store, found.goal, found.placeholder, effect)
            same = same or _search(forge, text.title, others)
        if same:
            found = msgspec.structs.replace(found, number=same.number, url=same.url, reused=True)
        else:
            with locks.hold(store.home, effect.key):
                receipt = send(effect)
            found = msgspec.structs.replace(found, number=int(receipt.id), url=receipt.url)
    with store.transaction():
        DISCOVERIES.put(store, found.placeholder, found, found.goal)
        blobs.forget(store, found.placeholder)
        todos.finish(store, found.placeholder)
        key = f"promoted:{found.placeholder}"
        subject = found.found_in or found.subject
        events.record(store, found.goal, subject, "defect_promoted", key=key, url=found.url, reused=found.reused)
        also(found)
    return found


def _remind(store: Store, found: Discovery) -> None:
    """Add a todo for a defect, so that it is not forgotten if its case lacks the grant or ends before publishing."""
    command = f"mendloop issue-fix promote-discovered-issue --goal-id {shlex.quote(found.goal)}"
    text = f"{found.found_in} found another defect: {found.title}. `{command}` shows it."
    todos.add(store, found.goal, text, key=found.placeholder, role="user", priority=3)


def _of_case(step: "StepContext") -> list[Discovery]:
    return [found for found in DISCOVERIES.all(step.store, step.case.goal).values() if found.found_in == step.case.id]


def _search(forge: "Forge", title: str, others: Collection[int]) -> "Issue | None":
    """Find the oldest issue, open or closed, with a like title. A forge matches all words, so fewer are tried too."""
    words = _words(title)
    longest = sorted(words, key=lambda word: (-len(word), word))
    queries = dict.fromkeys(" ".join(part) for part in (longest, longest[:2], longest[:1]))
    issues = sorted((issue for query in queries for issue in forge.search_issues(query)), key=lambda i: i.number)
    exact = (issue for issue in issues if _words(issue.title) == words)
    close = (issue for issue in issues if issue.number not in others and _alike(_words(issue.title), words))
    return next(exact, None) or next(close, None)


def _alike(one: set[str], other: set[str]) -> bool:
    """Whether one title only adds a little to the other. Titles that differ in a word, say a name, are not alike."""
    short, long = sorted((one, other), key=len)
    return short <= long and len(short) >= max(3, 0.6 * len(long))


def _words(title: str) -> set[str]:
    return set(re.findall(r"\w+", title.lower().replace("\u2060", ""))) - _SMALL_WORDS


def _purpose(title: str) -> str:
    return digest(" ".join(sorted(_words(title))))[:10]


def _body(defect: "Defect", revision: str) -> str:
    from mendloop.fix import prose
    from mendloop.forges.text import code_span, inert

    parts = {"Problem": defect.problem, "To reproduce": defect.reproduction, "Expected": defect.expected}
    sections = [f"## {name}\n\n{inert(text.strip()[:_LONGEST_PART])}" for name, text in parts.items() if text.strip()]
    seen = f"Found at {code_span(revision[:12])} during other work. mendloop has not reproduced it."
    return "\n\n".join([*sections, seen, prose.DISCLOSURE])
