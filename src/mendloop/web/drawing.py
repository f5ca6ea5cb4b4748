"""Where each node and link of one stage of the Explore graph goes in its picture."""

import unicodedata

from msgspec import Struct

from mendloop.report.explore.model import Edge, Elsewhere, GraphStage, Node

WIDTH = 304
HEIGHT = 58
_MARGIN = 36
_TOP = 48
_ACROSS = WIDTH + 96
_DOWN = HEIGHT + 36
# Delivery takes two columns, for issues and for what came of them. Capability takes the third.
_COLUMN = {"issue": 0, "pull": 1, "outcome": 1, "todo": 1, "gap": 2}


class Box(Struct, frozen=True):
    x: int
    y: int
    node: Node | Elsewhere


class Line(Struct, frozen=True):
    path: str
    label: str
    x: int
    y: int


class Picture(Struct, frozen=True):
    width: int
    height: int
    lanes: list[tuple[str, int, int]]
    """The name, left edge and width of each lane."""
    boxes: dict[str, Box]
    lines: list[Line]


def draw(stage: GraphStage) -> Picture:
    boxes = _place(stage)
    middle = _MARGIN + 2 * _ACROSS - 40
    lanes = [("Delivery", 0, middle - 12)]
    if "capability" in stage.lanes:
        lanes.append(("Capability", middle, WIDTH + 68))
    lines = [_route(edge, boxes, stage.edges) for edge in stage.edges]
    return Picture(sum(lanes[-1][1:]), max(box.y for box in boxes.values()) + _DOWN, lanes, boxes, lines)


def fit(text: str, columns: int) -> str:
    """Shorten a text to this many columns, since SVG neither wraps nor shortens text."""
    used = 0
    for position, character in enumerate(text):
        used += 2 if unicodedata.east_asian_width(character) in "WF" else 1
        if used > columns:
            return f"{text[:position].rstrip()}…"
    return text


def _place(stage: GraphStage) -> dict[str, Box]:
    """Place the nodes on a grid: a result beside its issue, and a gap as near as it can be to what revealed it."""
    cells = {far.id: (0, row) for row, far in enumerate(stage.elsewhere)}
    nodes = [node for lane in stage.lanes.values() for node in lane]
    for node in nodes:
        column = _COLUMN[node.kind]
        causes = [cells[e.source] for e in stage.edges if e.target == node.id and e.source in cells]
        if node.kind == "gap" or (causes and node.kind in ("pull", "outcome")):
            row = causes[0][1] if causes else 0
        else:
            row = 1 + max((row for _, row in cells.values()), default=-1)
        while (column, row) in cells.values():
            row += 1
        cells[node.id] = column, row
    every: list[Node | Elsewhere] = [*stage.elsewhere, *nodes]
    return {n.id: Box(_MARGIN + cells[n.id][0] * _ACROSS, _TOP + cells[n.id][1] * _DOWN, n) for n in every}


def _route(edge: Edge, boxes: dict[str, Box], edges: list[Edge]) -> Line:
    source = boxes[edge.source]
    target = boxes[edge.target]
    end = target.y + HEIGHT // 2
    if (target.x - source.x, target.y) == (_ACROSS, source.y):
        return Line(f"M{source.x + WIDTH} {end}H{target.x}", edge.relation, source.x + WIDTH + 8, end - 7)
    # Any other goes through the gaps between rows and columns, so that it never crosses a node.
    relations = list(dict.fromkeys(other.relation for other in edges if other.source == edge.source))
    start = source.x + 30 + 90 * (relations.index(edge.relation) % 3)
    gutter = source.y + HEIGHT + (27 if source.x == _MARGIN else 19)  # Neighbours must not share a line.
    channel = target.x - 14 - 5 * (source.y // _DOWN % 4)
    path = f"M{start} {source.y + HEIGHT}V{gutter}H{channel}V{end}H{target.x}"
    return Line(path, edge.relation, start + 6, source.y + HEIGHT + 14)
