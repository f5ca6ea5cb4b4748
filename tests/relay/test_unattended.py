"""The push policy and its hook, the background process, and the nightly review."""

import os
import subprocess
from datetime import datetime, timedelta
from pathlib import Path, PureWindowsPath

import pytest

from mendloop.cli.commands.relay_host import _powershell
from mendloop.git.repo import Repo
from mendloop.relay import nightly, service
from mendloop.relay.policy import Policy
from tests.relay.pair import BRANCH, marker
from tests.support import repos, tools


def test_who_may_push_what(tmp_path):
    repo = Repo(repos.make_repo(tmp_path / "clone", {"a.py": "1"}))
    start = repo.resolve("HEAD")
    words, code = repos.commit(repo.path, {"docs/日.md": "x"}), repos.commit(repo.path, {"a.py": "2"})
    undone = repos.commit(repo.path, {"a.py": "1"})
    allowed = {
        (pusher, ref, new)
        for pusher in ("planner", "executor", "nightly")
        for ref in ("heads/trunk", "heads/staging", "heads/codex/a", "heads/codexa", "tags/codex/a", "tags/staging")
        for new in (words, code, undone, None)
        if not Policy(pusher, "trunk", "staging", "codex/").refusal(repo, f"refs/{ref}", start, new)
    }
    assert allowed == {
        *(("planner", "heads/staging", new) for new in (words, code, undone)),
        *(("executor", "heads/codex/a", new) for new in (words, code, undone)),
        ("nightly", "heads/staging", words),
    }
    assert "rewrites" in Policy("planner", "trunk", "staging", "codex/").refusal(
        repo, "refs/heads/staging", code, words
    )


@pytest.mark.github
def test_the_hook_holds_git_to_the_policy_and_leaves_the_clone_alone(pair, tmp_path):
    clone, server = (
        repos.make_repo(tmp_path / "clone", {"mendloop/__init__.py": "raise SystemExit"}),
        tmp_path / "server",
    )
    repos.git(tmp_path, "init", "-q", "--bare", server)
    env = os.environ | pair.executor.call("relay", "hook", *pair.executor.where)["env"]

    def push(refspec):
        return subprocess.run(["git", "push", server, refspec], cwd=clone, env=env, capture_output=True).stderr

    assert b"new branch" in push("HEAD:refs/heads/codex/a")
    assert b"never pushes to the default branch" in push("HEAD:refs/heads/main")
    assert b"never deletes" in push(":codex/a")
    assert repos.git(server, "branch").split() == ["codex/a"] and not (clone / ".git/hooks/pre-push").exists()


def test_what_windows_reads_is_ascii(home, tmp_path):
    assert _powershell("A", "C:/用/$x") == '$env:A = "C:/$([char]29992)/$([char]36)x"'
    service.install(home, tmp_path / "待", ["relay", "run", "--test-command=测试"])
    launcher = (tmp_path / "待/launch.py").read_bytes()
    assert launcher.isascii() and "--test-command=测试" in str(compile(launcher, "", "exec").co_consts)
    command = service.task_command(PureWindowsPath(r"C:\A b\side"), PureWindowsPath(r"C:\P y\pythonw.exe"))
    assert command[-1] == r'"C:\P y\pythonw.exe" "C:\A b\side\launch.py" --once'


@pytest.mark.github
@pytest.mark.skipif(os.name == "nt", reason="Windows has a scheduled task instead")
def test_a_side_can_start_at_each_login(pair, tmp_path, monkeypatch):
    for name in ("systemctl", "launchctl"):
        (tmp_path / name).write_text(f'#!/bin/sh\necho "$@" >> {tmp_path}/calls\n', encoding="utf-8")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    token = tmp_path / "token"
    token.write_text(pair.world.token("bot"), encoding="utf-8")
    token.chmod(0o600)
    install = ["relay", "install", *pair.executor.where]
    assert "--token-file" in pair.executor.call(*install, "--at-login", status=2)["error"]

    pair.executor.call(*install, "--at-login", "--token-file", token)
    [service] = (tmp_path / "user").rglob("mendloop-relay-*")
    assert "launch.py" in service.read_text(encoding="utf-8")
    assert service.name in (tmp_path / "calls").read_text(encoding="utf-8")
    pair.executor.call(*install, "--uninstall")
    assert not service.exists()


@pytest.mark.github
def test_install_start_pause_resume_stop(pair, tmp_path):
    executor, token = pair.executor, tmp_path / "token"
    token.write_bytes(f"\ufeff{pair.world.token('bot')}\r\n".encode("utf-16-le"))
    install = ["relay", "install", *executor.where, *executor.flags, "--token-file", token]
    token.chmod(0o644)
    assert "chmod 600" in executor.call(*install, status=2)["error"]
    assert "No relay is installed" in executor.call("relay", "start", status=2)["error"]
    token.chmod(0o600)
    log = Path(executor.call(*install)["log"])
    assert pair.world.token("bot") not in log.with_name("launch.py").read_text(encoding="ascii")
    executor.configure("[relay]\ninterval = 0.2\nerrors = 1\n")
    executor.call("relay", "pause")
    executor.person = "outsider"  # The file's token is the one that counts.
    try:
        started = executor.call("relay", "start")
        assert started["paused"] and started["sides"][0]["pid"] and executor.call("relay", "start") == started
        pair.open("to_do")
        executor.call("relay", "resume")
        tools.wait_until(lambda: pair.labels == {"decide"})
        assert executor.call("relay", "status")["cases"][0]["case"] == pair.case
    finally:
        assert executor.call("relay", "stop")["sides"][0]["pid"] is None
    assert "the round is void" in log.read_text(encoding="utf-8")
    executor.call(*install, "--uninstall")
    assert executor.call("relay", "status")["sides"] == []


@pytest.mark.github
def test_both_prompts_name_the_step_command(pair):
    for side in (pair.planner, pair.executor):
        prompt = side.call("relay", "prompt", *side.where)["prompt"]
        assert f"mendloop relay next --repo {pair.world.url} --role {side.role}" in prompt


def test_a_review_that_was_missed_is_still_due():
    assert nightly.last_due("23:30", datetime(2027, 1, 2, 23, 30)) == datetime(2027, 1, 2, 23, 30)
    assert nightly.last_due("23:30", datetime(2027, 1, 2, 8)) == datetime(2027, 1, 1, 23, 30)


@pytest.mark.github
def test_the_nightly_review_writes_up_the_day_once(pair, monkeypatch):
    pair.open("to_accept").planned()
    pair.say(marker("grok report", {"branch": BRANCH}) + "\n\nLesson: Signs matter.", "bot")
    pair.reported(message="Fixes #1")
    pair.say("Words of an outsider.", "outsider")
    pair.planner.tick()
    assert "nightly" not in pair.staging_log()
    due = datetime.now() + timedelta(minutes=1)
    monkeypatch.setattr(nightly, "last_due", lambda *_: due)
    pair.planner.configure('[relay]\nnightly = "23:30"\n')
    pair.planner.tick()
    review = pair.world.file("staging", f"docs/reviews/relay-{due:%Y-%m-%d}.md")
    assert "| 1 | 1 | 2 | 0 | 1 | 0 | 0 | 0 |" in review and "outsider" not in review
    assert "would close an issue" in review and "- Issue 1: Signs matter." in review
    pair.world.requests.clear()
    pair.planner.tick()
    assert len(pair.world.requests) == 1
