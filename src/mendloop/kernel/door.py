"""The one way out. Every write to the outside world is an `Effect`, and passes through `send`."""

import time
from collections.abc import Callable, Sequence

import msgspec

from mendloop.kernel import events, faults, grants, scan
from mendloop.kernel.effect import Effect, Receipt
from mendloop.kernel.errors import PersonNeededError, RefusedError, ThrottledError, UnavailableError
from mendloop.kernel.store import Store

# A server may still be carrying out a write whose answer we lost. It gets this long before we look.
SETTLE_SECONDS = 2.0


class LeakError(PersonNeededError):
    def __init__(self, findings: Sequence[scan.Finding]) -> None:
        self.findings = tuple(findings)
        more = f" and {len(findings) - 5} more" if len(findings) > 5 else ""
        super().__init__(
            f"Nothing was sent: the scan found {'; '.join(map(str, findings[:5]))}{more}. Remove it first."
        )


def send(store: Store, goal: str, subject: str, effect: Effect, fence: Callable[[], None] | None = None) -> Receipt:
    """Make an effect happen once, however often this is called and wherever a call dies.

    `fence` runs in the transaction that records the intent, and raises if the caller has lost its right to act.
    """
    if done := receipt(store, effect.key):
        return done
    grants.require(store, goal, subject, [effect.scope])
    inspect(store, goal, subject, effect)
    _point(effect, "before_intent")
    unanswered_at = _record_intent(store, subject, effect, fence)
    _point(effect, "after_intent")
    if unanswered_at is not None and not effect.idempotent:
        if effect.find is None:
            return _record_receipt(store, goal, subject, effect, Receipt(unknown=True))
        time.sleep(min(max(unanswered_at + SETTLE_SECONDS - time.time(), 0), SETTLE_SECONDS))
    found = effect.find() if effect.find else None
    if fence and effect.find and not found:
        fence()  # Looking took time, in which the caller may have been replaced.
    return _record_receipt(store, goal, subject, effect, found or _write(store, effect))


def inspect(store: Store, goal: str, subject: str, effect: Effect) -> None:
    """Raise `LeakError` if the effect's content may not leave."""
    if findings := scan.scan(effect.content, effect.held):
        events.record(store, goal, subject, "leak_blocked", key=f"leak:{effect.key}", scope=effect.scope)
        raise LeakError(findings)


def receipt(store: Store, key: str) -> Receipt | None:
    data = store.value("SELECT receipt FROM effects WHERE key = ?", key)
    return None if data is None else msgspec.json.decode(data, type=Receipt)


def attempted(store: Store, key: str) -> bool:
    """Whether an effect may have happened."""
    return bool(store.rows("SELECT 1 FROM effects WHERE key = ? AND state <> 'refused'", key))


def written(store: Store, subject: str, scope: str) -> set[str]:
    """The ids of what we have written for a subject."""
    rows = store.rows("SELECT receipt FROM effects WHERE subject = ? AND scope = ? AND state = 'done'", subject, scope)
    return {msgspec.json.decode(data, type=Receipt).id for (data,) in rows}


def _record_intent(store: Store, subject: str, effect: Effect, fence: Callable[[], None] | None) -> float | None:
    """Return the time of an earlier attempt whose fate is unknown."""
    with store.transaction():
        if fence:
            fence()
        earlier: float | None = store.value("SELECT at FROM effects WHERE key = ? AND state <> 'refused'", effect.key)
        sql = """INSERT INTO effects VALUES (?, ?, ?, 'sending', ?, NULL)
                 ON CONFLICT (key) DO UPDATE SET state = 'sending', at = excluded.at"""
        store.execute(sql, effect.key, subject, effect.scope, time.time())
        return earlier


def _write(store: Store, effect: Effect) -> Receipt:
    try:
        answer = effect.write()
    except (RefusedError, ThrottledError) as refusal:
        # "It exists already" is a refusal too.
        if isinstance(refusal, RefusedError) and effect.find and (found := effect.find()):
            return found
        store.execute("UPDATE effects SET state = 'refused' WHERE key = ?", effect.key)
        raise
    except UnavailableError:
        store.execute("UPDATE effects SET at = ? WHERE key = ?", time.time(), effect.key)
        if effect.find and (found := effect.find()):
            return found
        raise
    _point(effect, "after_write")
    return _read_back(effect, answer or Receipt())


def _read_back(effect: Effect, answer: Receipt) -> Receipt:
    if effect.find:
        if found := effect.find():
            return found
        raise UnavailableError(f"The {effect.scope} was accepted but cannot be read back yet; try again shortly.")
    try:
        confirmed = effect.confirm is None or effect.confirm(answer)
    except (RefusedError, UnavailableError):
        confirmed = False
    return answer if confirmed else msgspec.structs.replace(answer, unknown=True)


def _record_receipt(store: Store, goal: str, subject: str, effect: Effect, result: Receipt) -> Receipt:
    state = "unknown" if result.unknown else "done"
    with store.transaction():
        data = msgspec.json.encode(result).decode()
        store.execute("UPDATE effects SET state = ?, receipt = ? WHERE key = ?", state, data, effect.key)
        key = f"effect:{effect.key}"
        events.record(store, goal, subject, "effect", key=key, scope=effect.scope, state=state, url=result.url)
    _point(effect, "after_receipt")
    return result


def _point(effect: Effect, moment: str) -> None:
    faults.point(f"{effect.scope}.{moment}")
