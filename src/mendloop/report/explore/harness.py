"""Proposing todos for the graph's open nodes. A proposal starts nothing and permits nothing."""

from mendloop.kernel import goals, todos
from mendloop.kernel.records import Records
from mendloop.kernel.store import Store
from mendloop.report.explore.model import Node

MOST_OPEN = 5

# Every other open node already has a case or a todo that works on it.
_PROPOSALS = {
    ("issue", "candidate"): "Decide whether to take up {ref}: {title}",
    ("pull", "closed"): "{ref} was closed unmerged; find out why, and whether its issue needs another fix.",
    ("gap", "fixed"): "Try the fix of this capability gap in real use, then `mendloop todo verify {ref}`: {title}",
}
_PREFIX = "explore "
_MARKS = Records("explore_proposed", str)


def propose(store: Store) -> None:
    """Propose todos for the active goals that have switched the harness on. This is a background job."""
    for goal in goals.listing(store):
        if goal.status != "active" or not goal.explore_harness:
            continue
        from mendloop.report.explore.graph import graph, mark

        if (now := mark(store, goal.id)) != _MARKS.get(store, goal.id):
            nodes = graph(store, goal.id).nodes
            with store.transaction():
                _propose(store, goal.id, nodes)
                _MARKS.put(store, goal.id, now, goal.id)


def _propose(store: Store, goal: str, nodes: list[Node]) -> None:
    """Add each proposal once, newest first, and withdraw those whose node has moved on."""
    wanted = {f"{_PREFIX}{node.id}": node for node in reversed(nodes) if (node.kind, node.status) in _PROPOSALS}
    sql = "SELECT key, live FROM todos WHERE goal = ? AND key LIKE ?"
    made: dict[str, int] = dict(store.rows(sql, goal, f"{_PREFIX}%"))
    for key in [key for key, live in made.items() if live and key not in wanted]:
        todos.finish(store, key, "superseded")
    room = MOST_OPEN - sum(live for key, live in made.items() if key in wanted)
    for key in [key for key in wanted if key not in made][: max(room, 0)]:
        node = wanted[key]
        text = _PROPOSALS[node.kind, node.status].format(ref=node.ref, title=node.title)
        todos.add(store, goal, text, key=key, kind="proposal", priority=3)
