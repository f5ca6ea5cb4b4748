"""Where messages go: the URLs of `[notify]`, and a private sinks file to which the store holds only a pointer."""

import contextlib
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from mendloop.kernel import files
from mendloop.kernel.errors import UsageError
from mendloop.kernel.home import Home, digest
from mendloop.kernel.inputs import read_json
from mendloop.kernel.records import Records
from mendloop.kernel.settings import Settings
from mendloop.kernel.store import Store
from mendloop.notify.base import Audience, Destination
from mendloop.notify.settings import NotifySettings
from mendloop.notify.window import Window

_POINTERS = Records("notification_sinks", str)
_NAME = "The notification sinks file"


class Hours(Struct, frozen=True):
    start: str
    end: str


class DeliveryPolicy(Struct, frozen=True):
    timezone: str
    allowed_local_time: Hours
    outside_window: Literal["queue_without_send"] = "queue_without_send"

    def __post_init__(self) -> None:
        self.window()

    def window(self) -> Window:
        return Window(self.allowed_local_time.start, self.allowed_local_time.end, self.timezone)


class SinksFile(Struct, frozen=True):
    sinks: Annotated[list[Destination], Meta(max_length=20)]
    receipts: list[str] = []
    """Deliveries that another installation has made."""
    delivery_policy: DeliveryPolicy | None = None

    def __post_init__(self) -> None:
        if len({(sink.sink_kind, sink.sink_instance_key) for sink in self.sinks}) < len(self.sinks):
            raise ValueError("two sinks have the same `sink_instance_key`")


class Route(Struct, frozen=True):
    destination: Destination
    window: Window | None
    pointer: str | None = None
    receipts: frozenset[str] = frozenset()

    def receipt(self, key: str) -> str:
        """Return the id of one message's delivery to this sink. It gives away nothing of either."""
        return "sha256:" + digest(f"{key}\n{self.destination.sink_kind}\n{self.destination.sink_instance_key}")


def read(pointer: str) -> SinksFile:
    return read_json(pointer, SinksFile, _NAME)


def point_at(home: Home, argument: str) -> str:
    """Check a JSON argument, and return the path at which a later process will find it."""
    sinks = read(argument)
    if not argument.lstrip().startswith("{") and (path := Path(argument).expanduser().resolve()).is_file():
        return str(path)
    content = msgspec.json.encode(sinks)
    path = home.folder("sinks") / f"{digest(content)[:16]}.json"
    files.write_whole(path, content)
    return str(path)


def register(store: Store, goal: str, argument: str | None) -> None:
    """Make a sinks file the default of a goal or, with None, forget it."""
    if argument is None:
        _POINTERS.delete(store, goal)
    else:
        _POINTERS.put(store, goal, point_at(store.home, argument), goal)


def registered(store: Store, goal: str) -> str | None:
    return _POINTERS.get(store, goal)


def remember_urls(store: Store) -> None:
    """Read every known sinks file, which makes its URLs known to the content scan."""
    kept = map(str, store.home.path("sinks").glob("*.json"))
    for pointer in {*_POINTERS.all(store).values(), *kept}:
        with contextlib.suppress(UsageError):
            read(pointer)


def routes(settings: Settings, pointer: str | None, audience: Audience) -> list[Route]:
    own = settings.section("notify", NotifySettings)
    given = own.urls if audience == "gate" else own.reviewer_urls
    urls = dict.fromkeys(url.strip() for url in given)
    found = [Route(Destination(sink_kind="apprise", sink_instance_key=digest(u), url=u), own.hours()) for u in urls]
    if pointer:
        file = read(pointer)
        window = file.delivery_policy.window() if file.delivery_policy else own.hours()
        found += [
            Route(sink, window, pointer, frozenset(file.receipts)) for sink in file.sinks if audience in sink.audiences
        ]
    return found
