"""A cache of the metrics computed from a long event log, so that the next process reads only the later events."""

import sys
from array import array
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

from msgspec import Struct, msgpack

from mendloop.kernel import files
from mendloop.kernel.home import digest
from mendloop.kernel.store import Store
from mendloop.report.metrics import story
from mendloop.report.metrics.book import Book, Books
from mendloop.report.metrics.model import Output
from mendloop.report.metrics.story import Story

_STORIES = 5000  # in one part of the file, which is read a part at a time to save memory


class _Head(Struct):
    read_to: int
    mark: str
    books: int
    stories: int


class _Book(Struct):
    key: tuple[str, str]
    moments: dict[str, bytes]
    amounts: dict[str, bytes]
    outputs: list[Output]


def save(store: Store, every: Books, stories: dict[str, Story], read_to: int) -> None:
    def parts() -> Iterator[object]:
        yield _Head(read_to, _mark(store, read_to), len(every), len(told))
        for key, book in every.items():
            moments, amounts = ({name: s.tobytes() for name, s in of.items()} for of in (book.moments, book.amounts))
            yield _Book(key, moments, amounts, book.outputs)
        yield from (told[start : start + _STORIES] for start in range(0, len(told), _STORIES))

    told = list(stories.values())
    places = {book: n for n, book in enumerate(every.values())}
    content = bytearray()
    for part in map(msgpack.Encoder(enc_hook=places.__getitem__).encode, parts()):
        content += len(part).to_bytes(4) + part
    with suppress(OSError):
        store.home.folder("cache")
        files.write_whole(store.home.path("cache", "metrics"), content)  # type: ignore[arg-type]


def load(store: Store) -> tuple[Books, dict[str, Story], int]:
    """Load the cache. Return empty results unless it is whole, and was made from this very log by these very rules."""
    with suppress(OSError, LookupError, ValueError), store.home.path("cache", "metrics").open("rb") as file:
        head = msgpack.decode(_part(file), type=_Head)
        if head.mark == _mark(store, head.read_to):
            books = [_book(msgpack.decode(_part(file), type=_Book)) for _ in range(head.books)]
            return Books({(b.goal, b.repo): b for b in books}), _stories(file, books, head.stories), head.read_to
    return Books(), {}, 0


def _part(file: BinaryIO) -> bytes:
    return file.read(int.from_bytes(file.read(4)))


def _book(kept: _Book) -> Book:
    book = Book(*kept.key)
    book.moments.update({name: array("d", series) for name, series in kept.moments.items()})
    book.amounts.update({name: array("d", series) for name, series in kept.amounts.items()})
    book.outputs = kept.outputs
    return book


def _stories(file: BinaryIO, books: list[Book], count: int) -> dict[str, Story]:
    def book_at(_: type, place: Any) -> Any:
        return books[place]

    # A `Story` changes its pull request's state in place, so the two must be one object again.
    outputs = {(output.issue, output.opened_at): output for book in books for output in book.outputs}
    decode = msgpack.Decoder(list[Story], dec_hook=book_at).decode
    stories = {}
    for _ in range(0, count, _STORIES):
        for one in decode(_part(file)):
            one.pull = one.pull and outputs[one.subject, one.pull.opened_at]
            stories[one.subject if one.subject.islower() else one.subject.lower()] = one
    return stories


def _mark(store: Store, read_to: int) -> str:
    """Fingerprint the rules and the log. The last event's time tells it from another log of the same length."""
    last = store.rows("SELECT subject, kind, at FROM events WHERE id = ?", read_to)
    return digest(Path(story.__file__).read_bytes() + msgpack.encode((last, sys.byteorder)))
