"""Projects that need more than detection: settings from the agent, added packages, builds and wrong old tests."""

import json
import shlex
from pathlib import Path

import pytest

from tests.support import cli, journey, repos
from tests.support.journey import FIX, OLD_TEST, answer, approve, configure, expect, prompts

HIDDEN = {"test_calc.py": None, "checks/sums_test.py": f"import os\nos.environ['CALC_MODE']\n{OLD_TEST}"}
HIDDEN_FIX = {"calc.py": FIX["calc.py"], "checks/sums_test.py": HIDDEN["checks/sums_test.py"] + journey.SUM_TEST}
WORKS = "CALC_MODE=1 python -m unittest checks/sums_test.py"


def fix_with_no_settings(local, agent, issue=None, status=0):
    flags = ("--agent-command", agent.command, "--repo-path", local.clone, "--format", "json")
    return expect(cli.call("fix", issue or local.issue, *flags), status)


@pytest.mark.slow
def test_the_agent_proposes_settings_from_the_base_alone_and_a_person_approves_them_once(local, agent, home, tmp_path):
    repos.commit(local.clone, HIDDEN)
    agent.does({"left-behind": ""}, role="setup", result={"command": "python -m unittest checks/sums_test.py"})
    agent.does(role="setup", when="Why your last answer did not work", result={"command": WORKS}).does(HIDDEN_FIX)
    shown = fix_with_no_settings(local, agent, status=3)
    assert WORKS in shown["gate"]["question"]
    assert len(prompts(home)) == 2
    assert not any(words in prompt for prompt in prompts(home) for words in (journey.TITLE, journey.BODY))

    shown = approve(shown)
    assert (shown["proof"]["verdict"], shown["proof"]["command"]) == ("proven", WORKS)
    assert "left-behind" not in repos.git(local.clone, "ls-tree", "--name-only", shown["branch"])
    (tmp_path / "other.txt").write_text("Another issue\n\nThe sums are wrong.\n")
    assert fix_with_no_settings(local, agent, tmp_path / "other.txt")["stage"] == "delivered"

    assert expect(cli.call("init", "--repo-path", local.clone, "--format", "json"))["tests"]["command"] == WORKS
    assert f"command = {json.dumps(WORKS)}" in (local.clone / "mendloop.toml").read_text()


@pytest.mark.slow
@pytest.mark.parametrize("command", ["", "false", f"{WORKS} # $TREE"])
def test_settings_that_do_not_work_or_are_not_fit_to_share_are_never_offered(local, agent, home, command):
    repos.commit(local.clone, HIDDEN)
    agent.does(role="setup", result={"command": command})
    question = fix_with_no_settings(local, agent, status=3)["gate"]["question"]
    assert "proposes" not in question
    assert "[tests]" in question
    assert len(prompts(home)) == (2 if command else 1)


@pytest.mark.slow
def test_init_and_doctor_show_the_command_that_a_case_then_uses(local, agent, monkeypatch):
    monkeypatch.chdir(local.clone)
    tried = expect(cli.call("init", "--format", "json"))["tests"]
    assert (tried["problem"], tried["passing"]) == (None, 1)
    assert f"`{tried['command']}`" in cli.call("doctor").out
    assert tried["command"] not in cli.call("doctor", "--no-tests").out
    assert fix_with_no_settings(local, agent.does(FIX))["proof"]["command"] == tried["command"]


@pytest.mark.toolchain
def test_an_added_package_takes_one_turn_and_one_gate(local, agent, home, online):
    manifest = '[project]\nname = "calc"\nversion = "1"\ndependencies = [%s]\n'
    repos.commit(local.clone, {"pyproject.toml": manifest % ""})
    code = f"import inflection\n{FIX['calc.py']}"
    agent.does(FIX | {"calc.py": code, "pyproject.toml": manifest % '"inflection==0.5.1"'})
    shown = fix_with_no_settings(local, agent, status=3)
    assert "`inflection==0.5.1`" in shown["gate"]["question"]
    shown = approve(shown)
    assert (shown["proof"]["verdict"], len(prompts(home))) == ("proven", 1)
    assert "`inflection==0.5.1` was installed" in shown["text"]["body"]


def test_a_corrected_expectation_goes_to_a_person_at_once_with_both_forms(local, agent, home):
    wrong = OLD_TEST + journey.SUM_TEST.replace("5)", "-1)")
    repos.commit(local.clone, {"test_calc.py": wrong})
    agent.does(FIX)
    shown = local.fix(status=3)
    assert len(prompts(home)) == 1
    assert "`self.assertEqual(add(2, 3), -1)`" in shown["gate"]["question"]
    assert "`self.assertEqual(add(2, 3), 5)`" in shown["gate"]["question"]
    body = approve(shown)["text"]["body"]
    assert "`test_calc.AddTest.test_sum` went from red to green" in body
    assert "unproven" not in body


def test_a_verdict_from_another_environment_is_not_reused(local, agent, home):
    configure(home, "[fix]\nattempts = 1")
    needs_data = journey.NEW_TEST + "        assert open('made').read()\n"
    agent.does(FIX | {"test_calc.py": needs_data})
    shown = local.fix(status=3)
    assert shown["proof"]["verdict"] == "still_failing"
    configure(home, "[tests]\nbuild = 'echo 1 > made'")
    assert answer(shown, "It needed a build.")["proof"]["verdict"] == "proven"


@pytest.mark.parametrize("by_hand", ["", "Written by the agent.\n"])
def test_what_the_build_writes_is_not_the_agents_change(local, agent, home, by_hand):
    configure(home, "[tests]\nbuild = 'echo generated > README.md; echo 1 > version.txt'")
    agent.does(FIX | ({"README.md": by_hand} if by_hand else {}))
    changed = repos.git(local.clone, "diff", "--name-only", "main", local.fix()["branch"]).split()
    assert changed == [*(["README.md"] if by_hand else []), "calc.py", "test_calc.py"]


def test_a_host_agent_gets_one_command_that_tests_its_own_tree(local):
    repos.commit(local.clone, {"mendloop.toml": f"[tests]\ncommand = {json.dumps(journey.TEST_COMMAND)}\n"})
    directions = expect(cli.call("step", "start", local.issue, "--repo-path", local.clone, "--format", "json"))
    line = shlex.join(["mendloop", "step", "test", directions["case"]])
    assert line in Path(directions["brief"]).read_text(encoding="utf-8")
    test = (*shlex.split(line)[1:], "--format", "json")
    repos.write(Path(directions["tree"]), {"test_calc.py": journey.NEW_TEST})
    red = expect(cli.call(*test), 1)
    assert red["failed"] == ["test_calc.AddTest.test_sum"]
    assert "-1 != 5" in red["output"]
    repos.write(Path(directions["tree"]), FIX)
    assert expect(cli.call(*test)) == {"ok": True, "passed": 2, "failed": [], "output": ""}
