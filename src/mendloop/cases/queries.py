"""Queries that read only the columns of the case table. They decode no case, so they stay quick in a large store."""

from typing import Any

from msgspec import Struct

from mendloop.kernel.store import Store

_MOST_SEARCH_WORDS = 8


class Summary(Struct, frozen=True):
    key: str
    id: str
    title: str
    driver: str
    stage: str
    awaits: str
    detail: str
    paused: int
    pull: int | None
    updated_at: float


def count_by_stage(store: Store) -> dict[str, int]:
    return dict(store.rows("SELECT stage, COUNT(*) FROM cases GROUP BY stage ORDER BY stage"))


def latest_awaiting(store: Store, awaits: str, limit: int) -> list[Summary]:
    return _summaries(store, "awaits = ? ORDER BY updated_at DESC LIMIT ?", awaits, limit)


def latest_in_stage(
    store: Store, stage: str, limit: int, *, search: str, repo: str, after: tuple[float, str] | None
) -> list[Summary]:
    """List a page of a stage's cases, newest first. `after` is the `updated_at` and `key` that ended the last page."""
    terms = [_mentions(word) for word in search.split()[:_MOST_SEARCH_WORDS]]
    if repo:
        terms.append(("repo = ?", [repo.lower()]))
    if after:
        terms.append(("(updated_at, key) < (?, ?)", list(after)))
    where = " AND ".join(["stage = ?", *(sql for sql, _ in terms)])
    parameters = [value for _, values in terms for value in values]
    return _summaries(store, f"{where} ORDER BY updated_at DESC, key DESC LIMIT ?", stage, *parameters, limit)


def open_in_relay(store: Store) -> list[Summary]:
    return _summaries(store, "driver = 'relay' AND awaits <> 'nothing' ORDER BY id")


def repositories(store: Store, where: str = "1 = 1") -> list[str]:
    """List the lower-case slugs of the repositories that have a case matching `where`."""
    rows = store.rows(f"SELECT DISTINCT repo FROM cases WHERE repo > '' AND {where} ORDER BY repo")
    return [repo for (repo,) in rows]


def first_in_each_repository(store: Store) -> list[str]:
    return [key for (key,) in store.rows("SELECT MIN(key) FROM cases WHERE repo <> '' GROUP BY repo")]


def is_ours(store: Store, case_id: str) -> bool:
    """Whether there is such a case, and mendloop itself has taken it up."""
    return _exists(store, "key = ? AND driver <> 'caller'", case_id.lower())


def is_running(store: Store, case_id: str) -> bool:
    return _exists(store, "key = ? AND paused = 0 AND awaits <> 'nothing'", case_id.lower())


def any_in_repository(store: Store, slug: str) -> bool:
    return _exists(store, "repo = ? AND driver <> 'caller'", slug.lower())


def any_in_goal(store: Store, goal: str) -> bool:
    return _exists(store, "goal = ?", goal)


def _exists(store: Store, where: str, parameter: str) -> bool:
    return bool(store.rows(f"SELECT 1 FROM cases WHERE {where} LIMIT 1", parameter))


def _summaries(store: Store, where: str, *parameters: Any) -> list[Summary]:
    columns = ", ".join(Summary.__struct_fields__)
    return [Summary(*row) for row in store.rows(f"SELECT {columns} FROM cases WHERE {where}", *parameters)]


def _mentions(word: str) -> tuple[str, list[Any]]:
    plain = word.replace("!", "!!").replace("%", "!%").replace("_", "!_")
    # Both databases fold only ASCII letters, so other alphabets are tried in each usual spelling.
    spellings = {s.encode().lower().decode() for s in (plain, plain.lower(), plain.capitalize(), plain.upper())}
    sql = " OR ".join(["LOWER(id || ' ' || title) LIKE ? ESCAPE '!'"] * len(spellings))
    return f"({sql})", [f"%{spelling}%" for spelling in spellings]
