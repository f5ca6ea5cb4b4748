"""Locks, rival runners, a staging branch that moves, and what an idle tick costs."""

import os
import subprocess
import time

import pytest

from tests.relay.pair import BRANCH, BRIEF, Pair
from tests.support import cli, journey
from tests.support.world import next_second

EXPIRED = "[relay]\nlock_minutes = 0.0001\n"


def take_turn(side):
    """As a host, which leaves the test free to act while the turn is out."""
    side.call("relay", "init", *side.where[:2], *side.flags[2:])
    return side.call("relay", "next", *side.where)


def report(side, turn, *flags, status=0):
    return side.call("relay", "report", turn["case"], "--turn", turn["turn"], *flags, status=status)


@pytest.mark.github
def test_a_lock_holds_until_it_expires_and_its_old_holder_then_delivers_nothing(pair):
    turn, rival = take_turn(pair.open("to_plan").planner), pair.another("planner")
    assert pair.labels == {"to_plan", "planning"}
    assert "another runner" in rival.tick()["cases"][0]["detail"] and not rival.prompts
    rival.configure(EXPIRED)
    rival.lose_database()
    rival.tick()
    report(pair.planner, turn, "--brief", "Too late.")
    assert pair.story == ["plan"] and pair.labels == {"to_do"} and pair.staging_log().count("the brief") == 1


@pytest.mark.github
def test_of_two_runners_the_first_to_push_is_the_one_who_reports(pair):
    turn, rival = take_turn(pair.open("to_plan").planner), pair.another("planner")
    rival.configure(EXPIRED)
    pair.world.break_next("POST", "/issues/1/comments", "429")
    rival.tick()
    report(pair.planner, turn, "--brief", "Second.")
    assert pair.story == [] and pair.staging_log().count("the brief") == 1
    time.sleep(1)
    rival.tick()
    assert pair.story == ["plan"] and BRIEF in pair.world.file("staging", pair.field("brief"))


@pytest.mark.slow
@pytest.mark.gitea
def test_runners_that_start_at_the_same_moment_deliver_once(gitea_world, tmp_path):
    pair = Pair(gitea_world, tmp_path).open("to_plan")
    twins = {role: [getattr(pair, role), pair.another(role)] for role in ("planner", "executor")}
    for side in (*twins["planner"], *twins["executor"]):
        side.configure(EXPIRED)  # so that only git stands between them
    for role in ("planner", "executor", "planner"):
        runs = [subprocess.Popen([*cli.COMMAND, *side.arguments], env=os.environ | side.env) for side in twins[role]]
        assert [run.wait() for run in runs] == [0, 0]
    assert pair.story[:3] == ["plan", "report", "pass"] and set(pair.story[3:]) == {"deployed"}
    assert [pair.staging_log().count(words) for words in ("the brief", "Make add", "Accept")] == [1, 1, 1]
    assert pair.labels == {"to_try"}


@pytest.mark.slow
@pytest.mark.github
def test_hosts_carry_an_issue_and_it_is_proven_again_when_staging_has_moved(pair):
    pair.open("to_do").planned()
    turn = take_turn(pair.executor)
    with open(turn["brief"], encoding="utf-8") as brief:
        assert BRIEF in brief.read() and "mendloop relay report" in turn["next"]
    for name, content in journey.FIX.items():
        with open(os.path.join(turn["tree"], name), "w", encoding="utf-8") as file:
            file.write(content)
    assert "takes no --verdict" in report(pair.executor, turn, "--verdict", "pass", status=2)["error"]
    for _ in range(2):
        assert report(pair.executor, turn, "--title", "Make add() add")["turn"] is None
    assert pair.story == ["plan", "report"]

    turn = take_turn(pair.planner)
    assert turn["proof"]["verdict"] == "proven" and "needs --verdict" in report(pair.planner, turn, status=2)["error"]
    relies = journey.OLD_TEST.replace("add(2, 0), 2", "add(2, 1), 1")
    moved = pair.world.push({"test_more.py": relies}, "staging")
    report(pair.planner, turn, "--verdict", "pass")
    assert (
        pair.story[-1] == "fail" and "Merged with `staging`" in pair.comments[-1] and "regression" in pair.comments[-1]
    )
    assert moved in pair.staging_log() and pair.world.file("staging", "calc.py") == journey.PROJECT["calc.py"]


@pytest.mark.slow
@pytest.mark.github
def test_a_conflict_with_staging_goes_back_to_the_executor_and_a_clean_move_lands(pair):
    pair.open("to_accept").planned()
    pair.reported()
    pair.world.push({"calc.py": "def add(a, b):\n    return a - b - 0\n"}, "staging")
    pair.planner.tick()
    assert "conflicts with staging in calc.py" in pair.comments[-1]
    pair.executor.tick()
    assert "Conflicts to resolve" in pair.executor.prompts[0]
    pair.world.push({"other.txt": "x"}, "staging")
    [shown] = pair.planner.tick()["cases"]
    assert pair.labels == {"to_try"} and pair.world.file("staging", "calc.py") == journey.FIX["calc.py"]
    proofs = [
        event["data"]["head"]
        for event in pair.planner.call("show", shown["case"])["timeline"]
        if event["kind"] == "proof"
    ]
    assert proofs[-2:] == [pair.world.head(BRANCH), pair.world.head("staging")]


@pytest.mark.slow
@pytest.mark.github
def test_a_branch_that_moves_during_the_review_does_not_land(pair):
    pair.open("to_accept").planned()
    pair.reported()
    turn, staging = take_turn(pair.planner), pair.world.head("staging")
    pair.world.push({"late.txt": "x"}, BRANCH, by="writer")
    report(pair.planner, turn, "--verdict", "pass")
    assert pair.story[-1] == "error" and pair.world.head("staging") == staging and pair.labels == {"to_accept"}


@pytest.mark.github
def test_a_round_ends_when_its_label_is_taken_off_and_pausing_and_cancelling_hold(pair):
    planner = pair.open("to_plan").planner
    turn = take_turn(planner)
    assert planner.call("run", "--once")["advanced"] == 0 and planner.tick()["advanced"] == 0
    pair.swap("to_plan", "decide")
    report(planner, turn, "--brief", "Unwanted.")
    assert pair.labels == {"decide"} and pair.world.branches() == ["main"] and not pair.story

    planner.call("cancel", pair.case)
    pair.swap("decide", "to_plan")
    planner.home.stop_file.touch()
    pair.world.requests.clear()
    assert planner.tick()["advanced"] == 0 and not pair.world.requests
    planner.call("relay", "resume")
    take_turn(planner)
    planner.call("cancel", pair.case)
    pair.say("Any news?", "outsider")
    assert planner.tick()["cases"] == []


@pytest.mark.github
def test_an_idle_tick_costs_at_most_two_requests_however_many_issues_are_open(pair):
    world = pair.open("to_plan").world
    pair.planner.tick()

    def idle_requests():
        world.requests.clear()
        assert pair.planner.tick()["advanced"] == 0
        return len(world.requests)

    assert idle_requests() == 1
    for _ in range(105):
        pair.open("to_try")
    idle_requests()
    next_second()
    time.sleep(1)
    idle_requests()
    assert [idle_requests() for _ in range(3)] == [2, 2, 2] and len(pair.planner.prompts) == 1
    pair.number = 50
    pair.swap("to_try", "deploying")
    pair.planner.tick()
    assert pair.story == ["error"]
