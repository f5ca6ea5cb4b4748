"""Places outside that show a goal's graph."""

from collections.abc import Callable, Mapping, Sequence
from typing import Protocol

from mendloop.kernel.records import Records
from mendloop.kernel.store import Store
from mendloop.report.explore.model import Graph


class Publisher(Protocol):
    """It is made of parts that are written one by one: all the rows, say, or each stage's picture."""

    @property
    def name(self) -> str:
        """Names the destination, so that a new one gets everything again. It is shown, so it holds no secret."""

    def digests(self, graph: Graph) -> Mapping[str, str]:
        """The digest that each part should have. This makes no request."""

    def write(self, graph: Graph, part: str) -> None:
        """Write one part through the door and read it back, or raise a `MendloopError`.

        A part that was written earlier and is no longer among the digests is to be emptied.
        """


PublishersFor = Callable[[Store, str], Sequence[Publisher]]

CONFIGURED = Records("explore_has_sinks", bool)
"""By goal. Whoever configures a publisher sets it, so that other goals need not import that publisher's code."""
