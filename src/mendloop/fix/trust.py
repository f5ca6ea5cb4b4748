"""Whose words may reach an agent, and the one place where they are cleaned."""

from collections.abc import Callable, Iterable
from functools import cached_property

from mendloop.cases.model import Approved
from mendloop.fix.settings import FixSettings
from mendloop.forges import marks
from mendloop.forges.base import Forge
from mendloop.forges.model import Comment
from mendloop.forges.text import hides_words, plain_line, visible
from mendloop.kernel.errors import UsageError
from mendloop.kernel.store import Store
from mendloop.verify.project import user_settings

MAX_ISSUE_CHARACTERS = 500_000
_MOST_NAMED = 10  # people whose comments were withheld; a crowd must not push other notices off the case


def approve(title: str, body: str) -> Approved:
    if len(body) > MAX_ISSUE_CHARACTERS:
        raise UsageError(f"The issue is longer than {MAX_ISSUE_CHARACTERS:,} characters; shorten it.")
    return Approved(plain_line(title), visible(body).strip(), had_hidden_words=hides_words(body))


class Trust:
    """Decides whose words count: people with write access and those the operator lists, but no other bots, nor ours."""

    def __init__(
        self,
        forge: Forge,
        me: str,
        listed: Iterable[str] = (),
        on_withheld: Callable[[str], None] = lambda sentence: None,
    ) -> None:
        self._forge = forge
        self._me = me.lower()
        self._listed = {login.lstrip("@").lower() for login in listed}
        self._on_withheld = on_withheld
        self._writers: dict[str, bool] = {}
        self._unheard: set[str] = set()

    @classmethod
    def of(cls, store: Store, forge: Forge) -> "Trust":
        """Make a `Trust` for work on a repository outside any case."""
        return cls(forge, forge.me(), user_settings(store, forge.repo).section("fix", FixSettings).trusted)

    def person(self, login: str, bot: bool = False) -> bool:
        name = login.lower()
        if name in self._listed:
            return True
        # Our login is a bot's, unless the repository's owner runs us under their own.
        if bot or (name == self._me and name != self._forge.repo.owner.lower()):
            return False
        return self._can_write(login)

    def may_hold(self, login: str) -> bool:
        """Whether a login may stop a merge. That takes less trust than instructing an agent: bots and our login may."""
        return login.lower() in self._listed or self._can_write(login)

    def is_ours(self, comment: Comment) -> bool:
        return comment.author.lower() == self._me and marks.is_marked(comment.body)

    def words(self, comment: Comment) -> str:
        """Return a comment's cleaned text, or "" if it is not trusted. Report what is left out to `on_withheld`."""
        if self.is_ours(comment) or not comment.body.strip():
            return ""
        if not self.person(comment.author, comment.bot):
            self._withhold_author(comment, self._why_unheard(comment))
            return ""
        if comment.minimised:
            self.withhold(comment, "it is minimised")
            return ""
        if not self.is_unaltered(comment):
            self.withhold(comment, "someone who is not heard may have edited it")
            return ""
        if hides_words(comment.body):
            self.withhold(comment, "its page does not show them", part="some words of a comment")
        return visible(comment.body).strip()

    def is_unaltered(self, comment: Comment) -> bool:
        """Whether only its author and trusted people can have edited a comment."""
        if comment.authentic:
            return True
        if comment.editors is None:
            return self._only_writers_edit
        return all(self.person(editor, editor.endswith("[bot]")) for editor in comment.editors)

    def withhold(self, comment: Comment, reason: str, part: str = "a comment") -> None:
        self._on_withheld(f"Withheld from the agent: {part} by {comment.author}, since {reason}. {comment.url}")

    def _withhold_author(self, comment: Comment, reason: str) -> None:
        if len(self._unheard) < _MOST_NAMED:
            self._unheard.add(comment.author)
        if comment.author in self._unheard:
            self._on_withheld(f"Withheld from the agent: all comments by {comment.author}, {reason}.")
        else:
            self._on_withheld("Withheld from the agent: comments by still more people who are not heard.")

    def _why_unheard(self, comment: Comment) -> str:
        if comment.bot or comment.author.lower() == self._me:
            return "a bot or mendloop's own login that `[fix] trusted` does not list"
        return "who has no write access"

    def _can_write(self, login: str) -> bool:
        if login.lower() not in self._writers:
            self._writers[login.lower()] = self._forge.can_write(login)
        return self._writers[login.lower()]

    @cached_property
    def _only_writers_edit(self) -> bool:
        return self._forge.only_writers_edit()
