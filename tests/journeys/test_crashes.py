"""Whatever dies or breaks, wherever: nothing is lost, nothing is written twice, and nothing is left running."""

import functools
import random
import signal
import subprocess
import time

import psutil
import pytest

from mendloop.cases import store as cases
from mendloop.kernel import gates
from tests.support import cli, crashing, journey, tools
from tests.support.journey import FIX, prompts
from tests.support.journey_fixtures import Scene
from tests.support.proxy import FAULTS
from tests.support.world import next_second

WRITES = ("push", "pull_request", "review_request", "comment", "merge")


def calc(comment):
    return {"calc.py": f"def add(a, b):\n    return a + b  # {comment}\n"}


def whole_journey(scene, home, mendloop):
    """Publish, ask a reviewer, correct, merge. `mendloop` runs a command until it has got through."""
    world = scene.world
    scene.set_up({"MAINTAINERS": "@reviewer\n"})
    scene.agent.does(calc("explained"), when="Explain it.")
    mendloop("fix", scene.url, *scene.agent.flags, "--allow", "publish,merge")
    [pull] = world.pulls()
    world.review(pull.number, "changes_requested", "Explain it.")
    mendloop("run", "--once")
    world.status(world.head(pull.head_branch), "ci", "success")
    world.review(pull.number, "approved")
    mendloop("run", "--once")

    shown = journey.show(scene.case)
    assert (shown["stage"], shown["cost"]["turns"], len(prompts(home))) == ("merged", 2, 2)
    assert [pull.state for pull in world.pulls()] == ["merged"]
    assert world.branches() == ["main", pull.head_branch]
    assert len(scene.our_comments(pull.number)) == 1
    assert "explained" in world.file("main", "calc.py")
    assert not list(home.root.glob("trees/*"))
    return [event["data"]["scope"] for event in shown["timeline"] if event["kind"] == "effect"]


@pytest.mark.crash
def test_kill_9_before_and_after_every_effect_and_every_change_of_state(world, agent, home, store, tmp_path):
    store.value("SELECT 1")

    def mendloop(*arguments):
        assert crashing.through_every_point(tmp_path / "seen", *arguments) == 0

    effects = whole_journey(Scene(world, agent), home, mendloop)

    assert sorted(effects) == sorted(["push", "pull_request", *WRITES])
    written = [write for write in world.writes() if not write[1].endswith("git-receive-pack")]
    assert len(written) == len(set(written))
    seen = {line.split()[0] for line in (tmp_path / "seen").read_text(encoding="utf-8").splitlines()}
    moments = ("before_intent", "after_intent", "after_write", "after_receipt")
    assert seen >= {f"{scope}.{moment}" for scope in WRITES for moment in moments}
    assert seen >= {"case.before_commit", "case.after_commit", "store.before_commit", "turn.after_outcome"}


@pytest.mark.crash
@pytest.mark.parametrize("how", FAULTS)
def test_every_write_meets_a_broken_forge(world, agent, home, monkeypatch, how):
    monkeypatch.setenv("MENDLOOP_HTTP_TIMEOUT", "5" if how == "timeout" else "30")
    monkeypatch.setattr("mendloop.kernel.door.SETTLE_SECONDS", 0)
    monkeypatch.setattr("mendloop.fix.recovery.BACK_OFF", (0,) * 9)  # Here several writes of one step fail in a row.
    paths = ("git-receive-pack$", "/pulls$", "/requested_reviewers$", r"/issues/\d+/comments$", "/merge$")
    for method, path in (*(("POST", path) for path in paths), ("PUT", "/merge$"), ("PATCH", r"/pulls/\d+$")):
        world.break_next(method, path, how)

    def mendloop(*arguments):
        for _ in range(12):
            ran = cli.call(*arguments)
            assert ran.status in (0, 1), ran.err
            if ran.status == 0 and journey.show(scene.case)["awaits"] in ("forge", "nothing"):
                return
            time.sleep(0.5)
        pytest.fail(ran.err)

    scene = Scene(world, agent)
    assert {"push", "pull_request", "comment", "merge"} <= set(whole_journey(scene, home, mendloop))


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM, signal.SIGINT])
def test_a_signal_during_a_turn_ends_every_descendant_and_the_next_run_goes_on_at_once(local, agent, ending):
    marker = f"{900 + int(ending)}.{random.randrange(10**6)}"
    agent.does(FIX, shell=f"setsid sleep {marker} & sleep {marker}")

    def sleepers():
        return [p for p in psutil.process_iter(["cmdline"]) if p.info["cmdline"] == ["sleep", marker]]

    command = [*cli.COMMAND, "fix", str(local.issue), "--repo-path", str(local.clone), *agent.flags]
    heed = functools.partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # A background job inherits "ignore".
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, preexec_fn=heed) as process:
        tools.wait_until(lambda: len(sleepers()) == 2)
        assert "Another mendloop process" in local.fix(status=1)["error"]
        process.send_signal(ending)
        assert "Traceback" not in process.stderr.read()
    tools.wait_until(lambda: not sleepers(), 10)
    agent.does(FIX)
    assert local.fix()["stage"] == "delivered"


@pytest.mark.github
@pytest.mark.slow
@pytest.mark.parametrize("seed", range(6))
def test_no_order_of_events_leaves_a_case_with_nothing_to_wait_for(github_world, agent, store, seed):
    chance, world = random.Random(seed), github_world
    scene = Scene(world, agent).set_up()
    scene.publish()
    events = [
        lambda: world.status(scene.head, "ci", chance.choice(["pending", "success", "failure"])),
        lambda: world.review(scene.pull, chance.choice(["approved", "changes_requested", "commented"]), "Hm."),
        lambda: world.comment(scene.pull, "One more thing.", by=chance.choice(["writer", "outsider"])),
        lambda: world.push({"NEWS": str(chance.random())}, branch=scene.branch, by="writer"),
        lambda: world.push({"calc.py": f"def add(a, b):\n    return a - b  # {chance.random()}\n"}),
        lambda: world.push({"README.md": str(chance.random())}),
    ]
    for _ in range(4):
        for event in chance.sample(events, 2):
            event()
        agent.does(chance.choice([calc(chance.random()), calc(chance.random()), {}]))
        assert cli.call("run", "--once").status in (0, 3)
        case = cases.load(store, scene.case)
        gate = gates.open_for(store, case.id)
        assert (case.awaits == "forge" and case.detail and case.wake_at and not gate) or case.gate == gate.id
        assert gate or case.attempt.proof.head == scene.head
        if gate and gate.approvable and chance.random() < 0.5:
            cli.call("approve", gate.id, "--later")
    next_second()
    world.close(scene.pull)
    assert scene.run()["stage"] == "closed"
    assert len(world.pulls()) == 1
