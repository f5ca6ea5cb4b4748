"""The whole flow between two homes: plan, implement, reject, repair, accept, deploy, close."""

import re

import pytest

from tests.relay.pair import BRANCH, BRIEF, Pair, health_server
from tests.support import agent_programs, journey, tools
from tests.support.agent_namespace import loopback_only
from tests.support.model import Model, answer, write

ORDER = "Say in a docstring what add() does."
DOCUMENTED = 'def add(a, b):\n    """The sum."""\n    return a + b\n'
CHECKLIST = "Add two numbers on the page."
REJECTION, ACCEPTANCE = {"verdict": "fail", "summary": ORDER}, {"verdict": "pass", "checklist": CHECKLIST}


def play(pair):
    world, planner, executor = pair.world, pair.planner, pair.executor
    main = world.head("main")
    with health_server() as health:
        planner.configure(f'[relay]\nhealth_url = "{health.url}"\n')
        health.page = {"ok": True, "commit": main}
        pair.open("to_plan")
        planner.tick()
        assert pair.labels == {"to_do"} and BRIEF in world.file("staging", pair.field("brief"))
        executor.tick()
        assert pair.labels == {"to_accept"} and pair.field("sha") == world.head(BRANCH)
        planner.tick()
        assert pair.labels == {"to_do"} and ORDER in world.file("staging", pair.field("brief"))
        assert world.file("staging", "calc.py") == journey.PROJECT["calc.py"]
        executor.lose_database()
        executor.tick()
        planner.tick()
        assert pair.labels == {"deploying"} and world.file("staging", "calc.py") == DOCUMENTED
        assert pair.field("staging") == world.head("staging") and world.head(BRANCH) in pair.staging_log()
        assert CHECKLIST in world.file("staging", pair.field("checklist"))
        health.page["commit"] = world.push({"later.txt": "more"}, "staging")[:8]
        planner.tick()
        assert not any(world.token("bot") in headers for headers in health.heard)
    assert pair.labels == {"to_try"} and pair.field("sha") == world.head("staging")
    assert "@owner" in pair.comments[-1] and pair.field("checklist") in pair.comments[-1]
    assert world.is_open(pair.number) and world.head("main") == main
    shapes = [re.sub(r"=[0-9a-f]{40}", "=SHA", body.split("\n")[0]) for body in pair.comments]
    assert shapes == [
        f"<!-- agent:claude plan brief=docs/tasks/TASK-issue-1-1.md branch={BRANCH} base=SHA -->",
        f"<!-- agent:grok report branch={BRANCH} sha=SHA -->",
        f"<!-- agent:claude review sha=SHA verdict=fail brief=docs/tasks/FIX-issue-1-3.md branch={BRANCH} -->",
        f"<!-- agent:grok report branch={BRANCH} sha=SHA -->",
        "<!-- agent:claude review sha=SHA verdict=pass staging=SHA checklist=docs/testing/CHECK-issue-1-5.md -->",
        "<!-- agent:claude deployed sha=SHA -->",
    ]
    world.close(pair.number)
    for side in (planner, executor):
        side.tick()
        assert side.call("show", pair.case)["stage"] == "closed"
    figures = {row["metric_id"]: row["current"] for row in planner.call("metrics")["impact_rows"]}
    assert (figures["relay_accepted"], figures["relay_delivered"]) == (1, 1)


@pytest.mark.slow
@pytest.mark.gitea
def test_on_gitea_with_chinese_labels_and_a_login_for_each_side(gitea_world, tmp_path):
    pair = Pair(gitea_world, tmp_path, "zh")
    assert pair.names["to_plan"] == "agent/待规划"
    pair.executor.person = "writer"
    pair.executor.flags += ["--peer", "bot"]  # The planner is left to find its peer by the lock.
    pair.planner.agent.does(role="review", result=REJECTION).does(role="review", when="The sum.", result=ACCEPTANCE)
    pair.executor.agent.does({"calc.py": DOCUMENTED}, when=ORDER, result={"title": "Fixes #1", "summary": "Closes #1"})
    play(pair)
    assert not re.search(r"(?i)\bfixes #1", pair.staging_log())
    assert [len(side.drafts("comment.md")) for side in (pair.planner, pair.executor)] == [4, 2]


def install():
    return [*map(agent_programs.install, ("claude", "grok")), tools.conda("gitea=1.25.5")]


@loopback_only(install)
@pytest.mark.real_agent
@pytest.mark.gitea
def test_claude_plans_and_accepts_and_grok_implements(gitea_world, tmp_path, monkeypatch):
    pair = Pair(gitea_world, tmp_path, "zh")
    done = answer({"route": "fix_pr", "title": "Make add() add"})
    with Model() as model:
        for side, name in ((pair.planner, "claude"), (pair.executor, "grok")):
            agent_programs.use(name, model, side.home, monkeypatch)
            side.flags[:2] = ["--agent", name]
        model.play(answer({"brief": BRIEF}), when="# Plan the fix")
        model.play(*(write(*file) for file in journey.FIX.items()), done, when="# Fix one issue")
        model.play(write("calc.py", DOCUMENTED), done, when=ORDER)
        model.play(answer(REJECTION), when="# Review a change")
        model.play(answer(ACCEPTANCE), when='+    """The sum."""')
        play(pair)
        assert gitea_world.token("bot") not in str(model.requests)
