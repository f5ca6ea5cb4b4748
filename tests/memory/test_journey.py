"""Memory in the life of real cases, through `fix` and `run`."""

import threading

import msgspec
import pytest

from mendloop.kernel import events
from mendloop.memory import cards, preferences
from tests.support import journey, openviking, recorded
from tests.support.journey_fixtures import Scene

pytestmark = pytest.mark.github

LESSON = cards.Lesson(
    symptom="add() subtracts",
    reproduction="Add 2 and 3",
    root_cause="A minus sign stood for the plus",
    invariant="A sum grows with each operand",
    repair="Correct the operator",
    validation="A test with two operands other than zero",
    applies="Arithmetic",
    does_not_apply="Parsing",
)
IN_OTHER_WORDS = ("Totals come out too small", "With calc, the total of two numbers is less than the first.")


@pytest.fixture
def scene(github_world, agent):
    return Scene(github_world, agent).set_up()


def counted(store, kind, case):
    return [event.data for event in events.about(store, case) if event.kind == kind]


def test_a_merged_case_teaches_the_next_until_its_file_changes(scene, agent, home, store):
    world = scene.world
    journey.configure(home, "[memory]\nenabled = true")
    agent.does(journey.FIX, result={"lesson": msgspec.to_builtins(LESSON)})
    scene.publish("--allow", "memory_write")
    assert not cards.CARDS.all(store)
    world.merge(scene.pull, method="squash")
    assert scene.run()["stage"] == "merged"
    (card,) = cards.CARDS.all(store).values()
    assert (card.commit, list(card.digests)) == (world.head("main"), ["calc.py"])
    moments = [recall["moment"] for recall in counted(store, "memory_recalled", scene.case)]
    assert moments == ["diagnosis", "reproduction", "closeout"]

    used = [{"hint": card.id, "decision": "change_scope"}]
    agent.does(result={"route": "triage_only", "reason": "Already mended.", "hints_used": used})
    second = journey.fix(world.issue_url(world.issue(*IN_OTHER_WORDS)), agent)["case"]
    assert LESSON.root_cause in journey.prompts(home)[-1]
    assert counted(store, "memory_influenced", second) == [{"hit": card.id, "decision": "change_scope"}]

    world.push({"calc.py": "def add(*numbers):\n    return sum(numbers)\n"})
    third = journey.fix(world.issue_url(world.issue(*IN_OTHER_WORDS)), agent)["case"]
    assert LESSON.root_cause not in journey.prompts(home)[-1]
    assert counted(store, "memory_recalled", third)[0]["stale"] == 1
    assert counted(store, "memory_influenced", third) == []


@pytest.mark.slow
def test_a_server_that_hangs_gets_one_time_out_and_the_case_is_merged(scene, agent, home, store):
    server, over = openviking.Scripted(), threading.Event()
    server.before = lambda *_: over.wait() and None
    with openviking.serving(server) as url:
        journey.configure(
            home, f'[memory]\nenabled = true\nprovider = "openviking"\nurl = "{url}"\ntimeout_seconds = 2'
        )
        agent.does(journey.FIX, result={"lesson": msgspec.to_builtins(LESSON)})
        scene.publish("--allow", "memory_write")
        scene.world.merge(scene.pull)
        assert scene.run()["stage"] == "merged"
        over.set()
    assert [recall["status"] for recall in counted(store, "memory_recalled", scene.case)] == ["unavailable"] * 3
    assert len(server.calls) <= 1 and len(cards.CARDS.all(store)) == 1


@pytest.mark.slow
def test_a_maintainers_request_shapes_the_next_pull_request(scene, agent, store):
    world = scene.world
    config = """{"automation": {"automatic_recall": true, "automatic_ingest": true},
                 "surfaces": [{"surface_id": "issue_fix.pr_description"}]}"""
    preferences.configure(store, world.repo.slug, config, ["mendloop"])
    scene.publish()
    world.comment(scene.pull, "Please write PR descriptions in English.", by="outsider")
    world.comment(scene.pull, "请用中文写 PR 描述。Please drop the key code section.", by="owner")
    world.close(scene.pull, by="owner")
    assert scene.run()["stage"] == "closed"

    number = world.issue("add() is still wrong", journey.BODY)
    journey.fix(world.issue_url(number), agent, "--allow", "push,pull_request")
    body = world.pulls()[-1].body
    assert "## 动机" in body and "关键代码" not in body and body.index("## 验证") < body.index(f"Fixes #{number}")
    assert not recorded.of_kind(store, "memory_recalled")
