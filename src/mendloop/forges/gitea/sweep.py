"""Which pull requests changed: one request for a quiet repository, and one for each head whose checks may change."""

import time
import zlib
from collections.abc import Callable, Sequence

import msgspec

from mendloop.forges import model, wire
from mendloop.forges.gitea.api import GiteaApi

_PAGE = 20
# Gitea stamps a change a moment before its database shows it.
_OVERLAP_SECONDS = 1


class _Cursor(msgspec.Struct):
    since: int
    checks: dict[int, int]
    """A checksum of each unsettled pull request's checks, since they can change and add up to the same state."""


def sweep(
    api: GiteaApi,
    path: str,
    checks: Callable[[str], list[model.Check]],
    watches: Sequence[model.Watch],
    cursor: str | None,
) -> model.Sweep:
    earlier = msgspec.json.decode(cursor, type=_Cursor) if cursor else None
    pulls, since = _recent(api, path, earlier.since if earlier else float("inf"))
    listed = {pull.number: pull for pull in pulls}
    changed = set()
    sums = {}
    for watch in watches:
        pull = listed.get(watch.number)
        if not earlier or (pull and (pull.updated_at.timestamp() >= earlier.since or pull.head.sha != watch.head)):
            changed.add(watch.number)
        if watch.unsettled:
            found = checks(watch.head)
            sums[watch.number] = now = zlib.crc32(msgspec.json.encode(found))
            if model.ci_state(found) != watch.ci or not earlier or earlier.checks.get(watch.number, now) != now:
                changed.add(watch.number)
    tips = {pull.base.ref: pull.base.sha for pull in pulls if pull.base.sha}
    return model.Sweep(msgspec.json.encode(_Cursor(since, sums)).decode(), frozenset(changed), tips)


def _recent(api: GiteaApi, path: str, since: float) -> tuple[list[wire.Pull], int]:
    """Return at least the pull requests updated since `since`, and the first second that this read may have missed."""
    began = time.monotonic()
    pulls = []
    starts = []
    for answer in api.pages(f"{path}/pulls", state="all", sort="recentupdate", limit=_PAGE):
        starts.append(answer.time - (time.monotonic() - began))
        pulls += answer.read(list[wire.Pull])
        if not pulls or pulls[-1].updated_at.timestamp() < since:
            break
    return pulls, int(starts[0] - _OVERLAP_SECONDS)
