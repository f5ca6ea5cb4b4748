"""The rows of one namespace, from the store or from an answer of `issue-fix outcome` or `issue-fix metrics`."""

from datetime import datetime

from msgspec import Struct
from msgspec.structs import replace

from mendloop.kernel import words
from mendloop.kernel.errors import UsageError
from mendloop.kernel.inputs import read_json
from mendloop.kernel.store import Store
from mendloop.lark import kanban, rows
from mendloop.report import outcomes
from mendloop.report.explore.graph import graph
from mendloop.report.metrics import model as metrics
from mendloop.report.outcomes import Outcome


class _Projection(Struct, frozen=True):
    outcome: Outcome | None = None
    outcomes: list[Outcome] | None = None
    impact_rows: list[metrics.Row] | None = None
    since: datetime | None = None
    until: datetime | None = None

    def __post_init__(self) -> None:
        if sum(part is not None for part in (self.outcome, self.outcomes, self.impact_rows)) != 1:
            raise ValueError("it needs one of `outcome`, `outcomes` and `impact_rows`")


def derive(store: Store, goal: str, kind: str) -> tuple[str, list[rows.Row]]:
    """Return the namespace for a kind of row, and all its rows from the store."""
    if kind not in (*kanban.KINDS, "explore"):
        raise UsageError(f"With no JSON, --source-id is explore, {', '.join(kanban.KINDS)}; choose one.")
    found = rows.of_graph(graph(store, goal)) if kind == "explore" else kanban.derived(store, goal, [kind], None, ())
    return rows.source(kind, goal), list(found)


def read(store: Store, goal: str, argument: str, source_id: str | None) -> tuple[str, list[rows.Row]]:
    """Return the namespace and the rows of a `--projection-json` argument."""
    given = read_json(argument, _Projection, "--projection-json")
    own = words.name(source_id, "--source-id", 64) if source_id else None
    if given.impact_rows is not None:
        namespace = rows.source("impact", goal, own or "supplied")
        period = "..".join(f"{end:%Y-%m-%d}" if end else "" for end in (given.since, given.until)).strip(".")
        return namespace, [rows.of_metric(namespace, period or "all", row) for row in given.impact_rows]
    namespace = rows.source("outcomes", goal, own)
    known = {card.key: card for card in outcomes.outcomes(store, goal)}
    cards = [given.outcome] if given.outcome else given.outcomes or []
    return namespace, [rows.of_outcome(namespace, known.get(card.key.lower()) or _doubted(card)) for card in cards]


def _doubted(card: Outcome) -> Outcome:
    """Mark a supplied card's `passed` as `unverified`, since only a proof makes a card `passed`."""
    tags = tuple(tag.replace("validation_passed", "validation_unverified") for tag in card.context_tags)
    validation = "unverified" if card.validation == "passed" else card.validation
    return replace(card, key=card.key.lower(), validation=validation, context_tags=tags)
