import subprocess
import sys
import time

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from mendloop.kernel import claims, events, goals, schedule, todos
from mendloop.kernel.claims import Actor
from mendloop.kernel.errors import MendloopError, StaleError, UsageError
from tests.support import recorded

A, B = Actor("a"), Actor("b")


def history(store, todo):
    return [event.kind for event in events.about(store, todo.id)]


def event_count(store):
    return store.value("SELECT COUNT(*) FROM events")


def later(monkeypatch, seconds):
    now = time.time()
    monkeypatch.setattr(time, "time", lambda: now + seconds)


def test_the_same_work_is_added_once_while_it_is_unfinished(store):
    todo = todos.add(store, "Goal", "work")
    count = event_count(store)
    assert todos.add(store, " goal", "work\r\n") == todo
    assert event_count(store) == count
    claims.complete(store, todo.id, A)
    assert todos.add(store, "goal", "work").id != todo.id


def test_a_key_names_one_todo_for_ever(store):
    one, two, three = (todos.add(store, "g", "work", key=key, subject="o/r#1", claimed_by="a") for key in "123")
    todos.finish(store, "1", "superseded")
    todos.finish(store, "unknown")
    recorded.finish_all(store, "o/r#1", "cancelled")
    assert todos.add(store, "g", "other", key="1").id == one.id
    assert [todos.get(store, todo.id).status for todo in (one, two, three)] == ["superseded", "cancelled", "cancelled"]


@pytest.mark.parametrize("condition", ["pr_merged:#7", "PR_merged:OWNER/repo#007"])
def test_a_merge_wakes_todos_added_before_and_after_it(store, condition):
    early = todos.add(store, "Owner/Repo", "early", resume_when=condition)
    todos.announce_merge(store, "owner/other", "owner/other", 7)
    todos.announce_merge(store, "owner/repo", "owner/repo", 70)
    assert todos.get(store, early.id).status == "waiting"
    assert todos.announce_merge(store, "another goal", "owner/REPO", 7)
    assert not todos.announce_merge(store, "owner/repo", "Owner/repo", 7)
    assert history(store, early) == ["todo_added", "todo_woken"]
    assert todos.get(store, early.id).status == "open"
    assert todos.add(store, "owner/repo", "late", resume_when=condition).status == "open"


def test_an_ambiguous_repository_is_refused(store):
    with pytest.raises(UsageError, match="no repository"):
        todos.add(store, "g", "work", resume_when="pr_merged:#1")
    assert goals.find(store, "g") is None
    goals.ensure(store, "g", repo="O/One")
    assert todos.add(store, "g", "work", resume_when="pr_merged:#1").resume_when == "pr_merged:o/one#1"
    goals.ensure(store, "g", repo="o/two")
    with pytest.raises(UsageError, match="several"):
        todos.add(store, "g", "work", resume_when="pr_merged:#1")
    goals.update(store, "g", repo="o/two")
    assert todos.add(store, "g", "work", resume_when="pr_merged:#1").resume_when == "pr_merged:o/two#1"


def test_a_blocker_and_a_merge_must_both_be_cleared(store):
    todo = todos.add(store, "o/r", "work", resume_when="pr_merged:#1")
    claims.block(store, todo.id, A, "no key")
    assert claims.unblock(store, todo.id, B).status == "waiting"
    claims.block(store, todo.id, A, "no key")
    todos.announce_merge(store, "o/r", "o/r", 1)
    with pytest.raises(UsageError, match="blocked"):
        claims.claim(store, todo.id, A)
    assert claims.unblock(store, todo.id, B).status == "open"


def test_nobody_acts_under_the_claim_of_another(store):
    todo = claims.claim(store, todos.add(store, "g", "work").id, A)
    plain = [(action,) for action in (claims.claim, claims.complete, claims.cancel, claims.release, claims.unblock)]
    for action, *more in [*plain, (claims.block, "why"), (claims.supersede, "new"), (claims.hand_off, "b")]:
        for actor in (B, Actor(), Actor("b", todo.fence)):
            with pytest.raises(StaleError, match="claimed by a"):
                action(store, todo.id, actor, *more)
    assert todos.get(store, todo.id) == todo
    assert goals.get(store, "g").agents == ("a",)


def test_a_lapsed_lease_is_taken_over_and_its_fence_refused(store, monkeypatch):
    old = claims.claim(store, todos.add(store, "g", "work").id, A, 60)
    later(monkeypatch, 50)
    assert claims.claim(store, old.id, A, 60).fence == old.fence
    later(monkeypatch, 50)
    assert schedule.should_run(store, "g", "b").decision == "wait"
    later(monkeypatch, 11)
    assert schedule.should_run(store, "g", "b").decision == "repair"
    claims.claim(store, old.id, B)
    new = claims.hand_off(store, old.id, B, "A", "half done")
    with pytest.raises(StaleError, match="stale"):
        claims.complete(store, old.id, Actor("a", old.fence))
    assert claims.complete(store, old.id, Actor("a", new.fence)).note == "half done"


def test_agents_without_an_id_cannot_both_claim(store):
    todo = claims.claim(store, todos.add(store, "g", "work").id, Actor())
    with pytest.raises(StaleError):
        claims.claim(store, todo.id, Actor())
    assert claims.claim(store, todo.id, Actor(fence=todo.fence)) == todo


def test_a_successor_is_added_once_and_a_different_one_is_refused(store):
    todo = todos.add(store, "g", "work", priority=0)
    done = claims.complete(store, todo.id, A, successor="roll out")
    assert claims.complete(store, todo.id, A, successor="roll out") == done
    for news in ({"successor": "something else"}, {"note": "too late"}):
        with pytest.raises(UsageError, match="already done"):
            claims.complete(store, todo.id, A, **news)
    assert [(left.id, left.priority) for left in todos.listing(store)] == [(done.successor, 0)]


def test_a_gap_is_found_fixed_and_verified_once_across_supersession(store):
    gap = todos.add(store, "g", "no retry", kind="capability-gap")
    new = todos.get(store, claims.supersede(store, gap.id, A, "no retry", priority=0).successor)
    assert (new.supersedes, new.priority) == (gap.id, 0)
    with pytest.raises(UsageError):
        claims.verify_gap(store, new.id, "too early")
    for _ in range(2):
        claims.complete(store, new.id, A)
        claims.verify_gap(store, new.id, "worked")
    for moment in ("gap_found", "gap_fixed", "gap_verified"):
        assert [event.data["gap"] for event in recorded.of_kind(store, moment)] == [gap.id]


ACTIONS = [
    *((action,) for action in (claims.claim, claims.release, claims.unblock, claims.complete, claims.cancel)),
    *((claims.block, "why"), (claims.hand_off, "a"), (claims.hand_off, "b"), (claims.supersede, "instead")),
]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=30)
@given(st.lists(st.tuples(st.sampled_from(ACTIONS), st.sampled_from([A, B])), max_size=8))
def test_every_change_is_an_event_and_a_repeat_changes_nothing(store, steps):
    todo = todos.add(store, f"g{event_count(store)}", "work")
    for (action, *more), actor in steps:
        before, logged = todo, history(store, todo)
        try:
            todo = action(store, todo.id, actor, *more)
        except MendloopError:
            assert todos.get(store, todo.id) == before
        else:
            assert action(store, todo.id, actor, *more) == todo
        assert (todo != before) == (history(store, todo) != logged)
        assert todo.fence >= before.fence + (todo.claimed_by not in (None, before.claimed_by))
        assert before.live or todo == before


RACE = """import sys
from mendloop.kernel import claims, errors, store, todos
mine = store.Store.open()
found = todos.listing(mine)
print(flush=True)
sys.stdin.read()
for todo in found:
    try:
        print(claims.claim(mine, todo.id, claims.Actor(sys.argv[1])).id)
    except errors.StaleError:
        pass
"""


def test_eight_processes_race_and_each_todo_has_one_winner(store):
    ids = [todos.add(store, "g", f"work {n}").id for n in range(20)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    racers = {f"agent-{n}": subprocess.Popen([sys.executable, "-c", RACE, f"agent-{n}"], **pipes) for n in range(8)}
    for racer in racers.values():
        racer.stdout.readline()
    for racer in racers.values():
        racer.stdin.close()
    won = [(todo_id, agent) for agent, racer in racers.items() for todo_id in racer.stdout.read().split()]
    assert [racer.wait() for racer in racers.values()] == [0] * 8
    assert sorted(won) == sorted((todo_id, todos.get(store, todo_id).claimed_by) for todo_id in ids)
