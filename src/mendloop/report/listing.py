"""Cases, gates and todos a page at a time. No answer grows with the size of the store."""

from msgspec import Struct

from mendloop.cases import queries
from mendloop.cases.queries import Summary
from mendloop.cases.stages import STAGES
from mendloop.kernel import gates, goals, todos
from mendloop.kernel.store import Store

LANES = {"starting": "Starting", "working": "Being fixed", "review": "In review", "finished": "Finished"}

_MOST_CHOICES = 500


class StageCount(Struct, frozen=True):
    name: str
    lane: str
    count: int


class Lane(Struct, frozen=True):
    name: str
    count: int
    cards: list[Summary]


def stages(store: Store) -> list[StageCount]:
    """List every stage that has cases, in the order of the lanes."""
    found = [StageCount(name, STAGES[name].lane, count) for name, count in queries.count_by_stage(store).items()]
    return sorted(found, key=lambda stage: list(LANES).index(stage.lane))


def lanes(store: Store, every: list[StageCount], limit: int) -> list[Lane]:
    members = {lane: [stage for stage in every if stage.lane == lane] for lane in LANES}
    return [Lane(lane, sum(s.count for s in own), cards(store, own, limit)) for lane, own in members.items()]


def cards(
    store: Store,
    among: list[StageCount],
    limit: int,
    *,
    search: str = "",
    repo: str = "",
    after: tuple[float, str] | None = None,
) -> list[Summary]:
    """List the cases in these stages, the latest to change first."""
    found = []
    for stage in among:  # One stage at a time, the index gives the order, however many cases there are.
        found += queries.latest_in_stage(store, stage.name, limit, search=search, repo=repo, after=after)
    return sorted(found, key=lambda card: (card.updated_at, card.key), reverse=True)[:limit]


def repos(store: Store) -> list[str]:
    return queries.repositories(store)[:_MOST_CHOICES]


def goal_names(store: Store) -> list[str]:
    """List the goals' names. The one on which something last happened comes first."""
    latest = store.value("SELECT goal FROM events WHERE goal <> '' ORDER BY id DESC LIMIT 1")
    return sorted((goal.id for goal in goals.listing(store)), key=lambda name: name != latest)[:_MOST_CHOICES]


def revision(store: Store) -> int:
    """Return a number that grows whenever something happens."""
    return int(store.value("SELECT MAX(id) FROM events") or 0)


def count_gates(store: Store) -> int:
    return int(store.value("SELECT COUNT(*) FROM gates WHERE status = 'open'"))


def open_gates(store: Store, limit: int, skip: int = 0) -> list[gates.Gate]:
    """List open gates, oldest first, so that a new question never takes the place of one that is being read."""
    sql = "SELECT id FROM gates WHERE status = 'open' ORDER BY opened_at LIMIT ? OFFSET ?"
    return [gates.get(store, gate_id) for (gate_id,) in store.rows(sql, limit, skip)]


def todo_page(store: Store, limit: int, skip: int = 0, *, live: bool = True) -> list[todos.Todo]:
    """List unfinished todos with the most urgent first, or finished ones with the newest first."""
    order = "live = 1 ORDER BY priority, position" if live else "live <> 1 ORDER BY position DESC"
    return todos.select(store, f"{order} LIMIT ? OFFSET ?", limit, skip)


def todos_for_people(store: Store, limit: int) -> list[todos.Todo]:
    """List the todos that a person could do at once, apart from answering gates."""
    where = """live = 1 AND runnable = 0 AND status <> 'waiting' AND data LIKE ? AND data NOT LIKE ?
               ORDER BY priority, position LIMIT ?"""
    return todos.select(store, where, '%"role":"user"%', '%"kind":"gate"%', limit)
