"""A store that the first release made, with its own code, opens whole and goes on."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from mendloop.kernel import todos
from tests.support import cli, journey
from tests.support.journey_fixtures import Scene
from tests.support.steps import FIXABLE, ISSUE, PULL, run, step

RELEASE = "5810b17"
STAGES = ("intake", "baseline", "fixing", "proving", "publishing", "monitoring")
STOP_AT_STAGE = """
import sys
from mendloop.fix import driving, opening
from mendloop.fix.model import Options
from mendloop.kernel.progress import Progress
from mendloop.kernel.store import Store

url, stage, agent, tests = sys.argv[1:]
store = Store.open()
case = opening.begin(store, url, Options(None, agent, tests), allow=["push", "pull_request"])
driving.advance(store, case.id, Progress(), may_take=lambda case: case.stage != stage)
"""
METRICS = ("agent_selected_issues", "agent_pull_requests", "agent_merged_pull_requests")


@pytest.fixture
def released(tmp_path):
    """Runs Python with that release's package."""
    archive = subprocess.run(["git", "archive", RELEASE, "src"], cwd=Path(__file__).parents[2], capture_output=True)
    if archive.returncode:
        pytest.skip("this checkout lacks the history")
    subprocess.run(["tar", "-xC", tmp_path], input=archive.stdout, check=True)

    def python(*arguments):
        words = [json.dumps(word) if isinstance(word, dict) else word for word in arguments]
        env = os.environ | {"PYTHONPATH": str(tmp_path / "src")}
        done = subprocess.run([sys.executable, *words], env=env, capture_output=True, text=True)
        assert done.returncode in (0, 3), done.stderr
        return json.loads(done.stdout or "null")

    return python


def figures(answer):
    return [row["current"] for row in answer["impact_rows"] if row["metric_id"] in METRICS]


@pytest.mark.slow
@pytest.mark.github
def test_cases_gates_todos_and_reports_survive(either_store, released, github_world, agent):
    def old(*arguments):
        return released("-m", "mendloop", *arguments, "--format", "json")

    def old_step(name, *flags):
        return old("issue-fix", name, *flags, "--goal-id", "g")

    scene = Scene(github_world, agent).set_up()
    urls = [github_world.issue_url(github_world.issue(f"Fault at {stage}", journey.BODY)) for stage in STAGES]
    for url, stage in zip(urls, STAGES, strict=True):
        released("-c", STOP_AT_STAGE, url, stage, agent.command, journey.TEST_COMMAND)
    at_gate = old("fix", scene.url, *agent.flags)
    waiting = old("todo", "add", "--goal-id", "g", "--text", "Release", "--resume-when", "pr_merged:owner/repo#456")
    old_step("feasibility", "--url", ISSUE, *FIXABLE)
    red = {"state": "OPEN", "failingChecks": 1}
    repair = old_step(
        "pr-lifecycle", "--url", PULL, "--issue-ref", "#123", "--metadata-json", red, "--execute-transition"
    )
    old_step("pr-lifecycle", "--url", f"{PULL}7", "--metadata-json", {"state": "MERGED"})
    old_step("feasibility", "--url", f"{ISSUE}4", *FIXABLE, "--scope-class", "oversized")
    old_step("feasibility", "--repo", "https://github.com/owner/repo", "--issue-ref", "discovered-x", *FIXABLE)
    old("configure-goal", "--goal-id", "g", "--explore-graph", "--stage-capacity", "11")
    subjects = (ISSUE, f"{ISSUE}4", f"{PULL}7")
    cards = [old_step("outcome", "--url", url)["outcome"] for url in subjects]
    counted = figures(old("issue-fix", "metrics"))

    assert [journey.show(url)["stage"] for url in urls] == list(STAGES)
    assert [step("outcome", "--url", url)["outcome"] for url in subjects] == cards
    assert figures(cli.call("metrics", "--format", "json").json) == counted
    assert [journey.show(url)["stage"] for url in subjects] == ["monitoring", "triaged", "merged"]
    goal = run("goal", "show", "--goal-id", "g")
    assert (goal["explore_graph"], goal["stage_capacity"]) == (True, 11)
    assert journey.show(scene.url)["proof"].items() >= at_gate["proof"].items()
    assert journey.approve(at_gate)["pull_request"]
    journey.run_once()
    assert {journey.show(url)["stage"] for url in urls} == {"monitoring"}
    assert len(github_world.pulls()) == len(STAGES) + 1
    step("pr-lifecycle", "--url", PULL, "--metadata-json", {"state": "MERGED"})
    assert [todo.id for todo in todos.listing(either_store, "g")] == [waiting["todo"]["id"]]
    assert todos.get(either_store, repair["todo"]).status == "superseded"
    assert run("db", "check")["rows"]["cases"] == len(STAGES) + 5
