"""The interface of the outside places that show a goal's graph."""

from collections.abc import Callable, Mapping, Sequence
from typing import Protocol

from mendloop.kernel.records import Records
from mendloop.kernel.store import Store
from mendloop.report.explore.model import Graph


class Publisher(Protocol):
    """A place that shows the graph. It is written part by part: all the rows, say, or each stage's picture."""

    @property
    def name(self) -> str:
        """The destination's name, so that a new one gets everything again. It is shown, so it holds no secret."""

    def digests(self, graph: Graph) -> Mapping[str, str]:
        """Return the digest that each part should have. This makes no request."""

    def write(self, graph: Graph, part: str) -> None:
        """Write one part through the door and read it back, or raise a `MendloopError`.

        A part that was written earlier but is not among the digests is to be emptied.
        """


PublishersFor = Callable[[Store, str], Sequence[Publisher]]

CONFIGURED = Records("explore_has_sinks", bool)
"""The goals that have a publisher. Whoever configures one sets this, so other goals need not import its code."""
