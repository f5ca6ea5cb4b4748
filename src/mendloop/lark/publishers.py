"""The Explore graph in Lark: its rows in the kanban's table, and a section with a whiteboard for each stage."""

from collections.abc import Sequence

from msgspec import Struct, field
from msgspec.structs import replace

from mendloop.kernel import locks
from mendloop.kernel.errors import UsageError
from mendloop.kernel.home import digest
from mendloop.kernel.records import Records
from mendloop.kernel.store import Store
from mendloop.lark import kanban, rows
from mendloop.lark.api import Api, connect
from mendloop.lark.writer import Writer, token_in, withheld
from mendloop.report.explore.mermaid import mermaid
from mendloop.report.explore.model import Graph, GraphStage
from mendloop.report.explore.publishers import CONFIGURED, Publisher

_HEADING = 4
_WHITEBOARD = 43
_MERMAID = 2
_EMPTY = 'flowchart LR\n  empty["-"]'


class Document(Struct, frozen=True):
    bot: str
    token: str
    first_whiteboard: str | None = None


class _Run(Struct):
    content: str = ""


class _Element(Struct):
    text_run: _Run = field(default_factory=_Run)


class _Heading(Struct):
    elements: list[_Element] = []


class _Whiteboard(Struct):
    token: str


class _Block(Struct):
    heading2: _Heading | None = None
    board: _Whiteboard | None = None


class _Syntax(Struct):
    code: str = ""


class _Node(Struct):
    syntax: _Syntax | None = None


class _Nodes(Struct):
    nodes: list[_Node] | None = None


_DOCUMENTS = Records("lark_document", Document)


def for_goal(store: Store, goal: str) -> Sequence[Publisher]:
    board = kanban.BOARDS.get(store, goal)
    document = _DOCUMENTS.get(store, goal)
    return [*([_Rows(store, board)] if board else []), *([_Pictures(store, document)] if document else [])]


def configure(store: Store, goal: str, bot: str | None, document: str, whiteboard: str | None, keep: bool) -> Document:
    """Check that the bot can read the document and, with `keep`, make it the goal's."""
    known = _DOCUMENTS.get(store, goal) or kanban.BOARDS.get(store, goal)
    if not (bot := bot or (known.bot if known else None)):
        raise UsageError(f"The goal {goal} has no Lark bot yet; give --bot.")
    first = token_in(whiteboard, "board", "--whiteboard-token") if whiteboard else None
    chosen = Document(bot, token_in(document, "docx", "--docx-token"), first)
    api = connect(store.home, bot)
    _find_whiteboard(api, chosen, ())
    if first:
        _drawings(api, first)
    if keep:
        with store.transaction():
            _DOCUMENTS.put(store, goal, chosen, goal)
            CONFIGURED.put(store, goal, True, goal)
    return chosen


class _Rows:
    def __init__(self, store: Store, board: kanban.Board) -> None:
        self._store = store
        self.name = f"lark_rows_{digest(board.base + board.table)[:8]}"

    def digests(self, graph: Graph) -> dict[str, str]:
        return {"rows": graph.digest}

    def write(self, graph: Graph, part: str) -> None:
        kanban.sync(self._store, graph.goal, lambda _: rows.of_graph(graph))


class _Pictures:
    def __init__(self, store: Store, document: Document) -> None:
        self._store = store
        self._document = document
        self.name = f"lark_pictures_{digest(f'{document.token} {document.first_whiteboard}')[:8]}"

    def digests(self, graph: Graph) -> dict[str, str]:
        return {stage.id: stage.digest for stage in graph.stages}

    def write(self, graph: Graph, part: str) -> None:
        writer = Writer(self._store, graph.goal, connect(self._store.home, self._document.bot))
        stage = next((_fit_to_leave(self._store, stage) for stage in graph.stages if stage.id == part), None)
        code = mermaid(stage) if stage else _EMPTY
        body = {"plant_uml_code": code, "syntax_type": _MERMAID, "parse_mode": 1, "overwrite": True}
        with locks.alone(self._store, self.name):
            board = self._whiteboard(writer, part.rpartition("_")[2])
            writer.make(
                f"{board} {code}",
                lambda: writer.api.request("POST", f"/board/v1/whiteboards/{board}/nodes/plantuml", body),
                lambda: _drawings(writer.api, board) == [code.split()],
                [*code.splitlines(), *(_texts(stage) if stage else ())],
                overwrites=True,
            )

    def _whiteboard(self, writer: Writer, number: str) -> str:
        api = writer.api
        document = self._document
        if number == "1" and document.first_whiteboard:
            return document.first_whiteboard
        titles = (f"Stage {number} · {writer.goal}", f"阶段 {number} · {writer.goal}")
        heading = {"elements": [{"text_run": {"content": titles[api.bot.chinese]}}]}
        section = {
            "children": [{"block_type": _HEADING, "heading2": heading}, {"block_type": _WHITEBOARD, "board": {}}]
        }
        writer.make(
            f"{document.token} {titles[0]}",
            lambda: api.request("POST", _children(document), section),
            lambda: _find_whiteboard(api, document, titles),
            titles,
        )
        return str(_find_whiteboard(api, document, titles))


def _children(document: Document) -> str:
    return f"/docx/v1/documents/{document.token}/blocks/{document.token}/children"


def _find_whiteboard(api: Api, document: Document, titles: Sequence[str]) -> str | None:
    """Find the whiteboard right under a heading with one of these titles. Any other may be a person's own."""
    under = False
    for block in api.each(_children(document), _Block, page_size=500):
        if under and block.board:
            return block.board.token
        under = bool(block.heading2 and "".join(each.text_run.content for each in block.heading2.elements) in titles)
    return None


def _drawings(api: Api, whiteboard: str) -> list[list[str]]:
    nodes = api.call("GET", f"/board/v1/whiteboards/{whiteboard}/nodes", _Nodes).nodes
    return [node.syntax.code.split() for node in nodes or () if node.syntax and node.syntax.code]


def _texts(stage: GraphStage) -> list[str]:
    """Return a stage's texts without Mermaid's escapes, which would hide a secret from the scan."""
    return [
        " ".join(text.split()) for nodes in stage.lanes.values() for node in nodes for text in (node.ref, node.title)
    ]


def _fit_to_leave(store: Store, stage: GraphStage) -> GraphStage:
    stand_ins = withheld(store, _texts(stage))
    lanes = {
        lane: [replace(node, title=stand_ins.get(" ".join(node.title.split()), node.title)) for node in nodes]
        for lane, nodes in stage.lanes.items()
    }
    return replace(stage, lanes=lanes)
