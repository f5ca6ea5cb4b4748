"""One stage as a Mermaid flowchart."""

import re

from mendloop.report.explore.model import GraphStage, Node

# Mermaid reads Markdown, HTML, icons and formulas inside a quoted label, and even the statement `direction TB`.
_SYNTAX = r"[^\w ,/()'?-]|_|(?<=direction) "


def mermaid(stage: GraphStage) -> str:
    lines = ["flowchart LR"]
    for lane, nodes in stage.lanes.items():
        lines += [f'  subgraph {lane}["{lane.capitalize()}"]', *(f"    {_node(node)}" for node in nodes), "  end"]
    lines += [f'  {far.id}(["Stage {far.stage}<br/>{_text(far.ref)}"])' for far in stage.elsewhere]
    lines += [f"  {edge.source} -->|{edge.relation}| {edge.target}" for edge in stage.edges]
    return "\n".join(lines)


def _node(node: Node) -> str:
    label = "<br/>".join(_text(part) for part in (node.ref, node.title, node.status) if part)
    return f'{node.id}("{label}")' if node.open else f'{node.id}["{label}"]'


def _text(words: str) -> str:
    return re.sub(_SYNTAX, lambda found: f"#{ord(found[0])};", words)
