"""Events, records, blobs, grants and gates."""

import pytest

from mendloop.kernel import blobs, events, gates, grants
from mendloop.kernel.errors import StoreError, UsageError
from mendloop.kernel.records import Records


def test_an_event_with_a_key_is_appended_once(store):
    assert [events.record(store, "g", "s", "seen", key, n=1) for key in ("k", "k", None, None)] == [1, 0, 1, 1]
    assert [event.data for event in events.about(store, "s")] == [{"n": 1}] * 3
    assert events.happened(store, "k")
    assert not events.happened(store, "other")


def test_records_say_whether_they_changed(store):
    numbers = Records("numbers", list[int])
    assert [numbers.put(store, "a", value, "g") for value in ([1], [1], [2])] == [True, False, True]
    numbers.put(store, "b", [3], "other")
    assert numbers.all(store, "g") == {"a": [2]}
    assert Records("else", int).get(store, "a") is None
    assert [numbers.delete(store, "a") for _ in range(2)] == [True, False]


def test_a_blob_belongs_to_its_subject_and_damage_is_noticed(store):
    name = blobs.put(store, "one", b"\0\xff")
    assert blobs.put(store, "two", b"\0\xff") == name
    blobs.forget(store, "one")
    assert blobs.get(store, "two", name, bytes) == b"\0\xff"
    store.execute("UPDATE blobs SET content = ?", b"other")
    for subject in ("one", "two"):
        with pytest.raises(StoreError, match="missing or damaged"):
            blobs.get(store, subject, name, bytes)


def test_nothing_is_granted_by_default_and_publish_does_not_merge(store):
    assert grants.missing(store, "o/r", "o/r#1", grants.SCOPES) == list(grants.SCOPES)
    grants.give(store, "o/r", ["publish"])
    grants.give(store, "o/r#2", ["External-Merge"])
    assert grants.missing(store, "o/r", "o/r#1", ["push", "merge"]) == ["merge"]
    assert grants.missing(store, "o/r", "o/r#2", ["push", "merge"]) == []
    assert grants.revoke(store, "o/r", ["push,land"]) == ["push"]
    with pytest.raises(grants.GrantMissingError, match="grant add push --to o/r"):
        grants.require(store, "o/r", "o/r#1", ["push"])


def test_a_subject_has_one_open_gate_and_a_change_voids_it(store):
    first = gates.ask(store, "g", "s", "publish", "Publish?", about="commit 1")
    assert gates.ask(store, "g", "s", "publish", "Publish?", about="commit 1") == first
    second = gates.ask(store, "g", "s", "publish", "Publish?", about="commit 2")
    assert gates.waiting(store) == [second]
    with pytest.raises(UsageError, match="already void"):
        gates.close(store, first.id, "approved")


def test_an_answer_is_kept_apart_from_the_records(store):
    gate = gates.close(store, gates.ask(store, "g", "s", "question", "Which?").id, "answered", "owner", "the second")
    assert blobs.get(store, "s", gate.answer, str) == "the second"
    assert "the second" not in repr([gates.get(store, gate.id), events.about(store, "s")])
    assert gates.open_for(store, "s") is None
