"""Which pull requests changed, a hundred to a request. The cursor holds a digest of each, as it was last seen."""

import functools
import hashlib
from collections.abc import Sequence

import msgspec
from msgspec import Raw

from mendloop.forges import model
from mendloop.forges.github import checks
from mendloop.forges.github.api import GitHubApi, Shape, on_repository, part
from mendloop.forges.github.talk import Oid
from mendloop.kernel.errors import ThrottledError, UnavailableError

BATCH = 100
_SMALLEST_BATCH = 12

# `updatedAt` counts whole seconds, and moves for neither checks nor threads. The other fields make up for that.
_SIGNS = """fragment signs on PullRequest {
    updatedAt lastEditedAt state title isDraft headRefOid totalCommentsCount
    labels { totalCount }
    baseRef { name target { oid } }
    reviewRequests { totalCount }
    reviews(states: [APPROVED, CHANGES_REQUESTED, COMMENTED]) { totalCount }
    reviewThreads(first: 100) { totalCount nodes { isResolved } }
    statusCheckRollup { state contexts(first: 100) {
        checkRunCountsByState { state count } statusContextCountsByState { state count }
        nodes { ... on CheckRun { databaseId conclusion } ... on StatusContext { id state } } } }
}"""


class _Base(Shape):
    name: str
    target: Oid


class _Threads(Shape):
    total_count: int


class _Rollup(Shape):
    state: str


class _Signs(Shape):
    """The few fields of the `signs` fragment that are read. The rest only go into the digest."""

    head_ref_oid: str
    base_ref: _Base | None
    review_threads: _Threads
    status_check_rollup: _Rollup | None


_Seen = tuple[model.Watch, bytes, _Signs]


def sweep(api: GitHubApi, watches: Sequence[model.Watch], cursor: str | None) -> model.Sweep:
    before = _read_cursor(cursor)
    now: dict[int, tuple[str, str]] = {}
    changed = {watch.number for watch in watches}
    tips = {}
    for watch, raw, signs in _fetch(api, watches):
        if base := signs.base_ref:
            tips[base.name] = base.target.oid
            # One push to the base would otherwise have every pull request read again. The caller has the tip.
            raw = raw.replace(base.target.oid.encode(), b"")
        if signs.review_threads.total_count > 100:  # the threads past 100 cannot be seen
            continue
        digest, ci = before.get(watch.number, ("", ""))
        now[watch.number] = hashlib.blake2b(raw, digest_size=8).hexdigest(), watch.ci
        # The caller may have read a short-lived state between two sweeps that saw the same. It is told so once.
        misled = watch.ci not in (ci, checks.state(rollup.state) if (rollup := signs.status_check_rollup) else "none")
        if digest == now[watch.number][0] and watch.head == signs.head_ref_oid and not misled:
            changed.discard(watch.number)
    return model.Sweep(msgspec.json.encode(now).decode(), frozenset(changed), tips)


def _read_cursor(cursor: str | None) -> dict[int, tuple[str, str]]:
    try:
        return msgspec.json.decode(cursor or "{}", type=dict[int, tuple[str, str]])
    except msgspec.DecodeError:
        return {}


def _fetch(api: GitHubApi, watches: Sequence[model.Watch]) -> list[_Seen]:
    found: list[_Seen] = []
    size = BATCH
    while batch := watches[:size]:
        try:
            found += _batch(api, batch)
            watches = watches[size:]
        except UnavailableError as error:
            # GitHub gives up on a query after ten seconds, in several ways that look like any other outage.
            if isinstance(error, ThrottledError) or len(batch) <= _SMALLEST_BATCH:
                raise
            size = len(batch) // 2
    return found


def _batch(api: GitHubApi, watches: Sequence[model.Watch]) -> list[_Seen]:
    """Query a batch. A pull request that is gone or partly hidden is left out, so it is read on its own."""
    named = {f"p{index}": watch for index, watch in enumerate(watches)}
    answer, problems = api.attempt(_query(len(named)), {alias: watch.number for alias, watch in named.items()})
    holes = {each.path[1] for each in problems if each.path and len(each.path) > 1}
    if any(each.type not in ("NOT_FOUND", "FORBIDDEN") or len(each.path or ()) < 2 for each in problems):
        raise api.failure(problems)
    raws = part(answer, dict[str, Raw], "repository")
    signs = part(answer, dict[str, _Signs | None], "repository")
    whole = {alias: seen for alias, seen in signs.items() if seen and alias not in holes}
    return [(watch, bytes(raws[alias]), whole[alias]) for alias, watch in named.items() if alias in whole]


@functools.cache
def _query(size: int) -> str:
    pulls = " ".join(f"p{index}: pullRequest(number: $p{index}) {{ ...signs }}" for index in range(size))
    return on_repository(pulls, " ".join(f"$p{index}: Int!" for index in range(size))) + _SIGNS
