import time
from contextlib import closing

import pytest

from mendloop.kernel import claims, goals, quota, schedule, todos
from mendloop.kernel.quota import BudgetSettings, Spent
from mendloop.kernel.store import Store
from tests.support import recorded


@pytest.fixture(autouse=True)
def noon(monkeypatch):
    monkeypatch.setattr(time, "time", lambda: 20_000.5 * 86400)


def spend(store, key, subject="o/r#1", tokens=100, cost=1.0):
    quota.spend(store, "O/R", subject, key, seconds=10, tokens=tokens, cost=cost)


def advice(store, agent="a"):
    answer = schedule.should_run(store, "o/r", agent)
    return answer.decision, answer.todo and answer.todo.text


def test_a_turn_counts_once_and_what_is_unknown_is_not_zero(store):
    spend(store, "1", tokens=None, cost=None)
    assert quota.spent(store, "o/r#1") == Spent(1, 10, None, None)
    spend(store, "2")
    spend(store, "2")
    spend(store, "3", tokens=-100, cost=float("nan"))
    assert quota.spent(store, "o/r#1") == Spent(3, 30, 100, 1.0)


@pytest.mark.parametrize("period", ["case", "day"])
def test_each_limit_holds_and_an_extension_allows_one_more_budget(store, period):
    budgets = {"turns": 2, "seconds": 20, "tokens": 200, "cost": 2}
    for round_ in "12":
        for turn in "12":
            for measure, allowed in budgets.items():
                assert not quota.exhausted(store, "o/r", "o/r#1", BudgetSettings(**{f"{period}_{measure}": allowed}))
            spend(store, round_ + turn)
        for measure, allowed in budgets.items():
            limit = quota.exhausted(store, "o/r", "o/r#1", BudgetSettings(**{f"{period}_{measure}": allowed}))
            assert limit.period == period
            assert f"{period}_{measure}" in limit.sentence
        quota.extend(store, "o/r", "o/r#1", limit)
        quota.extend(store, "o/r", "o/r#1", limit)
    assert quota.spent(store, "o/r#1").turns == 4


def test_a_day_is_shared_by_the_cases_of_a_goal_and_ends_at_midnight(store, monkeypatch):
    budget = BudgetSettings(case_cost=5, day_cost=6)
    spend(store, "1", "o/r#2", cost=4)
    assert quota.remaining_cost(store, "o/r", "o/r#1", budget) == 2
    assert quota.remaining_cost(store, "o/other", "o/other#1", budget) == 5
    monkeypatch.setattr(time, "time", lambda: 20_001 * 86400)
    assert quota.remaining_cost(store, "o/r", "o/r#1", budget) == 5
    assert quota.remaining_cost(store, "o/r", "o/r#2", budget) == 1


def test_should_run_picks_own_work_then_the_most_urgent(store):
    assert advice(store) == ("skip", None)
    todos.add(store, "o/r", "watch", kind="monitor", priority=0)
    todos.add(store, "o/r", "decide", role="user", priority=0)
    assert advice(store) == ("wait", "watch")
    slow = todos.add(store, "o/r", "slow", priority=3)
    todos.add(store, "o/r", "older")
    todos.add(store, "o/r", "newer")
    claims.claim(store, slow.id, claims.Actor("b"))
    assert (advice(store), advice(store, "b")) == (("run", "older"), ("run", "slow"))
    todos.add(store, "o/r", "which one?", key="question", role="user", blocks="A")
    assert (advice(store), advice(store, "b")) == (("wait", "which one?"), ("run", "slow"))
    todos.finish(store, "question")
    assert advice(store) == ("run", "older")


def test_should_run_obeys_the_goal_the_stop_file_and_the_budget(store, home):
    todos.add(store, "o/r", "work")
    for status, decision in (("paused", "wait"), ("done", "skip"), ("active", "run")):
        goals.update(store, "o/r", status=status)
        assert advice(store)[0] == decision
    home.stop_file.touch()
    assert advice(store)[0] == "wait"
    home.stop_file.unlink()
    spend(store, "1")
    home.settings.write_text('[repos."O/R".budget]\nday_turns = 1', encoding="utf-8")
    assert "day_turns" in schedule.should_run(store, "o/r", "a").reason


def test_no_look_up_works_harder_with_more_todos(home):
    def steps_after_adding(store, numbers):
        shapes = [{"claimed_by": "busy"}, {"kind": "monitor"}, {"resume_when": "pr_merged:#9"}, {"role": "user"}, {}]
        with store.transaction():
            for n in numbers:
                todos.add(store, "o/r", f"work {n}", subject=f"o/r#{n}", **shapes[n % 5])
        steps = []
        store.connection()._db.set_progress_handler(lambda: steps.append(1), 1)
        todo = todos.add(store, "o/r", "new", resume_when=f"pr_merged:#{numbers.stop}")
        todos.announce_merge(store, "o/r", "o/r", numbers.stop)
        claims.complete(store, todo.id, claims.Actor("busy"))
        recorded.finish_all(store, f"o/r#{numbers.start}")
        assert advice(store)[0] == advice(store, "busy")[0] == "run"
        assert todos.listing(store, limit=5) == todos.listing(store, "o/r", finished=True, limit=5)
        store.connection()._db.set_progress_handler(None, 1)
        return len(steps)

    with closing(Store(home)) as store:
        few = steps_after_adding(store, range(20))
        assert steps_after_adding(store, range(20, 2000)) < few * 1.1
