"""`kill -9` on either side loses nothing and writes nothing twice."""

import os
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from tests.relay.pair import BRANCH, Pair
from tests.relay.test_journey import ACCEPTANCE, DOCUMENTED, ORDER, REJECTION
from tests.support import cli, journey

pytestmark = [pytest.mark.crash, pytest.mark.skipif(sys.platform == "win32", reason="needs fork and SIGKILL")]


def tick_dying(side, status=0):
    command = [sys.executable, "-P", Path(__file__).with_name("killer.py"), *side.arguments]
    done = subprocess.run(command, env=os.environ | side.env, capture_output=True, encoding="utf-8")
    assert done.returncode == status, done.stderr[-3000:]
    return [line.split()[0] for line in done.stdout.splitlines()]


@pytest.mark.gitea
def test_a_kill_at_every_point_of_the_whole_flow(gitea_world, tmp_path):
    pair = Pair(gitea_world, tmp_path).open("to_plan")
    planner, executor, deaths = pair.planner, pair.executor, Counter()
    planner.agent.does(role="review", result=REJECTION).does(role="review", when="The sum.", result=ACCEPTANCE)
    executor.agent.does({"calc.py": DOCUMENTED}, when=ORDER)
    for side, then in zip(
        [planner, executor] * 3, ["to_do", "to_accept", "to_do", "to_accept", "to_try"], strict=False
    ):
        deaths.update(tick_dying(side))
        assert pair.labels == {then}
    assert pair.story == ["plan", "report", "fail", "report", "pass", "deployed"]
    assert (len(journey.prompts(planner.home)), len(journey.prompts(executor.home))) == (3, 2)
    assert pair.world.file("staging", "calc.py") == DOCUMENTED and pair.world.branches() == [BRANCH, "main", "staging"]
    assert [pair.staging_log().count(words) for words in ("the brief", "a fix order", "Accept")] == [1, 1, 1]
    writes = {name: count for name, count in deaths.items() if name.endswith("after_write")}
    assert writes == {"comment.after_write": 6, "label.after_write": 11, "land.after_write": 3, "push.after_write": 2}
    print(f"{deaths.total()} kills")


@pytest.mark.github
def test_a_kill_at_every_point_of_void_rounds_a_question_and_its_answer(pair):
    pair.open("to_do").executor.configure("[relay]\nerrors = 1\n")
    tick_dying(pair.executor, status=3)
    assert pair.story == ["error", "escalate"] and pair.labels == {"decide"}
    pair.executor.call("approve", pair.executor.call("show", pair.case)["gate"]["id"])
    tick_dying(pair.executor, status=3)
    assert pair.story == ["error", "escalate"] * 2 and pair.labels == {"decide"}


@pytest.mark.github
@pytest.mark.parametrize("point", ["land.after_write", "comment.after_write"])
def test_another_runner_finishes_what_a_dead_one_left(pair, point):
    pair.open("to_accept").planned()
    pair.reported()
    assert cli.mendloop(*pair.planner.arguments, env=pair.planner.env | {"MENDLOOP_FAULT": point}).status == -9
    heir = pair.another("planner")
    heir.configure("[relay]\nlock_minutes = 0.0001\n")
    heir.tick()
    pair.planner.tick()
    assert pair.story == ["plan", "report", "pass", "deployed"] and pair.labels == {"to_try"}
    assert pair.staging_log().count("Accept") == 1 and not heir.prompts


@pytest.mark.github
@pytest.mark.parametrize("path", ["comments", "labels"])
def test_a_lost_answer_is_not_written_twice(pair, path):
    pair.open("to_plan").world.break_next("POST", f"/issues/1/{path}", "lost")
    pair.planner.tick()
    assert pair.story == ["plan"] and pair.labels == {"to_do"}
