"""Drawing a goal's graph from its outcomes and todos, and cutting it into stages."""

import re
from collections.abc import Iterator

import msgspec
from msgspec import Struct

from mendloop.fix.discovery import DISCOVERIES
from mendloop.kernel import events, goals, todos, words
from mendloop.kernel.effect import Content
from mendloop.kernel.home import digest
from mendloop.kernel.scan import scan
from mendloop.kernel.store import Store
from mendloop.kernel.todos import Todo
from mendloop.report.explore.model import LANES, Edge, Elsewhere, Graph, GraphStage, Node, Observed
from mendloop.report.outcomes import Outcome, outcomes

_TITLE_BYTES = 120
_MENTION = rf"(?<![\w.-])({goals.REPO})?(?:#|/(?:issues|pulls?)/)(\d+)\b"


class _Piece(Struct, gc=False):
    """Nodes that stay in one stage."""

    at: float
    nodes: list[Node]
    room: int
    """The places that it takes. An issue keeps one for its result, which would otherwise shift every later node."""


class _Sketch:
    def __init__(self, store: Store, goal: str) -> None:
        self.store = store
        self.goal = goal
        self.pieces: list[_Piece] = []
        self.edges: dict[str, Edge] = {}
        self.findings: list[Observed] = []
        self.named: dict[str, str] = {}
        """The node of each todo's id and each `owner/repo#N`."""

    def id(self, kind: str, name: str) -> str:
        return f"{kind}_{digest(f'{self.goal} {name}')[:12]}"

    def link(self, source: str | None, relation: str, target: str | None) -> None:
        if source and target and source != target:
            edge_id = f"{source}__{target}"
            self.edges.setdefault(edge_id, Edge(edge_id, source, target, relation))

    def add_cards(self) -> None:
        discoveries = DISCOVERIES.all(self.store, self.goal).values()
        first_names = {found.subject.lower(): found.placeholder.lower() for found in discoveries if not found.reused}
        for card in outcomes(self.store, self.goal):
            self._add_card(card, first_names.get(card.key.lower(), card.key.lower()))
        for found in discoveries:
            self.link(self.named.get(str(found.found_in).lower()), "revealed", self.named.get(found.subject.lower()))

    def _add_card(self, card: Outcome, name: str) -> None:
        nodes = []
        if "#pull_" not in card.key:
            nodes.append(_issue(self.id("issue", name), card))
            self.named[card.key.lower()] = nodes[0].id
        if card.pull:
            nodes.append(_pull(self.id("pull", str(card.pull_url).lower()), card))
            self.named[nodes[-1].ref.lower()] = nodes[-1].id
        elif card.result:
            nodes.append(_ending(self.id("outcome", name), card))
        first = nodes[0].id
        last = nodes[-1].id
        self.link(first, "led to", last)
        self.pieces.append(_Piece(card.created_at, nodes, 2))
        if card.reproduction != "unknown":
            self.findings.append(Observed(f"{first}_reproduction", first, "reproduction", card.reproduction))
        if card.validation not in ("unknown", "not_run"):
            self.findings.append(Observed(f"{first}_validation", first, "validation", card.validation))
        if card.result:
            self.findings.append(Observed(f"{last}_outcome", last, "outcome", card.result))

    def add_todos(self) -> None:
        """Add nodes for capability gaps, todos that wait for a merge, and both sides of a supersession."""
        linked = " OR ".join(f"""data LIKE '%"{field}":"%'""" for field in ("gap", "resume_when", "supersedes"))
        found = todos.select(self.store, f"goal = ? AND ({linked}) ORDER BY position", self.goal)
        known = {todo.id for todo in found}
        # A plain todo enters the graph when it is superseded, not back when it was added.
        timed = [(todo.created_at, todo) for todo in found]
        timed += [
            (at, todos.get(self.store, t.supersedes)) for at, t in timed if t.supersedes and t.supersedes not in known
        ]
        for at, todo in timed:
            node = self._todo(todo)
            self.named[todo.id] = node.id
            self.pieces.append(_Piece(at, [node], 1))
            if todo.gap:
                self.findings.append(Observed(f"{node.id}_gap", node.id, "gap", node.status))
        goal = goals.find(self.store, self.goal)
        for _, todo in timed:
            self._link_todo(todo, goal.repo if goal and not goal.other_repos else None)

    def _todo(self, todo: Todo) -> Node:
        status = "open" if todo.live else str(todo.status)
        if todo.gap and todo.live:
            status = "claimed" if todo.claimed_by else "found"
        elif todo.gap and status == "done":
            status = "verified" if events.happened(self.store, f"gap_verified:{todo.gap}") else "fixed"
        return Node(
            id=self.id("todo", todo.id),
            lane="capability" if todo.gap else "delivery",
            kind="gap" if todo.gap else "todo",
            ref=todo.id,
            title=_public_title(todo),
            status=status,
            open=todo.live or status == "fixed",
        )

    def _link_todo(self, todo: Todo, only_repo: str | None) -> None:
        node = self.named[todo.id]
        named = self.named.get
        self.link(named(todo.supersedes or ""), "superseded by", node)
        self.link(node, "followed by", named(todo.successor or ""))
        self.link(named((todo.resume_when or "").removeprefix("pr_merged:")), "unblocks", node)
        relation = "revealed" if todo.gap else "concerns"
        self.link(named((todo.subject or "").lower()), relation, node)
        for repo, number in re.findall(_MENTION, todo.text[:2000]):
            self.link(named(f"{repo or only_repo}#{number}".lower()), relation, node)


def graph(store: Store, goal: str) -> Graph:
    """Build a goal's graph from the store, whether or not the goal keeps its graph current elsewhere."""
    sketch = _Sketch(store, goals.name(goal))
    sketch.add_cards()
    sketch.add_todos()
    groups = list(_cut(sketch.pieces, goals.or_default(store, goal).stage_capacity))
    nodes = [node for group in groups for node in group]
    edges = list(sketch.edges.values())
    return Graph(
        goal=sketch.goal,
        nodes=nodes,
        edges=edges,
        findings=sketch.findings,
        stages=_stages(groups, edges),
        digest=_digest(nodes, edges, sketch.findings),
    )


def mark(store: Store, goal: str) -> str:
    """Return a cheap fingerprint that changes whenever the graph may have changed."""
    sql = "SELECT COUNT(*), MAX(updated_at) FROM records WHERE kind = ? AND goal = ?"
    said = store.rows(sql, DISCOVERIES.kind, goal)
    return _digest(store.value("SELECT MAX(id) FROM events"), said)


def _issue(node_id: str, card: Outcome) -> Node:
    taken_up = card.case or card.route or card.pull
    status = "selected" if taken_up else "candidate"
    if card.stage == "discovered":
        status = "discovered"
    return Node(
        id=node_id,
        lane="delivery",
        kind="issue",
        ref=card.case or card.key,
        title=words.clip(card.title, _TITLE_BYTES),
        status="reproduced" if card.reproduction == "confirmed" else status,
        open=not card.result,
        url=card.issue_url,
        case=card.case,
    )


def _pull(node_id: str, card: Outcome) -> Node:
    status = card.result if card.result in ("merged", "closed", "cancelled") else "open"
    return Node(
        id=node_id,
        lane="delivery",
        kind="pull",
        ref=f"{card.repo}#{card.pull}",
        title="Pull request",
        status=str(status),
        open=status == "open",
        url=card.pull_url,
        case=card.case,
    )


def _ending(node_id: str, card: Outcome) -> Node:
    ref = card.case or card.key
    status = str(card.result)
    return Node(
        id=node_id,
        lane="delivery",
        kind="outcome",
        ref=ref,
        title="No pull request",
        status=status,
        open=False,
        case=card.case,
    )


def _public_title(todo: Todo) -> str:
    """Return a todo's title, unless the scan objects. Unlike an issue's, its text was never meant for the public."""
    line = todo.text.partition("\n")[0][:2000]
    return "(private text)" if scan([Content(todo.id, line)]) else words.clip(line, _TITLE_BYTES)


def _cut(pieces: list[_Piece], capacity: int) -> Iterator[list[Node]]:
    nodes: list[Node] = []
    used = 0
    for piece in sorted(pieces, key=lambda piece: piece.at):
        if used + piece.room > capacity:
            yield nodes
            nodes = []
            used = 0
        nodes += piece.nodes
        used += piece.room
    if nodes:
        yield nodes


def _stages(groups: list[list[Node]], edges: list[Edge]) -> list[GraphStage]:
    places = {node.id: Elsewhere(node.id, node.ref, n) for n, group in enumerate(groups, 1) for node in group}
    drawn: list[list[Edge]] = [[] for _ in groups]
    for edge in edges:  # in the later stage of its two, so that new work leaves old pictures as they are
        drawn[max(places[edge.source].stage, places[edge.target].stage) - 1].append(edge)
    stages = []
    for number, (group, own) in enumerate(zip(groups, drawn, strict=True), 1):
        lanes = {lane: nodes for lane in LANES if (nodes := [node for node in group if node.lane == lane])}
        ends = dict.fromkeys(end for edge in own for end in (edge.source, edge.target))
        far = [places[end] for end in ends if places[end].stage != number]
        stages.append(GraphStage(number=number, lanes=lanes, edges=own, elsewhere=far, digest=_digest(lanes, own, far)))
    return stages


def _digest(*parts: object) -> str:
    return digest(msgspec.json.encode(parts))[:32]
