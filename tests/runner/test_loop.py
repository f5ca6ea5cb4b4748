"""`run` left alone: webhooks, signals, long turns, notifications and expiry."""

import hmac
import json
import os
import subprocess
import time

import httpx
import pytest

from mendloop.runner import housekeeping
from tests.support import cli, journey, tools
from tests.support.journey import configure, show
from tests.support.journey_fixtures import Scene

pytestmark = pytest.mark.github


@pytest.fixture
def scene(github_world, agent):
    return Scene(github_world, agent).set_up()


@pytest.fixture
def running():
    """Start `mendloop run`. It must end cleanly on SIGTERM."""
    started = []
    yield lambda *flags: started.append(subprocess.Popen([*cli.COMMAND, "run", *flags], stdout=subprocess.DEVNULL))
    for process in started:
        process.terminate()
        assert process.wait(30) == 0


@pytest.mark.slow
def test_a_long_turn_delays_no_poll_and_cancel_ends_it_at_once(scene, home, running):
    configure(home, "[run]\ninterval = 0.2\nlongest_interval = 0.2")
    scene.publish()
    scene.agent.does(shell="sleep 600", when="Think hard")
    slow = scene.world.issue("Think hard", "x", labels=["mendloop"])
    running("--repo", scene.world.url, *scene.agent.flags)
    tools.wait_until(lambda: len(journey.prompts(home)) == 2)
    scene.world.merge(scene.pull)
    tools.wait_until(lambda: show(scene.case)["stage"] == "merged")

    scene.world.issue("Next in line", "x", labels=["mendloop"])
    assert cli.call("cancel", scene.world.issue_url(slow)).status == 0
    tools.wait_until(lambda: len(journey.prompts(home)) == 3)
    assert show(scene.world.issue_url(slow))["stage"] == "cancelled"


def test_only_a_signed_webhook_wakes_the_poller(scene, home, running, monkeypatch):
    port = tools.free_port()
    configure(home, f"[run]\ninterval = 600\nwebhook_port = {port}")
    monkeypatch.setenv("MENDLOOP_WEBHOOK_SECRET", "shared secret")
    scene.publish()
    scene.run()
    before = len(scene.world.requests)
    running()
    tools.wait_until(lambda: len(scene.world.requests) > before)
    body = json.dumps({"repository": {"full_name": scene.world.repo.slug}}).encode()

    def deliver(secret):
        headers = {"X-Hub-Signature-256": f"sha256={hmac.digest(secret, body, 'sha256').hex()}"}
        return httpx.post(f"http://127.0.0.1:{port}", content=body, headers=headers, trust_env=False).status_code

    scene.world.merge(scene.pull)
    assert (deliver(b"a guess"), deliver(b"shared secret")) == (401, 204)
    tools.wait_until(lambda: show(scene.case)["stage"] == "merged")


def test_an_unchanged_sweep_costs_one_request_and_changes_nothing(scene, store):
    scene.publish()
    scene.world.status(scene.head, "ci", "success")

    def is_quiet():
        scene.world.requests.clear()
        journey.run_once()
        return len(scene.world.requests) == 1

    tools.wait_until(is_quiet, 15)
    versions = store.rows("SELECT version FROM cases") + store.rows("SELECT COUNT(*) FROM events")
    assert is_quiet()
    assert store.rows("SELECT version FROM cases") + store.rows("SELECT COUNT(*) FROM events") == versions


@pytest.mark.slow
def test_watch_follows_one_case_to_its_end(scene, home):
    configure(home, "[run]\ninterval = 0.2\nlongest_interval = 0.2")
    command = [*cli.COMMAND, "fix", scene.url, *scene.agent.flags, "--allow", "publish", "--watch", "--format", "json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        [pull] = tools.wait_until(scene.world.pulls)
        scene.world.merge(pull.number)
        assert json.load(process.stdout)["stage"] == "merged"


def test_a_todo_wakes_on_someone_else_s_merge(scene):
    world = scene.world
    world.push({"x": "1"}, branch="theirs")
    number, goal = world.open_pull("theirs", "Theirs", ""), ("--goal-id", world.repo.slug)
    cli.call("todo", "add", *goal, "--text", "Follow up", "--resume-when", f"pr_merged:#{number}")
    world.merge(number)
    journey.run_once()
    assert cli.call("quota", "should-run", *goal, "--format", "json").json["decision"] == "run"


def test_a_gate_is_announced_once_under_its_grant(scene, home, chat):
    configure(home, f'[notify]\nurls = ["{chat.url}"]')
    gate = scene.fix("--allow", "notify", status=3)["gate"]["id"]
    scene.run(status=3)
    [message] = chat.heard
    assert f"mendloop approve {gate}" in str(message)


def test_old_logs_trees_and_caches_expire_and_recent_ones_stay(store, home):
    long_ago = time.time() - 40 * 86_400
    for kind in ("runs", "trees", "cache", "mirrors"):
        home.folder(kind, "new")
        os.utime(home.folder(kind, "old"), (long_ago, long_ago))
    housekeeping.tidy(store)
    assert [path.name[:3] for path in home.root.glob("*/*") if path.is_dir()] == ["new"] * 4
