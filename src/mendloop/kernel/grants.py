"""Recorded permissions. A holder is a goal or one subject, and nothing is granted by default."""

import time
from collections.abc import Iterable

from mendloop.kernel import events
from mendloop.kernel.errors import PersonNeededError, UsageError
from mendloop.kernel.store import Store

PUBLISH = ("push", "pull_request", "comment", "label", "issue", "review_request")
SCOPES = (*PUBLISH, "merge", "land", "notify", "memory_write", "private_material", "unsandboxed")
_OTHER_NAMES = {"pr": "pull_request", "pr_creation": "pull_request", "issue_comment": "comment", "write": "push"}


class GrantMissingError(PersonNeededError):
    def __init__(self, scopes: Iterable[str], holder: str) -> None:
        self.scopes = tuple(scopes)
        names = " ".join(self.scopes)
        super().__init__(
            f"This needs a grant; the operator can give it with `mendloop grant add {names} --to {holder}`."
        )


def expand(names: Iterable[str]) -> list[str]:
    """Return the scopes that these names stand for."""
    scopes: set[str] = set()
    for given in (part.strip() for name in names for part in name.split(",")):
        name = given.lower().replace("-", "_").removeprefix("external_")
        name = _OTHER_NAMES.get(name, name)
        if name != "publish" and name not in SCOPES:
            raise UsageError(f"`{given}` is not a scope; choose from publish, {', '.join(SCOPES)}.")
        scopes.update(PUBLISH if name == "publish" else [name])
    return [scope for scope in SCOPES if scope in scopes]


def give(store: Store, holder: str, names: Iterable[str], *, by_approval: bool = False) -> None:
    """Give grants. One that comes with the approval of a gate lasts until `lapse`; any other until it is revoked."""
    sql = "INSERT INTO grants VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING"
    with store.transaction():
        for scope in expand(names):
            if store.execute(sql, holder.lower(), scope, time.time(), int(by_approval)):
                events.record(store, "", holder, "granted", scope=scope)
            elif not by_approval:
                make_standing = "UPDATE grants SET by_approval = 0 WHERE holder = ? AND scope = ? AND by_approval = 1"
                store.execute(make_standing, holder.lower(), scope)


def lapse(store: Store, holder: str) -> None:
    """Take away what approvals gave, since what was approved is gone."""
    with store.transaction():
        approved = store.rows("SELECT scope FROM grants WHERE holder = ? AND by_approval = 1", holder.lower())
        revoke(store, holder, [scope for (scope,) in approved])


def revoke(store: Store, holder: str, names: Iterable[str]) -> list[str]:
    """Take scopes away, and return those that were held."""
    revoked = []
    with store.transaction():
        for scope in expand(names):
            if store.execute("DELETE FROM grants WHERE holder = ? AND scope = ?", holder.lower(), scope):
                events.record(store, "", holder, "revoked", scope=scope)
                revoked.append(scope)
    return revoked


def missing(store: Store, goal: str, subject: str, scopes: Iterable[str]) -> list[str]:
    held = store.rows("SELECT scope FROM grants WHERE holder IN (?, ?)", goal.lower(), subject.lower())
    return [scope for scope in scopes if (scope,) not in held]


def require(store: Store, goal: str, subject: str, scopes: Iterable[str]) -> None:
    if lacking := missing(store, goal, subject, scopes):
        raise GrantMissingError(lacking, goal)


def listing(store: Store) -> dict[str, list[str]]:
    held: dict[str, list[str]] = {}
    for holder, scope in store.rows("SELECT holder, scope FROM grants ORDER BY holder, scope"):
        held.setdefault(holder, []).append(scope)
    return held
