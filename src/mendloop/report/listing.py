"""Cases, gates and todos a page at a time. No answer grows with the size of the store."""

from typing import Any

from msgspec import Struct

from mendloop.kernel import gates, goals, todos
from mendloop.kernel.store import Store

LANES = {"starting": "Starting", "working": "Being fixed", "review": "In review", "finished": "Finished"}

# Any other unfinished stage, as most of a relay's own, counts as working.
_LANE_OF = dict.fromkeys(("intake", "claiming", "starting", "baseline", "planning"), "starting")
_LANE_OF |= dict.fromkeys(("monitoring", "answering", "promoting"), "review")
_MOST_WORDS, _MOST_CHOICES = 8, 500


class Card(Struct, frozen=True):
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


class Stage(Struct, frozen=True):
    name: str
    lane: str
    count: int


class Lane(Struct, frozen=True):
    name: str
    count: int
    cards: list[Card]


def stages(store: Store) -> list[Stage]:
    """Every stage that has cases, in the order of the lanes."""
    found = []
    for name, count in store.rows("SELECT stage, COUNT(*) FROM cases GROUP BY stage ORDER BY stage"):
        ended = store.value("SELECT awaits FROM cases WHERE stage = ? LIMIT 1", name) == "nothing"
        found.append(Stage(name, "finished" if ended else _LANE_OF.get(name, "working"), count))
    return sorted(found, key=lambda stage: list(LANES).index(stage.lane))


def lanes(store: Store, every: list[Stage], limit: int) -> list[Lane]:
    members = {lane: [stage for stage in every if stage.lane == lane] for lane in LANES}
    return [Lane(lane, sum(s.count for s in own), cards(store, own, limit)) for lane, own in members.items()]


def cards(
    store: Store,
    among: list[Stage],
    limit: int,
    *,
    search: str = "",
    repo: str = "",
    after: tuple[float, str] | None = None,
) -> list[Card]:
    """The latest to change first. `after` is the `updated_at` and `key` of the last card of the page before."""
    terms: list[tuple[str, list[Any]]] = [_mentions(word) for word in search.split()[:_MOST_WORDS]]
    if repo:
        terms.append(("repo = ?", [repo.lower()]))
    if after:
        terms.append(("(updated_at, key) < (?, ?)", list(after)))
    where, parameters = "".join(f" AND {sql}" for sql, _ in terms), [value for _, values in terms for value in values]
    # One stage at a time, the index gives the order, so nothing is sorted however many cases there are.
    sql = f"""SELECT {", ".join(Card.__struct_fields__)} FROM cases WHERE stage = ?{where}
              ORDER BY updated_at DESC, key DESC LIMIT ?"""
    found = [Card(*row) for stage in among for row in store.rows(sql, stage.name, *parameters, limit)]
    return sorted(found, key=lambda card: (card.updated_at, card.key), reverse=True)[:limit]


def repos(store: Store) -> list[str]:
    sql = "SELECT DISTINCT repo FROM cases WHERE repo > '' ORDER BY repo LIMIT ?"
    return [repo for (repo,) in store.rows(sql, _MOST_CHOICES)]


def goal_names(store: Store) -> list[str]:
    """The one on which something last happened comes first."""
    latest = store.value("SELECT goal FROM events WHERE goal <> '' ORDER BY id DESC LIMIT 1")
    return sorted((goal.id for goal in goals.listing(store)), key=lambda name: name != latest)[:_MOST_CHOICES]


def revision(store: Store) -> int:
    """It grows whenever something happens."""
    return int(store.value("SELECT MAX(id) FROM events") or 0)


def count_gates(store: Store) -> int:
    return int(store.value("SELECT COUNT(*) FROM gates WHERE status = 'open'"))


def open_gates(store: Store, limit: int, skip: int = 0) -> list[gates.Gate]:
    """Oldest first, so that a new question never takes the place of one that is being read."""
    sql = "SELECT id FROM gates WHERE status = 'open' ORDER BY opened_at LIMIT ? OFFSET ?"
    return [gates.get(store, gate_id) for (gate_id,) in store.rows(sql, limit, skip)]


def todo_page(store: Store, limit: int, skip: int = 0, *, live: bool = True) -> list[todos.Todo]:
    """Unfinished ones with the most urgent first, or finished ones with the newest first."""
    order = "live = 1 ORDER BY priority, position" if live else "live <> 1 ORDER BY position DESC"
    return todos.select(store, f"{order} LIMIT ? OFFSET ?", limit, skip)


def todos_for_people(store: Store, limit: int) -> list[todos.Todo]:
    """What a person could do now, apart from answering gates."""
    where = """live = 1 AND runnable = 0 AND status <> 'waiting' AND data LIKE ? AND data NOT LIKE ?
               ORDER BY priority, position LIMIT ?"""
    return todos.select(store, where, '%"role":"user"%', '%"kind":"gate"%', limit)


def _mentions(word: str) -> tuple[str, list[Any]]:
    plain = word.replace("!", "!!").replace("%", "!%").replace("_", "!_")
    # Both databases fold only ASCII letters, so other alphabets are tried in each usual spelling.
    spellings = {s.encode().lower().decode() for s in (plain, plain.lower(), plain.capitalize(), plain.upper())}
    sql = " OR ".join(["LOWER(id || ' ' || title) LIKE ? ESCAPE '!'"] * len(spellings))
    return f"({sql})", [f"%{spelling}%" for spelling in spellings]
