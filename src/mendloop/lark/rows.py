"""Outcomes, todos, metrics and the Explore graph as rows of the kanban's table."""

from collections.abc import Container, Iterator
from typing import Any

from msgspec import Struct

from mendloop.kernel import todos, words
from mendloop.kernel.store import Store
from mendloop.lark.schema import CHOICES, FIELDS, LINK, NUMBER
from mendloop.report.explore.model import Graph
from mendloop.report.metrics import model as metrics
from mendloop.report.outcomes import Outcome

Cells = dict[str, Any]


class Row(Struct, frozen=True, gc=False):
    key: str
    cells: Cells
    """The fields that mendloop fills in this row. A person may use the others."""


def source(kind: str, goal: str, own: str | None = None) -> str:
    """Return the name of a namespace of rows. Reconciling one never touches another."""
    return f"{kind}:{goal}" + (f"|{own}" if own else "")


def of_outcome(namespace: str, card: Outcome) -> Row:
    facts = {"reproduction": card.reproduction, "checks": card.checks, "review": card.review}
    facts |= {"commit": (card.commit or "")[:12], "files": ", ".join(card.changed_files[:10])}
    facts |= {"outputs": " ".join(card.outputs), "risks": " ".join(card.risks)}
    cells: Cells = {"Repository": card.repo, "Issue": card.issue_url, "Pull Request": card.pull_url}
    cells |= {"Route": card.route, "Stage": card.stage, "Validation": card.validation, "Outcome": card.result}
    cells |= {"Context Tags": card.context_tags, "Next Action": card.next_action}
    cells["Evidence"] = "; ".join(f"{name}: {fact}" for name, fact in facts.items() if fact not in ("", "unknown"))
    return _row(namespace, card.key, "Issue Fix", card.title or card.key, cells)


def of_todos(store: Store, goal: str, limit: int | None, shown: Container[str]) -> Iterator[Row]:
    """Yield rows for the most urgent unfinished todos, and for all that are `shown`, so that no card goes stale."""
    namespace = source("todos", goal)
    for place, todo in enumerate(todos.listing(store, goal, finished=True)):
        if (todo.live and (limit is None or place < limit)) or _key(namespace, todo.id) in shown:
            cells: Cells = {"Status": todo.status, "Priority": todo.priority, "Owner": todo.claimed_by or todo.role}
            cells |= {"Next Action": todo.blocker or todo.resume_when, "Evidence": todo.note}
            yield _row(namespace, todo.id, "Todo", todo.text, cells)


def of_metric(namespace: str, period: str, row: metrics.Row) -> Row:
    cells: Cells = {"Period": period, "Metric Group": row.metric_group, "Unit": row.unit}
    cells |= {"Baseline": row.baseline, "Current": row.current, "Delta": row.delta}
    cells |= {"Numerator": row.numerator, "Denominator": row.denominator}
    cells |= {"Metric Source": row.source, "Source URL": row.source_url, "Missing Reason": row.missing_reason}
    cells["Updated At"] = row.updated_at and int(row.updated_at.timestamp()) * 1000
    return _row(namespace, f"{period} {row.metric_id}", "Metric", row.metric, cells)


def of_graph(graph: Graph) -> Iterator[Row]:
    namespace = source("explore", graph.goal)
    names = {node.id: node.ref for node in graph.nodes}
    for node in graph.nodes:
        cells: Cells = {"Status": node.status, "Context Tags": (node.lane, node.kind), "Source URL": node.url}
        yield _row(namespace, f"node {node.id}", "Node", f"{node.ref} {node.title}", cells)
    for edge in graph.edges:
        title = f"{names[edge.source]} → {names[edge.target]}"
        yield _row(namespace, f"edge {edge.id}", "Edge", title, {"Context Tags": (edge.relation,)})
    for finding in graph.findings:
        cells = {"Context Tags": (finding.kind,), "Evidence": names[finding.node]}
        yield _row(namespace, f"finding {finding.id}", "Finding", finding.text, cells)


def plain(field: str, value: Any) -> Any:
    """Normalise a cell's value, so that what we want and what Lark gives back can be compared."""
    kind = FIELDS[field]
    if isinstance(value, dict):
        value = value.get("link")
    elif isinstance(value, list) and kind != CHOICES:
        value = "".join(str(piece.get("text", "")) for piece in value if isinstance(piece, dict))
    if value is None or value in ("", [], ()):
        return None
    if kind == CHOICES:
        return sorted(set(map(_line, value)))
    if kind == NUMBER:
        return round(float(value), 4)
    if kind == LINK and not str(value).startswith(("https://", "http://")):
        return None
    return _line(value) or None if isinstance(value, str) else value


def _line(text: str) -> str:
    line = " ".join(text.split())
    return line if len(line) <= 600 and line.isprintable() else " ".join(words.clip(line, 600).split())


def _key(namespace: str, name: str) -> str:
    return _line(f"{namespace} {name}")


def _row(namespace: str, name: str, kind: str, title: str, cells: Cells) -> Row:
    key = _key(namespace, name)
    cells |= {"Title": title, "Work Item Type": kind, "Key": key, "Source": namespace}
    return Row(key, {field: plain(field, value) for field, value in cells.items()})
