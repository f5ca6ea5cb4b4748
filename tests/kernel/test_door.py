import contextlib

import pytest

from mendloop.kernel import door, grants
from mendloop.kernel.effect import Content, Effect, Receipt
from mendloop.kernel.errors import RefusedError, StaleError, ThrottledError, UnansweredError, UnavailableError
from tests.support import recorded


class Outside:
    """A server whose first write can fail before or after it takes effect."""

    def __init__(self, before=None, after=None):
        self.writes, self._before, self._after = 0, [before], [after]

    def write(self):
        if self._before and (error := self._before.pop()):
            raise error
        self.writes += 1
        if self._after and (error := self._after.pop()):
            raise error
        return Receipt("1")

    def find(self):
        return Receipt("1") if self.writes else None


@pytest.fixture
def send(store, monkeypatch):
    monkeypatch.setattr(door, "SETTLE_SECONDS", 0)
    grants.give(store, "g", ["comment"])

    def send(outside, fence=None, scope="comment", **fields):
        return door.send(store, "g", "s", Effect(scope=scope, key="k", write=outside.write, **fields), fence)

    return send


def test_a_missing_grant_a_leak_or_a_lost_fence_writes_nothing(store, send, monkeypatch):
    def fence():
        raise StaleError

    monkeypatch.setenv("GITEA_TOKEN", "dummy-token-value")
    outside = Outside()
    with pytest.raises(grants.GrantMissingError):
        send(outside, scope="merge")
    with pytest.raises(door.LeakError) as leak:
        send(outside, content=[Content("the comment", "it is dummy-token-value")])
    with pytest.raises(StaleError):
        send(outside, fence)
    assert "dummy-token-value" not in str(leak.value)
    assert (outside.writes, store.rows("SELECT * FROM effects")) == (0, [])


@pytest.mark.parametrize(
    "fault",
    [{}, {"before": UnavailableError()}, {"after": UnavailableError()}, {"after": KeyboardInterrupt()}],
    ids=["none", "down", "lost", "killed"],
)
def test_a_findable_effect_happens_exactly_once(store, send, fault):
    outside = Outside(**fault)
    with contextlib.suppress(UnavailableError, KeyboardInterrupt):
        send(outside, find=outside.find)
    assert send(outside, find=outside.find) == send(outside) == Receipt("1")
    assert outside.writes == len(recorded.of_kind(store, "effect")) == 1


@pytest.mark.parametrize(("idempotent", "writes"), [(False, 1), (True, 2)])
def test_an_uncertain_effect_is_repeated_only_if_harmless(send, idempotent, writes):
    outside = Outside(after=UnavailableError())
    with pytest.raises(UnavailableError):
        send(outside, idempotent=idempotent)
    assert send(outside, idempotent=idempotent).unknown != idempotent
    assert outside.writes == writes


@pytest.mark.parametrize("refusal", [RefusedError("no"), ThrottledError("later", 1)])
def test_a_refused_effect_is_tried_again(send, refusal):
    outside = Outside(before=refusal)
    with pytest.raises(type(refusal)):
        send(outside)
    assert (send(outside), outside.writes) == (Receipt("1"), 1)


def test_a_write_that_cannot_be_read_back_is_not_believed(store, send):
    with pytest.raises(UnavailableError, match="read back"):
        send(Outside(), find=lambda: None)
    assert door.receipt(store, "k") is None
    assert send(Outside(), idempotent=True, confirm=lambda _: False).unknown


@pytest.mark.parametrize(
    ("fault", "unique", "patience"),
    [(UnansweredError(), False, 300), (UnansweredError(), True, 300), (KeyboardInterrupt(), False, 60)],
)
def test_a_write_that_may_still_be_running_is_sent_again_only_after_a_long_wait(store, send, fault, unique, patience):
    outside = Outside(before=fault)
    with pytest.raises(type(fault)):
        send(outside, find=outside.find, unique=unique)
    store.execute("UPDATE effects SET at = at - ?", patience - 20)
    with pytest.raises(door.InFlightError):
        send(outside, find=outside.find, unique=unique)
    store.execute("UPDATE effects SET at = at - 20")
    assert (send(outside, find=outside.find, unique=unique), outside.writes) == (Receipt("1"), 1)


def test_of_two_callers_that_both_found_nothing_only_one_writes(send):
    outside = Outside()

    def find_while_a_rival_begins():
        with contextlib.suppress(KeyboardInterrupt):
            send(Outside(before=KeyboardInterrupt()), find=lambda: None)

    with pytest.raises(door.InFlightError):
        send(outside, find=find_while_a_rival_begins)
    assert outside.writes == 0
