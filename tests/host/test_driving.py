"""A host agent drives, by the command line and over MCP."""

import asyncio
import shlex
import sys
from pathlib import Path

import pytest

from tests.support import cli, journey, repos
from tests.support.journey import FIX, NEW_TEST, expect
from tests.support.journey_fixtures import Scene

TESTS = {"mendloop.toml": f"[tests]\ncommand = '''{journey.TEST_COMMAND}'''\n"}


def follow(directions, status=0):
    return expect(cli.call(*shlex.split(directions["next"])[1:], "--format", "json"), status)


def start(scene, *flags):
    return expect(cli.call("step", "start", scene.url, *flags, "--format", "json"))


def grant(scene):
    cli.call("grant", "add", "push", "pull_request", "--to", scene.world.repo.slug)


def test_from_a_sentence_to_a_pull_request_in_three_short_calls_each_of_which_can_be_repeated(scene, store):
    grant(scene.set_up(TESTS))
    command, printed = ["start-goal", "--guided", "--project", ".", "--goal-text", f"Fix {scene.url}"], ""
    for _ in range(3):
        ran = cli.call(*command)
        events = store.value("SELECT COUNT(*) FROM events")
        assert cli.call(*command).out == ran.out
        assert store.value("SELECT COUNT(*) FROM events") == events
        printed += ran.out + ran.err
        command = shlex.split(ran.out.splitlines()[-1].removeprefix("Next: "))[1:]
        if "submit" in command:
            repos.write(Path(start(scene)["tree"]), FIX)
    assert scene.world.pulls()[0].url in ran.out
    assert scene.world.pulls()[0].title == f"Fix: {journey.TITLE}"
    assert len(printed) < 3000
    assert "Fix http" not in cli.call("todo", "list", "--goal-id", scene.world.repo.slug).out


def test_a_host_s_claim_is_checked_and_it_cannot_grant_or_name_the_tests(scene):
    directions = start(scene.set_up(TESTS))
    assert journey.BODY in Path(directions["brief"]).read_text(encoding="utf-8")
    repos.write(Path(directions["tree"]), {"test_calc.py": NEW_TEST, "calc.py": "def add(a, b):\n    return a\n"})
    again = follow(directions)
    assert (again["proof"]["verdict"], again["turn"], follow(directions)) == ("still_failing", 2, again)

    repos.write(Path(again["tree"]), FIX)
    assert follow(again, status=3)["gate"]
    assert scene.world.writes() == []
    for flag in ("--allow", "--test-command"):
        assert cli.call("step", "start", scene.url, flag, "publish").status == 2


@pytest.mark.slow
def test_another_host_or_run_picks_a_case_up_with_its_edits(scene, home):
    grant(scene.set_up(TESTS))
    first = start(scene, "--agent-id", "one")
    repos.write(Path(first["tree"]), {"test_calc.py": NEW_TEST})
    assert start(scene, "--agent-id", "two")["tree"] == first["tree"]
    assert "two" in follow(first, status=2)["error"]

    scene.agent.does({"calc.py": FIX["calc.py"]})
    journey.run_once("--agent-command", scene.agent.command)
    assert journey.prompts(home) == []
    cli.call("step", "release", scene.case, "--agent-id", "two")
    journey.run_once("--agent-command", scene.agent.command)
    assert journey.show(scene.case)["pull_request"]


def test_the_loop_hands_a_host_the_repair(scene):
    grant(scene.set_up(TESTS))
    directions = start(scene)
    repos.write(Path(directions["tree"]), FIX)
    published = follow(directions)
    assert follow({"next": "mendloop step next"})["turn"] is None
    scene.world.status(scene.world.head(published["branch"]), "lint", "failure")
    assert "the failed check lint" in Path(follow({"next": "mendloop step next"})["brief"]).read_text(encoding="utf-8")


@pytest.mark.slow
@pytest.mark.gitea
def test_the_official_mcp_client_goes_from_a_url_to_a_proven_pull_request(gitea_world, agent):
    import os

    from mcp import Client, StdioServerParameters

    scene = Scene(gitea_world, agent).set_up(TESTS)
    grant(scene)

    async def drive():
        server = StdioServerParameters(command=sys.executable, args=["-m", "mendloop", "mcp"], env=dict(os.environ))
        async with Client(server) as client:
            tools = (await client.list_tools()).tools
            assert not [tool.name for tool in tools if tool.name.startswith(("approve", "answer", "grant", "fix"))]
            assert not [tool.name for tool in tools if "allow" in tool.input_schema["properties"]]
            assert (await client.call_tool("step_start", {"issue": scene.url, "allow": "merge"})).is_error
            turn = (await client.call_tool("step_start", {"issue": scene.url})).structured_content
            repos.write(Path(turn["tree"]), FIX)
            given = {"case": turn["case"], "turn": turn["turn"], "title": "Add up", "partial": True}
            return (await client.call_tool("step_submit", given)).structured_content

    done = asyncio.run(drive())
    [pull] = gitea_world.pulls()
    assert (done["proof"]["verdict"], done["pull_request"], pull.title) == ("proven", pull.url, "Add up")
    assert "Related to" in pull.body
