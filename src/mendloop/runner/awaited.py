"""Pull requests that are not ours, but that a todo waits for."""

import contextlib

from mendloop.cases import store as cases
from mendloop.fix import availability
from mendloop.forges import address
from mendloop.forges.connect import connect
from mendloop.forges.model import RepoRef
from mendloop.kernel import goals, todos
from mendloop.kernel.errors import DamagedRecordError, RefusedError, UnavailableError, UsageError
from mendloop.kernel.store import Store


def look(store: Store) -> int:
    """Check each awaited pull request with one request, and count the merges. One that is unreadable stays awaited."""
    merged = 0
    for condition, goal in store.rows("SELECT waits_for, MIN(goal) FROM todos WHERE waits_for > '' GROUP BY waits_for"):
        slug, _, number = condition.removeprefix("pr_merged:").partition("#")
        with contextlib.suppress(RefusedError, UnavailableError, UsageError, DamagedRecordError):
            repo = _repository(store, slug)
            if repo is None or availability.is_down(store, repo):
                continue
            ours = cases.for_pull(store, repo, int(number))
            if ours and not ours.finished:
                continue
            if connect(repo).pull(int(number)).state == "merged":
                merged += todos.announce_merge(store, goal, slug, int(number))
    return merged


def _repository(store: Store, slug: str) -> RepoRef | None:
    """Return the repository on the server where we have seen it, or else on the default one."""
    for kind, server in address.servers():
        if goals.server_of(store, slug) in (None, server):
            return RepoRef(kind, server, *slug.split("/"))
    return None
