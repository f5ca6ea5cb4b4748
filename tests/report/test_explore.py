import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mendloop.cases import store as cases
from mendloop.cases.model import Case, Published
from mendloop.forges.model import RepoRef
from mendloop.kernel import claims, events, goals, todos
from mendloop.kernel.errors import PersonNeededError, UnavailableError
from mendloop.report.explore import harness, refresh
from mendloop.report.explore.graph import graph
from mendloop.report.explore.mermaid import mermaid
from mendloop.report.explore.model import GraphStage, Node
from tests.support import cli, steps

GOAL, REPO, ANYONE = "o/r", RepoRef("gitea", "https://forge.invalid", "o", "r"), claims.Actor()


def case(store, number, stage="fixing", pull=False, **fields):
    found = cases.find(store, f"o/r#{number}") or Case(id=f"o/r#{number}", goal=GOAL, title="A fault", repo=REPO)
    found.number, found.stage = number, stage
    found.awaits = "nothing" if stage in ("merged", "closed", "triaged") else "step"
    if pull:
        url = f"{REPO.url}/pulls/{number + 100}"
        found.pull = Published(number=number + 100, url=url, head="a", opened_at=1, head_at=1, **fields)
    cases.save(store, found)
    events.record(store, GOAL, found.id, "changed")


def links(drawn):
    names = {node.id: node.ref if node.kind in ("issue", "pull") else node.title for node in drawn.nodes}
    return {(names[edge.source], edge.relation, names[edge.target]) for edge in drawn.edges}


class Sink:
    def __init__(self, name):
        self.name, self.written, self.failures = name, [], {}

    def digests(self, drawn):
        return {"rows": drawn.digest} if self.name == "rows" else {stage.id: stage.digest for stage in drawn.stages}

    def write(self, drawn, part):
        if part in self.failures:
            raise self.failures.pop(part)
        self.written.append(part)


@pytest.fixture
def sinks(store, monkeypatch):
    both = Sink("rows"), Sink("visual")
    monkeypatch.setattr("mendloop.cli.commands.explore.publishers_for", lambda *_: both)
    goals.update(store, GOAL, explore_graph=True, stage_capacity=10)
    for number in range(1, 8):
        case(store, number)
    return both


def refresh_state(*flags, status=0):
    return steps.run("refresh-state", "--goal-id", GOAL, *flags, status=status)


def test_two_lanes_with_the_links_between_them(either_store):
    store = either_store
    case(store, 1, "monitoring", pull=True)
    gap = todos.add(store, GOAL, "Seen in #1", kind=todos.GAP, resume_when="pr_merged:#101")
    claims.supersede(store, todos.add(store, GOAL, "Old plan").id, ANYONE, "New plan")
    todos.add(store, GOAL, "Unrelated")

    drawn = graph(store, GOAL)

    assert links(drawn) == {
        ("o/r#1", "led to", "o/r#101"),
        ("o/r#1", "revealed", gap.text),
        ("o/r#101", "unblocks", gap.text),
        ("Old plan", "superseded by", "New plan"),
    }
    assert {lane: len(nodes) for lane, nodes in drawn.stages[0].lanes.items()} == {"delivery": 4, "capability": 1}
    assert {(found.kind, found.text) for found in drawn.findings} >= {("reproduction", "confirmed"), ("gap", "found")}


def test_a_gap_keeps_its_id_through_its_life(store):
    gap = todos.add(store, GOAL, "A gap", kind=todos.GAP)
    seen = [graph(store, GOAL).nodes[0]]
    for move, argument in ((claims.claim, ANYONE), (claims.complete, ANYONE), (claims.verify_gap, "It works.")):
        move(store, gap.id, argument)
        seen += graph(store, GOAL).nodes

    assert [node.status for node in seen] == ["found", "claimed", "fixed", "verified"]
    assert len({node.id for node in seen}) == 1


def test_a_private_todo_is_drawn_without_its_text(store):
    for n in range(60):
        todos.add(store, GOAL, f"Mend /home/owner/secret/{n}.py", kind=todos.GAP)

    assert {node.title for node in graph(store, GOAL).nodes} == {"(private text)"}


@pytest.mark.parametrize(("capacity", "sizes"), [(None, [14, 14, 2]), (10, [10, 10, 10]), (20, [20, 10])])
def test_stages_fill_to_their_capacity(store, capacity, sizes):
    if capacity:
        goals.update(store, GOAL, stage_capacity=capacity)
    for number in range(1, 16):
        case(store, number, "merged", pull=True)

    assert [len(stage.lanes["delivery"]) for stage in graph(store, GOAL).stages] == sizes


def test_news_changes_only_its_own_stage_and_a_poll_changes_nothing(store):
    for number in range(1, 17):
        case(store, number)

    def changed(change):
        before = graph(store, GOAL)
        change()
        after = graph(store, GOAL)
        assert {node.id for node in before.nodes} <= {node.id for node in after.nodes}
        stages = [old.number for old, new in zip(before.stages, after.stages, strict=True) if old.digest != new.digest]
        return before.digest != after.digest, stages

    assert changed(lambda: case(store, 1, "monitoring", pull=True)) == (True, [1])
    assert changed(lambda: case(store, 1, "monitoring", pull=True, ci="passed", ready=True)) == (False, [])
    assert changed(lambda: todos.add(store, GOAL, "From o/r#2", kind=todos.GAP)) == (True, [3])
    assert '(["Stage 1<br/>o/r#35;2"])' in cli.call("explore", "show", "--goal-id", GOAL, "--format", "mermaid").out
    assert cli.call("explore", "show", "--goal-id", GOAL, "--stage", "4").status == 2


@given(st.text() | st.sampled_from(['"] --> x["', "<img src=x>", "`**a**`", "direction TB", "%%{init}%%", "#35;"]))
def test_a_title_stays_text_in_mermaid(title):
    node = Node(id="n", lane="delivery", kind="issue", ref="r", title=f"-{title}", status="s", open=False)

    lines = mermaid(GraphStage(number=1, lanes={"delivery": [node]}, edges=[], elsewhere=[], digest="")).split("\n")

    assert len(lines) == 4
    label = re.fullmatch(r'    n\["r<br/>([^"<>`%&*:$\\]*)<br/>s"\]', lines[2])[1]
    assert "direction " not in label
    assert re.sub(r"#(\d+);", lambda found: chr(int(found[1])), label) == node.title


def test_refresh_does_nothing_while_the_graph_is_off(store, sinks):
    goals.update(store, GOAL, explore_graph=False, explore_harness=True)

    assert not refresh_state()["enabled"]
    assert [sink.written for sink in sinks] == [[], []]


def test_suppressing_leaves_one_todo_until_a_later_refresh_publishes(store, sinks):
    first, again = refresh_state("--suppress-external-sinks"), refresh_state("--suppress-external-sinks")
    assert (first["changed"], again["changed"], first["sinks_current"]) == (True, False, False)
    assert [todo.id for todo in todos.listing(store, GOAL)] == [first["todo"]]
    assert [sink.written for sink in sinks] == [[], []]

    assert refresh_state()["sinks_current"]
    assert refresh_state("--suppress-external-sinks")["sinks_current"]

    assert [sink.written for sink in sinks] == [["rows"], ["stage_1", "stage_2"]]
    assert todos.get(store, first["todo"]).status == "done"


@pytest.mark.parametrize(("error", "status"), [(UnavailableError("Down."), 1), (PersonNeededError("Grant it."), 3)])
def test_a_failed_picture_is_retried_alone(store, sinks, error, status):
    rows, visual = sinks
    visual.failures["stage_2"] = error

    failed = refresh_state(status=status)

    assert (failed["sinks_current"], failed["sinks"][1]["pending"]) == (False, ["stage_2"])
    assert todos.get(store, failed["todo"]).status == "open"
    assert refresh_state()["sinks_current"]
    assert (rows.written, visual.written) == (["rows"], ["stage_1", "stage_2"])


def test_a_stage_that_is_gone_is_emptied_once(store, sinks):
    refresh_state()
    goals.update(store, GOAL, stage_capacity=20)

    refresh_state()
    refresh_state()

    assert [sink.written for sink in sinks] == [["rows"], ["stage_1", "stage_2"] * 2]


def test_the_chore_follows_news_and_waits_after_a_failure(store, sinks, monkeypatch):
    rows, _ = sinks
    refresh.refresh_all(store, lambda *_: sinks)
    with monkeypatch.context() as idle:
        idle.delattr("mendloop.report.explore.graph.outcomes")
        refresh.refresh_all(store, lambda *_: sinks)
    case(store, 1, "triaged")
    rows.failures["rows"] = UnavailableError("Down.")

    for _ in range(2):
        refresh.refresh_all(store, lambda *_: sinks)
    assert rows.written == ["rows"]
    monkeypatch.setattr(refresh, "_RETRY_SECONDS", 0)
    refresh.refresh_all(store, lambda *_: sinks)
    assert rows.written == ["rows", "rows"]


def test_the_harness_has_a_switch_of_its_own_and_proposes_a_few_things_once(either_store):
    store = either_store

    def proposals():
        harness.propose(store)
        return [todo for todo in todos.listing(store, GOAL) if todo.kind == "proposal"]

    for number in range(1, 7):
        case(store, number, "closed", pull=True)
    gap = todos.add(store, GOAL, "A gap", kind=todos.GAP)
    claims.complete(store, gap.id, ANYONE)
    goals.update(store, GOAL, explore_graph=True)
    assert proposals() == []

    goals.update(store, GOAL, explore_graph=False, explore_harness=True)
    made = proposals()
    assert (len(made), gap.id in made[0].text, proposals()) == (harness.MOST_OPEN, True, made)

    claims.verify_gap(store, gap.id, "It works.")
    claims.cancel(store, made[1].id, ANYONE)
    assert [todo.text[:7] for todo in proposals()] == [f"o/r#{number}" for number in (105, 104, 103, 102, 101)]
