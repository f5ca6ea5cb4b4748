"""Handling a message to the bot: checking its sender, then making it an answer, a correction or a todo."""

import contextlib
import re
from collections.abc import Callable, Iterator
from typing import Literal

import msgspec
from msgspec import Struct

from mendloop.cases import naming
from mendloop.cases import store as cases
from mendloop.cases.gate_kinds import GATE_KINDS
from mendloop.cases.model import Case
from mendloop.fix import decisions, prose
from mendloop.fix.feedback import COMMAND, relay
from mendloop.fix.settings import FixSettings
from mendloop.fix.trust import Trust
from mendloop.forges import address
from mendloop.forges.connect import connect
from mendloop.forges.model import RepoRef
from mendloop.forges.text import visible
from mendloop.kernel import blobs, door, events, faults, gates, goals, secrets, todos
from mendloop.kernel.effect import Receipt
from mendloop.kernel.errors import UsageError
from mendloop.kernel.records import Records
from mendloop.kernel.settings import Settings
from mendloop.kernel.store import Store
from mendloop.lark import inbox
from mendloop.lark.chat import Posted, group_of
from mendloop.notify import destinations
from mendloop.notify.base import Destination

_LONGEST = 20_000
_NAMES = re.compile(r"https?://[!-~]{1,500}?/(?:issues|pulls?)/\d+|(?<![\w.-])[\w.-]+/[\w.-]+#\d+", re.ASCII)

Action = Literal["answer", "approval", "correction", "todo", "none"]


class Heard(Struct, frozen=True, kw_only=True):
    """A message from a trusted person, with its text cleaned."""

    id: str
    author: str
    text: str
    case: str | None


class Handled(Struct, frozen=True):
    id: str
    action: Action
    detail: str
    """The gate, case or todo, or the reason for none."""


class _Kept(Struct, frozen=True):
    todo: str
    heard: str


_KEPT = Records("lark_todo_message", _Kept)


class Inbox:
    """The inbox of one goal's groups. `pointer` names a sinks file in place of the goal's."""

    def __init__(self, store: Store, goal: str, pointer: str | None = None) -> None:
        self.store = store
        self.goal = goal
        self.handled: list[Handled] = []
        self._pointer = pointer or destinations.registered(store, goal)
        sinks = destinations.read(self._pointer).sinks if self._pointer else []
        self._sinks = [(group_of(store.home, sink), sink) for sink in sinks if sink.sink_kind == "lark_chat"]
        self.groups = list(dict.fromkeys(group for group, _ in self._sinks))
        for group in self.groups:
            inbox.watch(store.home, group)

    def catch_up(self) -> None:
        for group in self.groups:
            inbox.catch_up(self.store.home, group)

    def unread(self) -> list[Heard]:
        """List the trusted messages that wait to be handled. The others are acknowledged, with the reason."""
        return [heard for heard, _, _ in self._trusted()]

    def act(self) -> None:
        for heard, posted, sink in self._trusted():
            self._settle(heard.id, lambda: self._write_back(heard, posted, sink))  # noqa: B023
        for name, kept in _KEPT.all(self.store, self.goal).items():
            if not todos.get(self.store, kept.todo).live:
                with self.store.transaction():
                    blobs.forget(self.store, name)
                    _KEPT.delete(self.store, name)

    def acknowledge(self, name: str, todo: str | None, reason: str) -> None:
        """Acknowledge a message that a caller has dealt with itself."""
        names = {each.name for group in self.groups for each in inbox.waiting(self.store.home, group)}
        if name not in names and not events.happened(self.store, f"lark_message:{name}"):
            raise UsageError(f"No message `{name}` waits here; `mendloop lark-inbox drain` lists them.")
        reason = prose.fit_to_store(reason)
        self._settle(name, lambda: ("todo", todos.get(self.store, todo).id) if todo else ("none", reason))

    def _trusted(self) -> Iterator[tuple[Heard, Posted, Destination]]:
        for group in self.groups:
            sinks = [sink for other, sink in self._sinks if other == group]
            for each in inbox.waiting(self.store.home, group):
                heard = self._vet(each, sinks)
                if isinstance(heard, Heard):
                    yield heard, each.posted, next((sink for sink in sinks if "gate" in sink.audiences), sinks[0])
                else:
                    self._settle(each.name, lambda: ("none", heard))  # noqa: B023

    def _vet(self, waiting: inbox.Waiting, sinks: list[Destination]) -> Heard | str:
        """Return the cleaned message if its sender is trusted, or else why nothing follows from it."""
        name = waiting.name
        posted = waiting.posted
        people = (entry for sink in sinks for entry in sink.reviewer_identities.items())
        logins = {who.member_id.strip(): login.strip().lstrip("@") for login, who in people if who.member_id}
        if events.happened(self.store, f"lark_message:{name}"):
            return "It was handled already."
        if not (login := logins.get(posted.sender.id)):
            return "Its sender is not in the sinks file."
        names = {member: f"@{login}" for member, login in logins.items()} | {waiting.bot: ""}
        if not (text := secrets.redact(visible(posted.text(names))).strip()[:_LONGEST]):
            return "It has no words."
        case = self._case(posted, text)
        forge = connect(case.repo if case and case.repo else self._repository())
        listed = Settings.load(self.store.home, forge.repo.slug).section("fix", FixSettings).trusted
        if not Trust(forge, forge.me(), listed).person(login):
            return f"{login} has no write access to {forge.repo.slug}."
        return Heard(id=name, author=login, text=text, case=case.id if case else None)

    def _case(self, posted: Posted, text: str) -> Case | None:
        """Find a message's case: by the gate it names, else the message it replies to, else the one case it names."""
        store = self.store
        sent = "SELECT subject FROM effects WHERE scope = 'notify' AND receipt = ?"
        gate = re.search(r"\bg-[0-9a-f]{8}\b", text)
        subjects = [store.value("SELECT subject FROM gates WHERE id = ?", gate[0])] if gate else []
        parents = filter(None, (posted.parent_id, posted.root_id))
        subjects += [store.value(sent, msgspec.json.encode(Receipt(parent)).decode()) for parent in parents]
        if len(named := {_named(store, name) for name in _NAMES.findall(text)[:20]} - {None}) == 1:
            subjects += named
        case = next((cases.find(store, subject) for subject in subjects if subject), None)
        # A member map is valid only for the goals that use its file.
        if case and (case.goal == self.goal or destinations.registered(store, case.goal) == self._pointer):
            return case
        return None

    def _repository(self) -> RepoRef:
        slug = goals.get(self.store, self.goal).repo
        servers = address.servers() if slug else []
        for kind, server in servers:
            name = goals.repository_name(self.store, str(slug), server, reserve=False).lower()
            if name == self.goal or (name == slug and not self.goal.endswith(f"/{slug}")):
                return RepoRef(kind, server, *str(slug).split("/"))
        raise UsageError(f"No forge can vouch for a sender, as {self.goal} has no known repository; give it one.")

    def _write_back(self, heard: Heard, posted: Posted, sink: Destination) -> tuple[Action, str]:
        store = self.store
        case = cases.find(store, heard.case) if heard.case else None
        gate = gates.open_for(store, case.id) if case else None
        if gate and (decided := self._decide(gate, heard, posted, sink)):
            return decided, gate.id
        if COMMAND.match(heard.text):
            return "none", "It fits no open gate that a message may decide; only the operator grants."
        if case and case.pull and not case.finished and case.driver == "fix":
            relay(store, case, heard.id, f"a Lark message by {heard.author}", heard.text)
            return "correction", case.id
        about = f" on {case.id}" if case else ""
        text = f"Act on a Lark message by {heard.author}{about}: mendloop lark-inbox show {heard.id}"
        todo = todos.add(store, self.goal, text, key=f"lark_message:{heard.id}", kind="feedback")
        _KEPT.put(store, heard.id, _Kept(todo.id, blobs.put(store, heard.id, heard)), self.goal)
        return "todo", todo.id

    def _decide(self, gate: gates.Gate, heard: Heard, posted: Posted, sink: Destination) -> Action | None:
        reply = decisions.read_reply(heard.text, gate)
        if reply is None or gate.scopes or not GATE_KINDS[gate.kind].takes_words:
            return None
        asked = door.receipt(self.store, f"notify:{destinations.Route(sink, None).receipt(gate.id)}")
        meant = gate.id in heard.text or (asked is not None and asked.id == posted.parent_id)
        # An approval must name its gate or reply to it, and an answer must not be older than the question.
        if not meant and (reply[0] == "approved" or posted.create_time / 1000 < gate.opened_at):
            return None
        decisions.decide(self.store, gate.id, reply[1], by=heard.author)
        return "approval" if reply[0] == "approved" else "answer"

    def _settle(self, name: str, write_back: Callable[[], tuple[Action, str]]) -> None:
        """Run the write-back and record its event in one transaction, and only then acknowledge the message."""
        store = self.store
        key = f"lark_message:{name}"
        with store.transaction():
            if not events.happened(store, key):
                action, detail = write_back()
                events.record(store, self.goal, name, "lark_message", key, action=action, detail=detail)
                self.handled.append(Handled(name, action, detail))
                faults.point("inbox.before_commit")
        inbox.acknowledge(store.home, name)


def kept_for_todo(store: Store, name: str) -> Heard:
    if kept := _KEPT.get(store, name):
        return blobs.get(store, name, kept.heard, Heard)
    raise UsageError(f"No unfinished todo keeps a message `{name}`; `mendloop lark-inbox drain` lists the new ones.")


def _named(store: Store, name: str) -> str | None:
    """Return the id of the case of an issue or a pull request, if it has one."""
    with contextlib.suppress(UsageError):
        return naming.locate(store, name).id
    return None
