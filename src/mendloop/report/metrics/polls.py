"""How many reads of a pull request the sweeps saved. A quiet poll writes no event, so it is counted here."""

from collections.abc import Collection

from msgspec import Struct

from mendloop.kernel.records import Records
from mendloop.kernel.store import Store


class Polls(Struct, frozen=True):
    cursor: str | None = None
    unchanged: int = 0


POLLS = Records("polls", Polls)
"""The counts, by a repository's URL or by the name of a case that is watched alone."""


def skipped(store: Store, repos: Collection[str]) -> int | None:
    """Return how many reads were saved in these repositories, or None if none of them was ever polled."""
    endings = tuple(f"/{repo}" for repo in repos)
    found = [polls for key, polls in POLLS.all(store).items() if f"/{key.lower().partition('#')[0]}".endswith(endings)]
    return sum(polls.unchanged for polls in found) if found else None
