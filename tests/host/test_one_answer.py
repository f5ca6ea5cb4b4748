"""One situation through two entry points gets one answer."""

import json

import pytest

from mendloop.cases import lifecycle
from mendloop.cases import store as cases
from mendloop.kernel import todos
from tests.support import cli, journey, repos
from tests.support.journey import FIX, NEW_TEST
from tests.support.steps import FIXABLE, ISSUE, PULL, run, step

CASE = "owner/repo#123"
SETTINGS = {"mendloop.toml": f"[tests]\ncommand = {json.dumps(journey.TEST_COMMAND)}\nrepeats = 2\n"}


def report(state, *flags, url=PULL):
    return step("pr-lifecycle", "--url", url, "--metadata-json", {"state": state}, *flags)


def should_run():
    return run("quota", "should-run", "--goal-id", "g")


def merged_count():
    rows = json.loads(cli.call("metrics", "--format", "json").out)["impact_rows"]
    return next(row["current"] for row in rows if row["metric_id"] == "agent_merged_pull_requests")


def test_the_specification_s_flow_is_one_case_that_every_view_knows(either_store):
    run("start-goal", "--goal-text", f"Fix {ISSUE}", "--goal-id", "g")
    assert (journey.show(CASE)["stage"], should_run()["decision"]) == ("intake", "run")
    step("feasibility", "--url", ISSUE, *FIXABLE)
    assert (journey.show(ISSUE)["route"], run("status")["counts"]) == ("fix_pr", {"fixing": 1})

    report("OPEN", "--issue-ref", "#123")
    assert ([todo.kind for todo in todos.listing(either_store)], should_run()["decision"]) == (["monitor"], "wait")
    assert journey.run_once()["advanced"] == 0

    report("MERGED")
    shown = journey.show(PULL)
    assert (shown["case"], shown["stage"], shown["supplied"], shown["proof"]) == (CASE, "merged", True, None)
    assert (run("status")["counts"], merged_count(), should_run()["decision"]) == ({"merged": 1}, 1, "skip")
    assert "(reported)" in cli.call("status").out


def test_the_board_shows_a_reported_case(site):
    step("feasibility", "--url", ISSUE, *FIXABLE)
    report("OPEN", "--issue-ref", "#123")
    assert CASE in site.owner.get("/").text
    assert PULL in site.owner.get("/case", params={"id": CASE}).text


def test_a_pull_request_moves_into_its_issue_s_case_and_a_second_one_takes_the_first_s_place(store):
    report("OPEN")
    report("CLOSED", "--issue-ref", "#123")
    assert (run("status")["counts"], todos.listing(store)) == ({"closed": 1}, [])
    second = PULL.replace("456", "457")
    report("OPEN", "--issue-ref", "#123", url=second)
    assert (journey.show(PULL)["pull_request"], len(todos.listing(store))) == (second, 1)
    assert cli.call("cancel", CASE).status == 0
    report("OPEN", url=second)
    assert (run("status")["counts"], todos.listing(store)) == ({"cancelled": 1}, [])


@pytest.mark.parametrize("pause", [("pause",), ("goal", "update", "--goal-id", "g", "--status", "paused")])
def test_a_pause_holds_for_agents_that_ask(pause):
    run("todo", "add", "--goal-id", "g", "--text", "Work")
    run(*pause)
    assert should_run()["decision"] == "wait"


TURNED_AWAY = {
    "closed": lambda scene: scene.world.close(scene.number, "owner"),
    "declined": lambda scene: scene.world.label(scene.number, "wontfix"),
    "objected to": lambda scene: scene.world.comment(scene.number, "This is intended."),
    "fixed by another": lambda scene: (
        scene.world.push(FIX, "topic", start="main"),
        scene.world.open_pull("topic", "Add", f"Fixes #{scene.number}"),
    ),
}


@pytest.mark.parametrize("why", TURNED_AWAY)
def test_feasibility_admits_no_issue_at_which_fix_halts(scene, home, why):
    scene.set_up().world.comment(scene.number, "Thanks for the report.")
    assert step("feasibility", "--url", scene.url, *FIXABLE)["route"] == "fix_pr"
    TURNED_AWAY[why](scene)
    assert step("feasibility", "--url", scene.url, *FIXABLE)["route"] == "triage_only"
    assert cli.call("fix", scene.url, *scene.agent.flags).status in (0, 3)
    assert (journey.show(scene.case)["stage"] in ("intake", "triaged"), journey.prompts(home)) == (True, [])


def test_feasibility_admits_no_missing_issue(scene):
    assert step("feasibility", "--url", scene.set_up().world.issue_url(99), *FIXABLE)["route"] == "triage_only"


def test_fix_takes_a_caller_s_case_over_and_asks_about_its_skip(scene, store):
    scene.set_up().world.comment(scene.number, "Leave that to me.")
    run("start-goal", "--goal-text", f"Fix {scene.url}", "--goal-id", "g")
    (pending,) = step("workflow-plan", "--url", scene.url)["pending"]
    step("workflow-plan", "--url", scene.url, "--candidate-resolution-json", {"rows": [pending | {"outcome": "skip"}]})
    shown = scene.fix("--allow", "push,pull_request", status=3)
    assert (shown["gate"]["kind"], shown["supplied"]) == ("intake", False)
    assert journey.approve(shown)["pull_request"]
    assert cases.load(store, scene.case).goal == scene.world.repo.slug


def test_fix_leaves_a_caller_s_open_pull_request_with_its_monitor(scene, store):
    world = scene.set_up().world
    world.push(FIX, "theirs", by="writer")
    number = world.open_pull("theirs", "Fix add", f"Fixes #{scene.number}")
    step("pr-lifecycle", "--url", world.pull_url(number), "--fetch-metadata")
    shown = scene.fix("--allow", "publish")
    assert (shown["stage"], shown["supplied"], shown["pull_request"]) == ("monitoring", True, world.pull_url(number))
    assert run("step", "start", scene.url)["stage"] == "monitoring"
    assert [todo.kind for todo in todos.listing(store, None)] == ["monitor"]

    world.close(number)
    assert scene.fix("--allow", "publish")["supplied"] is False


SITUATIONS = {
    "a required check is missing": lambda world, scene: (
        world.protect("main", checks=["slow"], approvals=1),
        world.status(scene.head, "ci", "success"),
        world.review(scene.pull, "approved"),
    ),
    "one of two approvals": lambda world, scene: (
        world.protect("main", approvals=2),
        world.status(scene.head, "ci", "success"),
        world.review(scene.pull, "approved"),
    ),
    "a plain comment": lambda world, scene: world.comment(scene.pull, "Rename it."),
    "a stranger's comment": lambda world, scene: world.comment(scene.pull, "Rename it.", by="outsider"),
    "a failed check": lambda world, scene: world.status(scene.head, "ci", "failure"),
    "a conflict": lambda world, scene: world.push({"calc.py": "def add(a, b):\n    return a - b  # theirs\n"}),
}


@pytest.mark.slow
@pytest.mark.parametrize("situation", SITUATIONS)
def test_pr_lifecycle_decides_as_the_monitor_does(scene, situation, monkeypatch, tmp_path):
    url = scene.set_up().publish()["pull_request"]
    SITUATIONS[situation](scene.world, scene)
    with_case = step("pr-lifecycle", "--url", url)
    with monkeypatch.context() as elsewhere:
        elsewhere.setenv("MENDLOOP_HOME", str(tmp_path / "other"))
        without_case = step("pr-lifecycle", "--url", url)
    decided, decide = [], lifecycle.decide
    monkeypatch.setattr(lifecycle, "decide", lambda facts: decided.append(decide(facts)) or decided[-1])
    cli.call("fix", scene.url)
    for answer in (with_case, without_case):
        assert (answer["action"], answer["reason"].removeprefix("it waits for ")) == (
            decided[0].action,
            decided[0].reason,
        )


def test_a_comment_is_answered_by_completing_its_todo(scene):
    world = scene.set_up().world
    world.push(FIX, "topic", start="main")
    flags = ("--url", world.pull_url(number := world.open_pull("topic", "Add", "")), "--fetch-metadata")
    for words in ("Why a plus?", "And the docs?"):
        world.comment(number, words)
        run("todo", "complete", step("pr-lifecycle", *flags, "--execute-transition")["todo"])
        assert step("pr-lifecycle", *flags)["action"] == "wait"


def test_a_transition_reads_the_forge_again(scene):
    world = scene.set_up().world
    head = world.push(FIX, "topic", start="main")
    flags = ("--url", world.pull_url(world.open_pull("topic", "Add", "")), "--execute-transition")
    for state, action in (("failure", "repair_ci"), ("success", "wait")):
        world.status(head, "ci", state)
        assert step("pr-lifecycle", *flags)["action"] == action


CHANGES = {
    "a fix": (FIX, "proven", ""),
    "no fix": ({"test_calc.py": NEW_TEST}, "still_failing", ""),
    "a file for Git LFS": (FIX | {"model.bin": "weights\n"}, "proven", "Git LFS"),
    "a protected path": (FIX | {".github/workflows/ci.yml": "on: push\n"}, "proven", "protected"),
}


@pytest.mark.slow
@pytest.mark.parametrize("change", CHANGES)
def test_fix_verify_and_canary_judge_a_commit_alike(local, agent, change):
    files, verdict, breach = CHANGES[change]
    repos.commit(local.clone, SETTINGS | {".gitattributes": "*.bin filter=lfs\n"})
    agent.does(files)
    passes = verdict == "proven" and not breach
    fixed = local.fix(status=0 if passes else 3)
    repos.git(local.clone, "switch", "-qc", "topic")
    repos.commit(local.clone, files)
    verified = run("verify", "main..topic", "--repo-path", local.clone, status=0 if verdict == "proven" else 3)
    canary = run("canary", "premerge", "--repo-path", local.clone, status=0 if passes else 1)
    assert [each["proof"]["verdict"] for each in (fixed, verified, canary)] == [verdict] * 3
    assert verified["breaches"] == canary["breaches"]
    assert [breach in said and said in fixed["gate"]["question"] for said in verified["breaches"]] == [True] * bool(
        breach
    )


def test_verify_shows_the_table_and_names_a_wrong_range(local, monkeypatch):
    monkeypatch.chdir(local.clone)
    repos.git(local.clone, "switch", "-qc", "topic")
    repos.commit(local.clone, FIX)
    assert "failed -> passed" in cli.call("verify", "--test-command", journey.TEST_COMMAND).out
    for wrong, words in (
        ("topic", "BASE..HEAD"),
        ("main..nope", "no commit `nope`"),
        ("topic..main", "no commit that"),
    ):
        assert words in run("verify", wrong, status=2)["error"]
