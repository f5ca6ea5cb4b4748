"""The record that a forge is down or refuses our token. There is one for each server, however many cases wait."""

from msgspec import Struct

from mendloop.forges.model import RepoRef
from mendloop.kernel.records import Records
from mendloop.kernel.store import Store


class Outage(Struct, frozen=True, kw_only=True):
    repo: RepoRef
    """One repository on that server, through which to ask whether it is back."""
    reason: str
    since: float
    ended_at: float | None = None

    @property
    def sentence(self) -> str:
        return f"{self.repo.server} cannot be used, and its cases go on by themselves once it can. {self.reason}"


OUTAGES = Records("forge_outage", Outage)


def current(store: Store) -> dict[str, Outage]:
    """Return the outages that have not ended, by server."""
    return {server: outage for server, outage in OUTAGES.all(store).items() if outage.ended_at is None}
