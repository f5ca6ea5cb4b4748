"""One side of the relay on one repository: its settings, and whom it trusts."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property

import msgspec

from mendloop.agents.settings import AgentSettings
from mendloop.cases.model import Options
from mendloop.fix import repositories
from mendloop.fix.settings import FixSettings
from mendloop.fix.step_context import flag_tables
from mendloop.fix.trust import Trust
from mendloop.forges import address
from mendloop.forges.connect import connect
from mendloop.forges.model import Comment, Issue, LabelEvent, RepoRef
from mendloop.kernel import door, goals, grants
from mendloop.kernel.errors import UsageError
from mendloop.kernel.records import Records
from mendloop.kernel.store import Store
from mendloop.relay import flow, label_state
from mendloop.relay.flow import FLOW, Role
from mendloop.relay.policy import Policy
from mendloop.relay.settings import RelaySettings
from mendloop.verify.project import user_settings

_REMEMBERED = Records("relay_flags", dict[str, str])


def repository(text: str) -> RepoRef:
    where = address.parse(text)
    if where.number:
        raise UsageError(f"--repo takes a repository, not one of its issues; give {where.repo.url}.")
    return where.repo


def remember(store: Store, repo: RepoRef, **flags: str | None) -> None:
    """Keep the flags that were given, for the commands that may not take them. An empty one is forgotten."""
    known = _REMEMBERED.get(store, repo.url.lower()) or {}
    known |= {name: value.strip() for name, value in flags.items() if value is not None}
    _REMEMBERED.put(store, repo.url.lower(), {name: value for name, value in known.items() if value})


class Side:
    """The planner or the executor. It lasts one tick, so a change of settings or access applies from the next."""

    def __init__(
        self,
        store: Store,
        repo: RepoRef,
        role: Role,
        options: Options = Options(),  # noqa: B008
        allow: Sequence[str] = (),
        host: bool = False,
    ) -> None:
        """Load the side's settings. `host` leaves every turn to the agent that called us."""
        self.store = store
        self.repo = repo
        self.role = role
        self.allow = allow
        self.host = host
        flags = _REMEMBERED.get(store, repo.url.lower()) or {}
        remembered_command = flags.pop("test_command", None)
        self.options = msgspec.structs.replace(options, test_command=options.test_command or remembered_command)
        everything = user_settings(store, repo).with_flags({"relay": flags})
        self.settings = everything.section("relay", RelaySettings)
        self.agent = everything.with_flags(flag_tables(options)).section("agent", AgentSettings)
        self.owner = (everything.section("fix", FixSettings).owner or repo.owner).lstrip("@")
        self.names = flow.names(self.settings)
        self.name: str = getattr(self.settings, role)
        self.forge = connect(repo)

    @cached_property
    def prefix(self) -> str:
        """The text that the names of its cases begin with."""
        return repositories.name(self.store, self.forge)

    @cached_property
    def goal(self) -> str:
        known = goals.find(self.store, self.prefix)
        return (known or goals.ensure(self.store, self.prefix, repo=self.repo.slug)).id

    def has_work(self, issue: Issue) -> bool:
        """Whether the labels call for this side, whoever set them."""
        ours = {self.names[label].casefold() for label, state in FLOW.items() if state.worker == self.role}
        return any(name.casefold() in ours for name in issue.labels)

    def locate(self, number: int, reporting: Trust | None = None) -> label_state.LabelState:
        """Read from the forge where an issue stands. `reporting` is told of each comment that does not count."""
        forge = self.forge
        issue = forge.issue(number)
        events = forge.label_events(number)
        comments = forge.comments(number)
        peer = self.settings.peer or self._first_to_lock(events)

        def is_heard(login: str) -> bool:
            return login == peer or self.trust.person(login)

        found = label_state.locate(issue, events, comments, self.settings, self._labellers.person, is_heard)
        counted = {note.comment.id for note in found.notes}
        for comment in comments:
            if reporting and comment.id not in counted:
                reporting.words(comment)
        return found

    def _first_to_lock(self, events: Sequence[LabelEvent]) -> str | None:
        """Return the writer who first took the other side's lock on this issue: the peer, unless one is named."""
        theirs = {self.names[s.lock].casefold() for s in FLOW.values() if s.lock and s.worker != self.role}
        taken = (event for event in events if event.added and event.label.casefold() in theirs)
        return next((event.actor for event in taken if self._labellers.person(event.actor, event.bot)), None)

    @cached_property
    def trust(self) -> Trust:
        return self.trust_for(lambda sentence: None)

    def trust_for(self, on_withheld: Callable[[str], None]) -> Trust:
        listed = [*self._sides, self.owner, *self.settings.trusted]
        return _OnlyListed(self.forge, self.forge.me(), listed, on_withheld)

    @cached_property
    def policy(self) -> Policy:
        default = self.forge.repository().default_branch
        return Policy(self.role, default, self.settings.staging, self.settings.branch_prefix)

    def missing_labels(self) -> list[str]:
        there = {name.casefold() for name in self.forge.labels()}
        return [name for name in self.names.values() if name.casefold() not in there]

    def create_labels(self, occasion: str) -> list[str]:
        """Create and return the missing labels. `occasion` makes the keys new, since a label can have been deleted."""
        missing = self.missing_labels()
        if missing:
            grants.require(self.store, self.goal, self.goal, ["label"])
        for label, look in flow.LOOKS.items():
            if self.names[label] in missing:
                effect = self.forge.create_label(self.names[label], look.color, look.description)
                door.send(self.store, self.goal, self.goal, msgspec.structs.replace(effect, key=effect.key + occasion))
        return missing

    @cached_property
    def _labellers(self) -> Trust:
        return Trust(self.forge, self.forge.me(), self._sides)

    @property
    def _sides(self) -> Iterable[str]:
        return filter(None, (self.forge.me(), self.settings.peer))


class _OnlyListed(Trust):
    """Trusts only the listed logins. In a relay, write access is not enough."""

    def person(self, login: str, bot: bool = False) -> bool:
        return login.lower() in self._listed

    def is_unaltered(self, comment: Comment) -> bool:
        """Whether nobody but its author has edited a comment. Any writer can edit one, and not all are trusted."""
        return comment.authentic

    def _why_unheard(self, comment: Comment) -> str:
        return "who is neither the owner, a side nor listed in `[relay] trusted`"
