import os
import plistlib
import signal
import subprocess
import time

import pytest

from mendloop.lark import api, collector, inbox
from mendloop.lark.chat import Group
from tests.support import cli, journey
from tests.support.lark_state import APP, CHAT, SECRET
from tests.support.lark_team import call

pytestmark = pytest.mark.lark


def until(holds):
    deadline = time.monotonic() + 180
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def waiting(home):
    return [each.posted.text({each.bot: ""}) for each in inbox.waiting(home, Group(api.connect(home, "calc"), CHAT))]


def test_the_real_sdk_collects_once_each_catches_up_and_loses_nothing_to_kill_9(lark, home):
    assert call("lark-inbox", "collector-status", status=1)["collectors"][0]["state"] == "stopped"
    lark.say("ou_owner", "before the start")
    command = [*cli.COMMAND, "lark-inbox", "collector-run", "--bot", "calc"]
    collector = subprocess.Popen(command, env=os.environ | {"MENDLOOP_FAULT": "collector.before_confirm@5"})
    try:
        until(lambda: collector.poll() is not None or waiting(home))
        assert call("lark-inbox", "collector-status", "--probe-event-bus")["healthy"]
        assert "Another mendloop" in cli.call(*command[3:]).err

        live = lark.say("ou_owner", "live")
        others = lark.say("ou_owner", "not to the bot", to=()), lark.say("ou_owner", "elsewhere", chat="oc_other")
        assert [lark.push(message) for message in (live, live, *others)] == [200] * 4
        assert waiting(home) == ["before the start", "live"]

        lark.say("ou_owner", "while disconnected")
        lark.connection.close()
        until(lambda: len(waiting(home)) == 3)

        assert lark.push(lark.say("ou_owner", "at the kill")) is None
        assert collector.wait(60) == -signal.SIGKILL
    finally:
        collector.kill()
        collector.wait()
    assert call("lark-inbox", "collector-status", status=1)["waiting"] == 4
    inbox.catch_up(home, Group(api.connect(home, "calc"), CHAT))
    assert waiting(home) == ["before the start", "live", "while disconnected", "at the kill"]


def test_install_writes_a_service_with_no_secret_and_starts_it(lark, tmp_path, monkeypatch):
    manager = tmp_path / "systemctl"
    manager.write_text(f'#!/bin/sh\necho "$@" >> {tmp_path}/calls\n', encoding="utf-8")
    manager.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "launchctl").symlink_to(manager)

    [path] = call("lark-inbox", "collector-install")["services"]
    assert not os.path.exists(path)
    call("lark-inbox", "collector-install", "--execute")
    content = (tmp_path / path).read_text(encoding="utf-8")
    assert "collector-run" in content and SECRET not in content
    assert os.path.basename(path) in (tmp_path / "calls").read_text(encoding="utf-8")

    manager.unlink()
    assert "could not start it" in call("lark-inbox", "collector-install", "--execute", status=1)["error"]


def test_each_platform_gets_the_state_folder_as_it_is(home, monkeypatch, tmp_path):
    monkeypatch.setenv("APPDATA", str(tmp_path))
    odd = type(home)(tmp_path / "100% 的 home")
    unit, agent, script = (
        collector.as_service(odd, "calc", platform).content for platform in ("linux", "darwin", "win32")
    )
    assert f'Environment="MENDLOOP_HOME={tmp_path}/100%% 的 home"' in unit.decode()
    assert plistlib.loads(agent)["EnvironmentVariables"] == {"MENDLOOP_HOME": str(odd.root)}
    assert f'set "MENDLOOP_HOME={tmp_path}/100%% 的 home"\r\n' in script.decode()


def test_a_secret_in_a_variable_cannot_serve_a_service_and_a_wrong_one_fails_the_probe(lark, home, monkeypatch):
    journey.configure(home, f'[lark.bots.calc]\napp_id = "{APP}"\ndomain = "{lark.url}"\nsecret_variable = "KEY"')
    monkeypatch.setenv("KEY", "not-the-secret")
    assert "`secret_file`" in call("lark-inbox", "collector-install", status=2)["error"]
    assert (
        "10014" in call("lark-inbox", "collector-status", "--probe-event-bus", status=1)["collectors"][0]["event_bus"]
    )
