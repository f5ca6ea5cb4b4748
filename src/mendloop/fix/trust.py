"""Whose words may reach an agent, and the one place where they are cleaned."""

from collections.abc import Iterable

from mendloop.fix.model import Approved
from mendloop.forges import marks
from mendloop.forges.base import Forge
from mendloop.forges.model import Comment
from mendloop.forges.text import visible
from mendloop.kernel.errors import UsageError

MAX_ISSUE_CHARACTERS = 500_000


def approve(title: str, body: str) -> Approved:
    if len(body) > MAX_ISSUE_CHARACTERS:
        raise UsageError(f"The issue is longer than {MAX_ISSUE_CHARACTERS:,} characters; shorten it.")
    return Approved(" ".join(visible(title).split()), visible(body).strip())


class Trust:
    """People with write access, and those whom the operator lists. Never other bots, and never our own words."""

    def __init__(self, forge: Forge, me: str, listed: Iterable[str] = ()) -> None:
        self._forge = forge
        self._me = me.lower()
        self._listed = {login.lstrip("@").lower() for login in listed}
        self._writers: dict[str, bool] = {}

    def person(self, login: str, bot: bool = False) -> bool:
        name = login.lower()
        if name in self._listed:
            return True
        # Our login is a bot's, unless the repository's owner runs us under their own.
        if bot or (name == self._me and name != self._forge.repo.owner.lower()):
            return False
        if name not in self._writers:
            self._writers[name] = self._forge.can_write(login)
        return self._writers[name]

    def is_ours(self, comment: Comment) -> bool:
        return comment.author.lower() == self._me and marks.is_marked(comment.body)

    def words(self, comment: Comment) -> str:
        """What a comment says, or nothing if it may not be heard."""
        if self.is_ours(comment) or not comment.authentic or not self.person(comment.author, comment.bot):
            return ""
        return visible(comment.body).strip()
