"""Whatever needs a person goes to the owner with one question, and comes back with their label."""

import time

import pytest

from tests.relay.pair import BRANCH, Pair, health_server, marker
from tests.support import journey

pytestmark = pytest.mark.github


def test_a_question_resumes_only_once_the_label_is_back_even_under_one_login(pair):
    planner = pair.open("to_plan").planner
    planner.person = "owner"
    planner.agent.does(role="plan", result={"question": "Integers only, @writer?"})
    planner.agent.does(role="plan", when="Floats too.", result={"brief": "Add floats."})
    planner.tick(status=3)
    assert pair.labels == {"decide"} and "@owner" in pair.comments[-1] and "@writer" not in pair.comments[-1]
    pair.say("Floats too.")
    planner.tick(status=3)
    assert pair.story == ["escalate"] and len(planner.prompts) == 1
    pair.swap("decide", "to_plan")
    planner.tick()
    assert pair.labels == {"to_do"} and "Integers only" in planner.prompts[-1]


def test_a_missing_grant_is_a_gate_that_no_label_can_pass(pair):
    planner = pair.open("to_plan").planner
    planner.flags[-1] = "publish"
    [shown] = planner.tick(status=3)["cases"]
    assert shown["gate"]["scopes"] == ["land"] and pair.labels == {"decide"}
    pair.swap("decide", "to_plan")
    [shown] = planner.tick(status=3)["cases"]
    assert pair.story == ["escalate", "escalate"] and pair.world.branches() == ["main"]
    planner.call("approve", shown["gate"]["id"])
    planner.tick()
    assert pair.labels == {"to_do"}


def test_with_no_grant_nothing_is_written(pair):
    executor = pair.open("to_do").executor
    executor.flags = executor.agent.flags
    pair.world.requests.clear()
    [shown] = executor.tick(status=3)["cases"]
    assert shown["gate"]["scopes"] == ["comment", "label", "push"] and not pair.world.writes()
    executor.tick("--allow", "publish")
    assert pair.story == ["error"]


def test_the_second_rejection_goes_to_the_owner_whatever_the_database_holds(pair):
    pair.open("to_accept").planned()
    first = {"sha": pair.reported(), "verdict": "fail", "brief": "docs/tasks/brief.md", "branch": BRANCH}
    pair.say(marker("claude review", first), "bot")
    pair.reported({"README.md": "More\n"}, message="Closes #1")
    [shown] = pair.planner.tick(status=3)["cases"]
    assert pair.story[-2:] == ["fail", "escalate"] and pair.labels == {"decide"}
    assert pair.executor.tick()["advanced"] == 0
    pair.planner.call("answer", shown["gate"]["id"], "Try once more.")
    pair.planner.tick()
    assert pair.labels == {"to_do"} and pair.comments[-1] == "Try once more."


def test_labels_that_contradict_each_other_go_to_the_owner_once(pair):
    pair.open("to_plan", "to_do")
    pair.planner.tick(status=3)
    pair.executor.tick()
    assert pair.labels == {"decide"} and pair.story == ["escalate"] and "contradict" in pair.comments[-1]


def test_an_agent_that_dies_voids_the_round(pair):
    pair.open("to_plan").planner.agent.does(role="plan", shell="exit 4")
    pair.planner.tick()
    assert pair.story == ["error"] and pair.labels == {"to_plan"} and "exit status 4" in pair.comments[-1]


@pytest.mark.slow
def test_unproven_work_lands_only_on_the_owners_plain_yes(pair):
    pair.open("to_accept").planned()
    pair.reported({"README.md": "# calc adds\n"})
    pair.planner.tick(status=3)
    pair.say("No, not like this.")
    pair.swap("decide", "to_accept")
    pair.planner.tick(status=3)
    assert pair.world.file("staging", "README.md") == "# calc\n" and "No, not like" in pair.planner.prompts[-1]
    pair.say("/mendloop approve")
    pair.swap("decide", "to_accept")
    pair.planner.tick()
    assert pair.world.file("staging", "README.md") == "# calc adds\n" and len(pair.planner.prompts) == 2
    assert pair.labels == {"to_try"} and "No health URL is set" in pair.comments[-1]


@pytest.mark.slow
def test_the_executor_asks_before_it_pushes_a_workflow(pair):
    pair.open("to_do").planned()
    pair.executor.agent.does(journey.FIX | {".github/workflows/ci.yml": "on: push\n"})
    pair.executor.agent.does({".github/workflows/ci.yml": None}, when="Leave CI out.")
    pair.executor.tick(status=3)
    assert pair.world.head(BRANCH) is None and "protected paths" in pair.comments[-1]
    pair.say("Leave CI out.")
    pair.swap("decide", "to_do")
    pair.executor.tick()
    assert pair.world.file(BRANCH, "calc.py") == journey.FIX["calc.py"] and pair.labels == {"to_accept"}
    assert pair.world.file(BRANCH, ".github/workflows/ci.yml") is None


def test_a_deployment_is_awaited_for_three_hours(pair, monkeypatch):
    sha = pair.open("deploying").accepted()
    with health_server() as health:
        pair.planner.configure(f'[relay]\nhealth_url = "{health.url}"\n')
        for health.status, health.page in (
            (503, {"commit": sha}),
            (200, {"now": pair.world.head("main"), "next": sha}),
        ):
            pair.planner.tick()
            assert pair.labels == {"deploying"} and pair.story[-1] == "pass"
        with monkeypatch.context() as later:
            later.setattr(time, "time", lambda now=time.time: now() + 3 * 3600)
            pair.planner.tick(status=3)
        assert pair.labels == {"decide"} and "not deployed after 3 hours" in pair.comments[-1]
        pair.planner.configure(f'[relay]\nhealth_url = "{health.url}"\nhealth_field = "next"\n')
        pair.swap("decide", "deploying")
        pair.planner.tick()
    assert pair.labels == {"to_try"} and pair.field("sha") == sha


def test_a_change_that_deploys_nothing_goes_straight_on_and_can_be_sent_back(pair):
    pair.open("deploying").accepted()
    with health_server() as health:
        pair.planner.configure(f'[relay]\nhealth_url = "{health.url}"\ndeploy_paths = ["web/", "*.js"]\n')
        pair.planner.tick()
    assert pair.labels == {"to_try"} and "no path that starts a deployment" in pair.comments[-1] and not health.heard
    pair.say("Negative numbers still fail.")
    pair.label("to_plan")
    pair.planner.tick()
    assert "Negative numbers still fail." in pair.planner.prompts[-1]
    assert pair.labels == {"to_do"} and pair.field("branch") == f"{BRANCH}-2"


@pytest.mark.slow
@pytest.mark.gitea
def test_on_gitea_a_mistyped_label_takes_no_issue_and_an_edited_marker_is_void(gitea_world, tmp_path):
    pair = Pair(gitea_world, tmp_path).open("to_do")
    edited = pair.planned()
    pair.world.edit_comment(edited, pair.comments[-1] + " More.", by="writer")
    pair.executor.configure('[relay]\nrename = {pilot = "agent/pilto"}\n')
    pair.world.requests.clear()
    assert pair.executor.tick()["cases"] == [] and not pair.world.writes()
    assert "no label `agent/pilto`" in pair.executor.call("relay", "run", *pair.executor.where, status=2)["error"]
    pair.executor.configure("")
    pair.executor.tick()
    assert pair.story[-1] == "error" and "nobody else edited" in pair.comments[-1]
