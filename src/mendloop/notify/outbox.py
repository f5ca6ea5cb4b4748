"""The queue of messages. `post` puts one in for each sink, and `flush` sends those that are due."""

import time
from collections.abc import Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from mendloop.kernel import blobs, clock, door, events, goals, grants
from mendloop.kernel.effect import Content
from mendloop.kernel.errors import MendloopError, PersonNeededError, StaleError, ThrottledError, UsageError
from mendloop.kernel.records import Records
from mendloop.kernel.settings import Settings
from mendloop.kernel.store import Store
from mendloop.notify import destinations
from mendloop.notify.base import Audience, Delivery, Message, Sink, Status
from mendloop.notify.destinations import Route
from mendloop.notify.window import Window

__all__ = ["Delivery", "Message", "flush", "post", "withdraw"]

KEPT_SECONDS = 7 * 86400
FIRST_RETRY_SECONDS = 30
LONGEST_RETRY_SECONDS = 3600
CLAIM_SECONDS = 120


class Queued(Struct, frozen=True, kw_only=True):
    receipt: str
    key: str
    goal: str
    subject: str
    audience: Audience
    sink_kind: str
    pointer: str | None
    window: Window | None
    """The caller's own window, which replaces the configured one."""
    message: str
    """The digest of the message among the blobs."""
    expires_at: float
    retry_at: float = 0.0
    failures: int = 0
    problem: str = ""

    def delivery(self, status: Status, detail: str = "", due_at: float | None = None) -> Delivery:
        names = {"key": self.key, "sink_kind": self.sink_kind, "receipt": self.receipt}
        return Delivery(**names, status=status, detail=detail, due_at=due_at)


QUEUE = Records("notification", Queued)


def post(
    store: Store,
    settings: Settings,
    goal: str,
    subject: str,
    message: Message,
    *,
    sinks: str | None = None,
    window: Window | None = None,
    hold: str | None = None,
    preview: bool = False,
) -> list[Delivery]:
    """Queue a message once for each sink of its audience.

    `sinks` points at a sinks file in place of the goal's. `window` replaces the configured hours. `hold` is a reason
    to queue nothing yet. A `preview` writes nothing.
    """
    deliveries = []
    for route in destinations.routes(settings, sinks or destinations.registered(store, goal), message.audience):
        item = Queued(
            receipt=route.receipt(message.key),
            key=message.key,
            goal=goal,
            subject=subject,
            audience=message.audience,
            sink_kind=route.destination.sink_kind,
            pointer=route.pointer,
            window=window,
            message="",
            expires_at=time.time() + KEPT_SECONDS,
        )
        if item.receipt in route.receipts or door.receipt(store, f"notify:{item.receipt}"):
            deliveries.append(item.delivery("already_notified"))
        elif hold:
            deliveries.append(item.delivery("gate_required", hold))
        elif preview:
            deliveries.append(item.delivery("preview_ready", due_at=_due_at(item, route, time.time())))
        else:
            deliveries.append(_enqueue(store, item, route, message))
    return deliveries


def flush(store: Store, settings: Settings, extra_sinks: Sequence[Sink] = ()) -> list[Delivery]:
    """Send what is due, oldest first, and return what changed. A sink kind that is not given here stays queued."""
    queue = sorted(QUEUE.all(store).values(), key=lambda item: item.expires_at)
    if not queue:
        return []
    from mendloop.notify.apprise_sink import AppriseSink

    every: list[Sink] = [AppriseSink(), *extra_sinks]
    sinks = {sink.kind: sink for sink in every}
    return [delivery for item in queue if (delivery := _attempt(store, settings, sinks, item))]


def withdraw(store: Store, key: str) -> None:
    """Drop what has not been sent of a message that is no longer true."""
    for item in QUEUE.all(store).values():
        if item.key == key:
            _remove(store, item)


def _enqueue(store: Store, item: Queued, route: Route, message: Message) -> Delivery:
    with store.transaction():
        if earlier := QUEUE.get(store, item.receipt):
            item = replace(earlier, pointer=item.pointer, window=item.window)
        else:
            item = replace(item, message=blobs.put(store, item.receipt, message))
        QUEUE.put(store, item.receipt, item, item.goal)
    if grants.missing(store, item.goal, item.subject, ["notify"]):
        return item.delivery("gate_required", str(grants.GrantMissingError(["notify"], item.goal)))
    now = time.time()
    due_at = _due_at(item, route, now)
    if earlier:
        return item.delivery("already_queued", item.problem, due_at)
    return item.delivery("queued_until_window" if due_at > now else "queued", due_at=due_at)


def _due_at(item: Queued, route: Route, now: float) -> float:
    window = item.window or route.window
    earliest = now if clock.is_over(item.retry_at, LONGEST_RETRY_SECONDS) else item.retry_at
    return window.opens_at(earliest) if window else earliest


def _attempt(store: Store, settings: Settings, sinks: Mapping[str, Sink], item: Queued) -> Delivery | None:
    now = time.time()
    if now > item.expires_at:
        return _give_up(store, item, f"It was dropped after a week in the queue. {item.problem}".strip())
    if not clock.is_over(item.retry_at, LONGEST_RETRY_SECONDS) or item.sink_kind not in sinks:
        return None
    try:
        route = _route(store, settings, item)
        return None if _due_at(item, route, now) > now else _send(store, sinks[item.sink_kind], item, route)
    except StaleError:
        return None
    except door.LeakError as leak:
        return _give_up(store, item, str(leak))
    except (PersonNeededError, UsageError) as error:
        # No back-off, so that it goes as soon as a person has acted; and it is reported only once.
        changed = _amend(store, replace(item, problem=str(error)))
        return item.delivery("gate_required", str(error)) if changed else None
    except MendloopError as error:
        wait = clock.back_off(item.failures, FIRST_RETRY_SECONDS, LONGEST_RETRY_SECONDS)
        due_at = time.time() + max(wait, error.retry_after if isinstance(error, ThrottledError) else 0)
        _amend(store, replace(item, retry_at=due_at, failures=item.failures + 1, problem=str(error)))
        return item.delivery("queued", str(error), due_at)


def _route(store: Store, settings: Settings, item: Queued) -> Route:
    def among(candidates: Settings) -> Route | None:
        routes = destinations.routes(candidates, item.pointer, item.audience)
        return next((route for route in routes if route.receipt(item.key) == item.receipt), None)

    if route := among(settings):
        return route
    # One flush serves every repository, and this message's may have sinks of its own.
    goal = goals.find(store, item.goal)
    if route := among(Settings.load(store.home, goal.repo if goal else None)):
        return route
    raise UsageError("Its sink is no longer configured; restore it, or let the message expire.")


def _send(store: Store, sink: Sink, item: Queued, route: Route) -> Delivery:
    claimed = replace(item, retry_at=time.time() + CLAIM_SECONDS)

    def claim() -> None:
        """Claim the message. The door calls this twice where it first looks for the message, so a repeat passes."""
        if QUEUE.get(store, item.receipt) not in (item, claimed):
            raise StaleError("Another process has sent or withdrawn this message.")
        QUEUE.put(store, item.receipt, claimed, item.goal)

    grants.require(store, item.goal, item.subject, ["notify"])
    message = blobs.get(store, item.receipt, item.message, Message)
    content = [Content("the notification", f"{message.title}\n{message.text}\n{message.url or ''}")]
    effect = replace(sink.effect(route.destination, message, f"notify:{item.receipt}"), content=content)
    receipt = door.send(store, item.goal, item.subject, effect, claim)
    _remove(store, item)
    if receipt.unknown:
        return item.delivery("sent_unverified", "It may or may not have arrived, and will not be sent again.")
    if effect.find or effect.confirm:
        return item.delivery("sent_verified")
    return item.delivery("sent_unverified", "The service accepted it, and offers no way to read it back.")


def _amend(store: Store, item: Queued) -> bool:
    with store.transaction():
        return QUEUE.get(store, item.receipt) is not None and QUEUE.put(store, item.receipt, item, item.goal)


def _give_up(store: Store, item: Queued, reason: str) -> Delivery:
    _remove(store, item)
    events.record(store, item.goal, item.subject, "notification_dropped", key=f"dropped:{item.receipt}")
    return item.delivery("gate_required", reason)


def _remove(store: Store, item: Queued) -> None:
    with store.transaction():
        QUEUE.delete(store, item.receipt)
        blobs.forget(store, item.receipt)
