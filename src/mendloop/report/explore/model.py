"""The graph as views and sinks take it. It holds no time and no state of a check, so a poll cannot change it."""

from typing import Literal

from msgspec import Struct

Lane = Literal["delivery", "capability"]
LANES: tuple[Lane, ...] = ("delivery", "capability")


class Node(Struct, frozen=True, kw_only=True, gc=False):
    id: str
    """Stable, and of letters, digits and `_` only."""
    lane: Lane
    kind: Literal["issue", "pull", "outcome", "gap", "todo"]
    ref: str
    """A short name, as `owner/repo#12`."""
    title: str
    status: str
    open: bool
    url: str | None = None
    case: str | None = None
    """The case to link to, if mendloop follows it."""


class Edge(Struct, frozen=True, gc=False):
    id: str
    source: str
    target: str
    relation: str


class Observed(Struct, frozen=True, gc=False):
    id: str
    node: str
    kind: Literal["reproduction", "validation", "outcome", "gap"]
    text: str


class Elsewhere(Struct, frozen=True, gc=False):
    """The far end of an edge, in an earlier stage."""

    id: str
    ref: str
    stage: int


class GraphStage(Struct, frozen=True, kw_only=True):
    number: int
    """The stage's number, from 1. New work joins the last stage."""
    lanes: dict[Lane, list[Node]]
    """The nodes by lane. An empty lane is left out."""
    edges: list[Edge]
    elsewhere: list[Elsewhere]
    digest: str

    @property
    def id(self) -> str:
        return f"stage_{self.number}"


class Graph(Struct, frozen=True, kw_only=True):
    goal: str
    nodes: list[Node]
    edges: list[Edge]
    findings: list[Observed]
    stages: list[GraphStage]
    digest: str
    """A digest of the nodes, edges and findings."""
