"""Choosing, checking and logging in, and ends that a real program will not play. A shell script stands in for it."""

import json
import os
import shutil
import time

import pytest

from mendloop.agents import registry
from mendloop.agents.settings import AgentSettings
from mendloop.kernel import secrets
from mendloop.kernel.errors import UsageError
from mendloop.process import child
from tests.support import repos
from tests.support.agent_turns import Desk, Result
from tests.support.cli import call


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Put a stand-in on a PATH that has no real agent on it."""
    for found in filter(None, map(shutil.which, ("git", "bwrap", "sh", "mkdir", "sleep", "head", "tr"))):
        (tmp_path / os.path.basename(found)).symlink_to(found)
    monkeypatch.setenv("PATH", str(tmp_path))

    def install(name, script=""):
        repos.write(tmp_path, {name: f"#!/bin/sh\n{script}\n"})
        (tmp_path / name).chmod(0o755)

    return install


def printing(*events):
    return "\n".join(f"echo '{json.dumps(event)}'" for event in events)


DONE = {"type": "result", "subtype": "success", "structured_output": {"verdict": "pass"}}


def test_with_no_flag_the_one_that_is_logged_in_is_chosen(install, monkeypatch):
    with pytest.raises(UsageError, match="No coding agent is on PATH"):
        registry.choose(AgentSettings())
    install("codex"), install("grok")
    assert registry.choose(AgentSettings()).name == "codex"
    monkeypatch.setenv("XAI_API_KEY", "some-key")
    assert registry.choose(AgentSettings()).name == "grok"
    assert registry.choose(AgentSettings(command="mine")).name == "command"


def test_each_role_has_its_agent_and_only_the_fixer_the_model(install):
    install("codex"), install("grok")
    settings = AgentSettings(name="codex", model="m", command="mine", planner="command", reviewer="grok")
    chosen = [registry.choose(settings, role) for role in ("plan", "fix", "review")]
    assert [(each.name, each.settings.model) for each in chosen] == [("command", None), ("codex", "m"), ("grok", None)]
    assert [each.name for each in registry.every(AgentSettings(reviewer="acp:x y"))] == [*registry.PROGRAMS, "acp"]


@pytest.mark.parametrize(
    ("name", "advice"),
    [("clod", "choose claude"), ("acp: ", "acp:COMMAND"), ("command", "--agent-command"), ("gemini", "npm install")],
)
def test_a_wrong_choice_names_the_next_step(install, name, advice):
    with pytest.raises(UsageError, match=advice):
        registry.choose(AgentSettings(name=name))


def test_login_fills_the_agents_own_folder_and_health_sees_it(install, home, monkeypatch):
    codex = registry.PROGRAMS["codex"](AgentSettings())
    assert "npm install" in codex.health(home).remedy
    install("codex", "echo codex-cli 1.2.3")
    assert (codex.health(home).version, codex.health(home).logged_in) == ("1.2.3", False)
    assert "mendloop login codex" in codex.health(home).remedy
    assert "saved no login" in call("login", "codex").err

    monkeypatch.setenv("CODEX_HOME", "the-users-own")
    saved = """'{"tokens": {"refresh_token": "%s%s"}, "mode": "not-a-secret-at-all"}'"""
    install("codex", f'echo 1.2.3; mkdir -p ~/.codex; printf {saved} "$2" "$CODEX_HOME" > ~/.codex/auth.json')
    assert call("login", "codex", "--format", "json", "--", "--a-token-from-the-login").json["agent"] == "codex"
    codex.remember_secrets(home)
    assert "--a-token-from-the-login" in secrets.known() and "not-a-secret-at-all" not in secrets.known()
    assert codex.health(home).remedy is None


def test_any_agent_can_log_in_by_a_command(home):
    assert call("login", "acp").status == 2
    assert call("login", "acp", "--", "false").status == 1
    assert call("login", "acp", "--", "sh", "-c", "touch ~/token").status == 0
    assert (home.path("agents", "acp") / "token").exists()


def test_an_agent_that_stays_alive_after_its_result_is_done(install, home, monkeypatch):
    monkeypatch.setattr(child, "GRACE_SECONDS", 0.3)
    edit = {"type": "assistant", "message": {"content": [{"name": "Edit", "input": {"file_path": "a.txt"}}]}}
    install("claude", f"{printing(edit, DONE)}\nsleep 0.3; echo; sleep 600")
    desk = Desk(home, name="claude")
    outcome = desk.take(timeout=500)
    assert (outcome.status, outcome.result) == ("done", Result("pass"))
    assert "claude: Edit a.txt" in desk.progress.ticks


def test_a_result_is_heard_after_a_flood_of_nonsense(install, home):
    odd = printing({"type": "result", "usage": "many"}, {"type": 3})
    install("claude", f"head -c 60000000 /dev/zero | tr '\\0' '{{'; echo\n{odd}\n{printing(DONE)}")
    assert Desk(home, name="claude").take().result == Result("pass")


def test_a_session_id_that_looks_like_a_flag_is_dropped(install, home):
    install("claude", printing(DONE | {"session_id": "--dangerously-skip-permissions"}))
    assert Desk(home, name="claude").take().session is None


def test_a_deadline_met_while_the_provider_is_down_is_a_wait(install, home):
    limit = {"type": "rate_limit_event", "rate_limit_info": {"status": "rejected", "resetsAt": time.time() + 3600}}
    retry = {"type": "system", "subtype": "api_retry", "error": "rate_limit", "error_status": 429}
    install("claude", f"{printing(limit, retry)}\nsleep 600")
    outcome = Desk(home, name="claude").take(timeout=1)
    assert outcome.status == "unavailable" and 3000 < outcome.retry_after <= 3600


@pytest.mark.parametrize(
    ("message", "status", "wait"),
    [
        ("Rate limit reached. Please try again in 1.5s", "unavailable", 1.5),
        ("You have hit your usage limit", "unavailable", None),
        ("unexpected status 502 from the gateway", "unavailable", None),
        ("status 429: insufficient_quota", "api_error", None),
        ("status 401: incorrect key", "api_error", None),
        ("The model gpt-500 is unavailable to this account (status 403)", "api_error", None),
    ],
)
def test_a_providers_words_tell_a_wait_from_a_refusal(install, home, message, status, wait):
    install("codex", printing({"type": "turn.failed", "error": {"message": message}}))
    outcome = Desk(home, name="codex").take()
    assert (outcome.status, outcome.retry_after) == (status, wait)
