"""The one way out. Every write to the outside world is an `Effect`, and passes through `send`."""

import contextlib
import importlib
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Literal

import msgspec

from mendloop.kernel import clock, events, faults, grants, scan
from mendloop.kernel.effect import Content, Effect, Receipt
from mendloop.kernel.errors import PersonNeededError, RefusedError, ThrottledError, UnansweredError, UnavailableError
from mendloop.kernel.records import Records
from mendloop.kernel.store import Store

# After a write that ended in an error, the server gets this long before we look whether it happened.
SETTLE_SECONDS = 2.0
# A write that never got its answer may still be running on the server. It is only looked for until this has passed.
IN_FLIGHT_SECONDS = 300.0
# The same wait if our process died during the write, or it was accepted and does not show.
# It is shorter, since the server is not known to be slow.
CUT_OFF_SECONDS = 60.0
# A connection that breaks after this long was cut by something between us and a server that is still at work.
_SLOW_FAILURE_SECONDS = 5.0

_State = Literal[
    "intended",  # no write has begun
    "sending",  # a write has begun
    "unanswered",  # we stopped waiting for a write that may still be running
    "failed",  # a write ended in an error, and may have happened
    "refused",
    "done",
    "unknown",
]
_UNCERTAIN = ("sending", "unanswered", "failed")

REPEATED = Records("repeated_write", float)
"""For each subject, when a write was given up for lost and sent again. The first may yet turn up as a duplicate."""

Fence = Callable[[], None]


class _Attempt(msgspec.Struct, frozen=True):
    state: _State
    at: float


class LeakError(PersonNeededError):
    def __init__(self, findings: Sequence[scan.Finding]) -> None:
        self.findings = tuple(findings)
        more = f" and {len(findings) - 5} more" if len(findings) > 5 else ""
        super().__init__(
            f"Nothing was sent: the scan found {'; '.join(map(str, findings[:5]))}{more}. Remove it first."
        )


class InFlightError(UnavailableError):
    """An earlier write may still arrive, so it is not sent again yet."""

    def __init__(self, scope: str, waited: float) -> None:
        what = scope.replace("_", " ")
        super().__init__(f"The {what} got no answer and may still arrive, so it is looked for before it is sent again.")
        self.retry_after = min(max(waited / 2, SETTLE_SECONDS), 60)


def send(store: Store, goal: str, subject: str, effect: Effect, fence: Fence | None = None) -> Receipt:
    """Make an effect happen once, however often this is called and wherever a call dies.

    `fence` runs in the transactions before the write, and raises if the caller has lost its right to act.
    """
    if done := receipt(store, effect.key):
        return done
    grants.require(store, goal, subject, [effect.scope])
    inspect(store, goal, subject, effect)
    _point(effect, "before_intent")
    earlier = _record_intent(store, subject, effect, fence)
    _point(effect, "after_intent")
    result = _look_first(effect, earlier)
    if result is None:
        _record_sending(store, subject, effect, earlier, fence)
        result = _write(store, effect)
    _remove_duplicates(store, goal, subject, effect, result)
    return _record_receipt(store, goal, subject, effect, result)


def inspect(store: Store, goal: str, subject: str, effect: Effect) -> None:
    """Raise `LeakError` if the effect's content may not leave."""
    if found := findings(store, effect.content, effect.held):
        events.record(store, goal, subject, "leak_blocked", key=f"leak:{effect.key}", scope=effect.scope)
        raise LeakError(found)


def findings(
    store: Store, contents: Iterable[Content], held: Callable[[str], bool] | None = None
) -> list[scan.Finding]:
    """Run the content scan, with every credential of this installation loaded, whether this process used it or not."""
    # The one import from a higher layer. It is made here so that no caller of the scan can forget it.
    importlib.import_module("mendloop.credentials").remember_all(store)
    return scan.scan(contents, held)


def receipt(store: Store, key: str) -> Receipt | None:
    data = store.value("SELECT receipt FROM effects WHERE key = ?", key)
    return None if data is None else msgspec.json.decode(data, type=Receipt)


def attempted(store: Store, key: str) -> bool:
    """Whether an effect may have happened."""
    return bool(store.rows("SELECT 1 FROM effects WHERE key = ? AND state <> 'refused'", key))


def written(store: Store, subject: str, scope: str) -> set[str]:
    """Return the ids of what we have written for a subject in one scope."""
    rows = store.rows("SELECT receipt FROM effects WHERE subject = ? AND scope = ? AND state = 'done'", subject, scope)
    return {msgspec.json.decode(data, type=Receipt).id for (data,) in rows}


def _record_intent(store: Store, subject: str, effect: Effect, fence: Fence | None) -> _Attempt:
    """Record the intent to write, and return how far an earlier attempt at this effect has come."""
    with store.transaction():
        if fence:
            fence()
        sql = """INSERT INTO effects VALUES (?, ?, ?, 'intended', ?, NULL)
                 ON CONFLICT (key) DO UPDATE SET state = 'intended' WHERE effects.state = 'refused'"""
        store.execute(sql, effect.key, subject, effect.scope, time.time())
        return _attempt(store, effect)


def _look_first(effect: Effect, earlier: _Attempt) -> Receipt | None:
    """Return the receipt of an earlier write, if there was one. None means that it is safe to write."""
    at_stake = earlier.state in _UNCERTAIN and not effect.idempotent
    if effect.find is None:
        return Receipt(unknown=True) if at_stake else None
    waited = time.time() - earlier.at
    if at_stake and 0 <= waited < SETTLE_SECONDS:
        time.sleep(SETTLE_SECONDS - waited)
    found = effect.find()
    patience = _patience(effect, earlier)
    if at_stake and not found and patience and not clock.is_over(earlier.at + patience, patience):
        raise InFlightError(effect.scope, waited)
    return found


def _patience(effect: Effect, earlier: _Attempt) -> float:
    """Return for how many seconds the earlier write may still be running."""
    if earlier.state == "unanswered":
        return IN_FLIGHT_SECONDS
    return CUT_OFF_SECONDS if earlier.state == "sending" and not effect.unique else 0


def _record_sending(store: Store, subject: str, effect: Effect, earlier: _Attempt, fence: Fence | None) -> None:
    """Record that the write begins. Check first that the caller was not replaced, nor the write begun by another."""
    with store.transaction():
        if fence:
            fence()
        if _attempt(store, effect) != earlier and not effect.idempotent:
            raise InFlightError(effect.scope, 0)
        if earlier.state in _UNCERTAIN and effect.duplicates:
            REPEATED.put(store, subject, time.time())
        _set_state(store, effect, "sending")


def _write(store: Store, effect: Effect) -> Receipt:
    began = time.monotonic()
    try:
        answer = effect.write()
    except (RefusedError, ThrottledError) as refusal:
        _set_state(store, effect, "refused")
        # "It exists already" is a refusal too.
        if isinstance(refusal, RefusedError) and effect.find and (found := effect.find()):
            return found
        raise
    except UnavailableError as error:
        may_be_running = isinstance(error, UnansweredError) or time.monotonic() - began > _SLOW_FAILURE_SECONDS
        _set_state(store, effect, "unanswered" if may_be_running else "failed")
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


def _remove_duplicates(store: Store, goal: str, subject: str, effect: Effect, result: Receipt) -> None:
    """Remove all copies of a write but the oldest. No forge can "write unless present"; the last writer sees both."""
    if effect.duplicates is None:
        return
    with contextlib.suppress(RefusedError):
        for removal in effect.duplicates(result):
            # With no fence: a worker that was replaced must still take back what it wrote.
            send(store, goal, subject, msgspec.structs.replace(removal, scope=effect.scope))


def _record_receipt(store: Store, goal: str, subject: str, effect: Effect, result: Receipt) -> Receipt:
    state = "unknown" if result.unknown else "done"
    with store.transaction():
        data = msgspec.json.encode(result).decode()
        store.execute("UPDATE effects SET state = ?, receipt = ? WHERE key = ?", state, data, effect.key)
        key = f"effect:{effect.key}"
        events.record(store, goal, subject, "effect", key=key, scope=effect.scope, state=state, url=result.url)
    _point(effect, "after_receipt")
    return result


def _attempt(store: Store, effect: Effect) -> _Attempt:
    return _Attempt(*store.rows("SELECT state, at FROM effects WHERE key = ?", effect.key)[0])


def _set_state(store: Store, effect: Effect, state: _State) -> None:
    sql = "UPDATE effects SET state = ?, at = ? WHERE key = ? AND receipt IS NULL"
    store.execute(sql, state, time.time(), effect.key)


def _point(effect: Effect, moment: str) -> None:
    faults.point(f"{effect.scope}.{moment}")
