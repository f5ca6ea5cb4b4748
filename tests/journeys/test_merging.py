"""Under the `merge` grant, nothing is merged that nobody proved or wanted."""

import random

import pytest

from mendloop.cases import store as cases
from mendloop.fix import merging
from mendloop.fix.advance import advance
from mendloop.kernel.progress import Progress
from tests.support import cli, journey
from tests.support.journey import FIX, approve, prompts
from tests.support.journey_fixtures import Scene

PRIVATE = {"private.txt": "Pushed by mistake.\n"}


def make_ready(scene):
    scene.world.status(scene.head, "ci", "success")
    scene.world.review(scene.pull, "approved")


def open_on_private_commit(scene):
    """Returns the commit before the private one."""
    world = scene.set_up().world
    clean = world.head("main")
    world.push(PRIVATE)
    scene.publish("--allow", "merge")
    return clean


def test_a_commit_that_was_dropped_from_the_base_is_not_merged_back_and_a_rebase_lets_it_go_on(scene):
    world, clean = scene.world, open_on_private_commit(scene)
    make_ready(scene)
    world.rewrite("main", clean)
    assert scene.run(status=3)["gate"]["kind"] == "rewritten"
    assert (world.file("main", "private.txt"), world.pulls()[0].state) == (None, "open")

    world.rewrite(scene.branch, clean, replay=[scene.head], by="writer")
    assert scene.run()["proof"]["base"] == clean
    make_ready(scene)
    assert scene.run()["stage"] == "merged"
    assert (world.file("main", "private.txt"), world.file("main", "calc.py")) == (None, FIX["calc.py"])


@pytest.mark.slow
@pytest.mark.parametrize("then", ["a writer pushes", "the gate is approved", "another installation adopts it"])
def test_nothing_launders_a_dropped_commit(scene, then, monkeypatch, tmp_path):
    world, clean = scene.world, open_on_private_commit(scene)
    world.rewrite("main", clean)
    if then == "a writer pushes":
        world.push({"NEWS": "1\n"}, branch=scene.branch, by="writer")
    elif then == "another installation adopts it":
        monkeypatch.setenv("MENDLOOP_HOME", str(tmp_path / "other"))
    make_ready(scene)
    shown = scene.fix("--allow", "publish,merge", status=3)
    assert scene.run(status=3)["gate"] == shown["gate"]
    if then == "the gate is approved":
        assert "commits from elsewhere" in approve(shown)["detail"]
    assert (shown["gate"]["kind"], world.pulls()[0].state) == ("rewritten", "open")


@pytest.mark.slow
@pytest.mark.parametrize("update", ["merge", "rebase", "squash"])
def test_a_commit_that_came_and_went_between_two_looks_is_not_merged_back(scene, update):
    world = scene.set_up().world
    scene.publish("--allow", "merge")
    clean, ours = world.head("main"), scene.head
    private = world.push(PRIVATE)
    if update == "merge":
        world.merge_into(scene.branch, "main")
    elif update == "rebase":
        world.rewrite(scene.branch, private, replay=[ours], by="writer")
    else:
        world.rewrite(scene.branch, private, by="writer")
        world.push(FIX, branch=scene.branch, by="writer")
    world.rewrite("main", clean)
    make_ready(scene)
    assert f"--onto origin/main {private[:12]}" in scene.run(status=3)["gate"]["question"]
    world.rewrite(scene.branch, clean, replay=[ours], by="writer")
    scene.run()
    make_ready(scene)
    assert (scene.run()["stage"], world.file("main", "private.txt")) == ("merged", None)


@pytest.mark.slow
def test_a_writer_s_squash_under_their_own_name_is_still_repaired_and_merged(scene):
    world = scene.set_up().world
    scene.publish("--allow", "merge")
    world.rewrite(scene.branch, world.head("main"), by="writer")
    world.status(world.push(FIX, branch=scene.branch, by="writer"), "lint", "failure")
    scene.agent.does({"calc.py": "def add(a, b):\n    return b + a\n"}, when="the failed check")
    scene.run()
    make_ready(scene)
    assert scene.run()["stage"] == "merged"


DOUBTS = {
    "The issue is closed": lambda scene: scene.world.close(scene.number, "owner"),
    "labelled `wontfix`": lambda scene: scene.world.label(scene.number, "wontfix"),
    "Its issue has a hold": lambda scene: scene.world.comment(scene.number, "/hold"),
    "has this change already": lambda scene: scene.world.push(FIX),
}


@pytest.mark.slow
@pytest.mark.parametrize("doubt", DOUBTS)
def test_a_merge_that_the_issue_or_the_base_speaks_against_needs_a_person(scene, doubt):
    scene.set_up().publish("--allow", "merge")
    make_ready(scene)
    DOUBTS[doubt](scene)
    shown = scene.run(status=3)
    assert (doubt in shown["gate"]["question"], scene.world.pulls()[0].state) == (True, "open")
    if "change" not in doubt:
        assert approve(shown)["stage"] == "merged"


@pytest.mark.slow
def test_a_question_that_the_agent_passes_over_goes_to_a_person(scene):
    scene.set_up().publish("--allow", "merge")
    make_ready(scene)
    scene.world.comment(scene.pull, "Why this way?")
    assert scene.run(status=3)["gate"]["kind"] == "declined"


@pytest.mark.slow
def test_a_repair_does_not_push_what_the_base_has_dropped_meanwhile(scene, store):
    world = scene.set_up().world
    scene.publish()
    clean, head = world.head("main"), scene.head
    world.push(PRIVATE | {"calc.py": "def add(a, b):\n    return a - b  # theirs\n"})
    advance(store, scene.case, Progress(), may_take=lambda case: case.stage != "publishing")
    world.rewrite("main", clean)
    shown = scene.run()
    assert (scene.head, shown["stage"], shown["gate"]) == (head, "monitoring", None)


@pytest.mark.slow
def test_a_pull_request_that_is_pointed_at_another_branch_is_proven_there_first(scene):
    world = scene.set_up().world
    scene.publish("--allow", "merge")
    old_rule = journey.OLD_TEST.replace("add(2, 0), 2", "add(3, 1), 2")
    world.push({"test_release.py": old_rule}, branch="release")
    make_ready(scene)
    world.edit_pull(scene.pull, base="release")
    shown = scene.run(status=3)
    assert (shown["proof"]["verdict"], shown["proof"]["base"]) == ("regression", world.head("release"))
    assert world.pulls()[0].state == "open"


@pytest.mark.slow
def test_a_pull_request_does_not_carry_its_old_base_into_an_older_branch(scene):
    world = scene.set_up().world
    world.push({"VERSION": "1\n"}, branch="release")
    world.push({"unreleased.py": ""})
    scene.publish("--allow", "merge")
    make_ready(scene)
    world.edit_pull(scene.pull, base="release")
    assert scene.run(status=3)["gate"]["kind"] == "rewritten"
    world.edit_pull(scene.pull, base="main")
    assert scene.run()["gate"] is None
    assert world.file("release", "unreleased.py") is None


@pytest.mark.slow
def test_a_writer_s_commit_that_our_repair_had_to_merge_in_stops_no_merge(scene, store):
    scene.set_up().publish("--allow", "merge")
    scene.world.status(scene.head, "lint", "failure")
    scene.agent.does({"calc.py": "def add(a, b):\n    return b + a\n"}, when="the failed check")
    advance(store, scene.case, Progress(), may_take=lambda case: case.stage != "publishing")
    scene.world.push({"NEWS": "1\n"}, branch=scene.branch, by="writer")
    scene.run()
    make_ready(scene)
    assert scene.run()["stage"] == "merged"


@pytest.mark.slow
@pytest.mark.parametrize("by", ["owner", "writer"])
def test_an_approval_waives_only_the_holds_on_the_issue_that_it_was_asked_about(scene, by):
    scene.set_up().publish("--allow", "merge")
    make_ready(scene)
    scene.world.comment(scene.number, "/hold", by="owner")
    first = scene.run(status=3)
    scene.world.comment(scene.number, "Do not merge this yet.", by=by)
    cli.call("approve", first["gate"]["id"])
    second = scene.run(status=3)
    assert (f"a comment by {by}" in second["gate"]["question"], scene.world.pulls()[0].state) == (True, "open")
    assert approve(second)["stage"] == "merged"


HOLDS = {
    "label": (lambda w, n: w.label(n, "do-not-merge"), lambda w, n: w.unlabel(n, "do-not-merge")),
    "title": (lambda w, n: w.edit_pull(n, title="[DNM] Add"), lambda w, n: w.edit_pull(n, title="Add")),
    "comment": (lambda w, n: w.comment(n, "/hold", by="writer"), lambda w, n: w.comment(n, "/unhold")),
}


@pytest.mark.parametrize("way", ["label", *(pytest.param(way, marks=pytest.mark.slow) for way in ("title", "comment"))])
def test_a_hold_stops_the_merge_at_no_turn_until_it_is_lifted(scene, home, way):
    hold, lift = HOLDS[way]
    scene.set_up().publish("--allow", "merge")
    make_ready(scene)
    hold(scene.world, scene.pull)
    assert "the end of the hold" in scene.run()["detail"]
    where = ("--url", scene.world.pull_url(scene.pull), "--fetch-metadata", "--format", "json")
    assert "the end of the hold" in cli.call("issue-fix", "pr-lifecycle", *where).json["reason"]
    lift(scene.world, scene.pull)
    assert (scene.run()["stage"], len(prompts(home))) == ("merged", 1)


@pytest.mark.slow
def test_a_hold_that_comes_during_the_last_look_counts(scene, monkeypatch):
    def merge_after_a_label(work, head):
        scene.world.label(scene.pull, "on hold")
        merge(work, head)

    merge = merging.merge
    monkeypatch.setattr(merging, "merge", merge_after_a_label)
    scene.set_up().publish("--allow", "merge")
    make_ready(scene)
    assert "the end of the hold" in scene.run()["detail"]


@pytest.mark.slow
def test_a_fix_that_a_person_took_back_before_merging_is_not_shown_as_validated(scene):
    scene.set_up().publish()
    scene.world.push(journey.PROJECT, branch=scene.branch, by="writer")
    scene.world.merge(scene.pull)
    assert "had not proven" in scene.run()["report"]["risks"][-1]
    card = cli.call("issue-fix", "outcome", "--url", scene.url, "--format", "json").json["outcome"]
    assert card["validation"] == "unverified"


class People:
    """All that people can do to a pull request, with a record of their own of what forbids its merge."""

    def __init__(self, scene, chance):
        self.scene, self.world, self.chance = scene, scene.world, chance
        self.base, self.holds, self.base_commits = "main", set(), set()
        self.ours = scene.head
        self.changed_base = None  # its tip after it last did anything but gain commits

    def act(self):
        """One thing that should stop a merge, and then anything."""
        hindrances = [self.hold, self.rewrite_base, self.retarget, self.revert]
        hindrances.append(self.rebase_onto_a_passing_commit)
        others = [self.lift, self.extend_base, self.push, self.update_branch, self.rebase, self.reopen]
        for deeds in (hindrances, hindrances + others):
            self.base_commits |= set(self.world.commits(self.base))
            self.chance.choice(deeds)()

    def hold(self):
        self.holds.add(way := self.chance.choice(list(HOLDS)))
        HOLDS[way][0](self.world, self.scene.pull)

    def lift(self):
        while self.holds:
            HOLDS[self.holds.pop()][1](self.world, self.scene.pull)

    def extend_base(self):
        self.world.push({f"base-{self.chance.random()}": ""}, branch=self.base)

    def rewrite_base(self):
        commits = self.world.commits(self.base)
        if len(commits) > 1:
            self.world.rewrite(self.base, commits[-2])
            self.extend_base()
            self.changed_base = self.world.head(self.base)

    def retarget(self):
        self.base = "release" if self.base == "main" else "main"
        self.changed_base = self.world.head(self.base)
        self.world.edit_pull(self.scene.pull, base=self.base)

    def push(self):
        self.world.push({f"writer-{self.chance.random()}": ""}, branch=self.scene.branch, by="writer")

    def update_branch(self):
        self.world.merge_into(self.scene.branch, self.base)

    def rebase(self):
        self.world.rewrite(self.scene.branch, self.world.head(self.base), replay=[self.ours], by="writer")

    def rebase_onto_a_passing_commit(self):
        before = self.world.head(self.base)
        self.extend_base()
        self.base_commits.add(self.world.head(self.base))
        self.rebase()
        self.world.rewrite(self.base, before)

    def revert(self):
        self.world.push({"calc.py": journey.PROJECT["calc.py"]}, branch=self.scene.branch, by="writer")

    def reopen(self):
        self.world.close(self.scene.pull)
        self.world.reopen(self.scene.pull)


@pytest.mark.github
@pytest.mark.slow
@pytest.mark.parametrize("seed", range(12))
def test_whatever_people_do_only_what_was_proven_and_wanted_is_merged(github_world, agent, store, seed):
    world = github_world
    scene = Scene(world, agent).set_up()
    world.push({"VERSION": "1\n"}, branch="release")
    world.push(PRIVATE)
    scene.publish("--allow", "merge")
    people = People(scene, random.Random(seed))

    def try_to_merge():
        before = set(world.commits(people.base))
        make_ready(scene)
        assert cli.call("run", "--once").status in (0, 3)
        case = cases.load(store, scene.case)
        if case.stage == "merged":
            assert not people.holds
            assert not (set(world.commits(scene.branch)) - before) & people.base_commits
            assert (case.attempt.proof.verdict, case.attempt.proof.head, case.attempt.proof.base in before) == (
                "proven",
                scene.head,
                True,
            )
            assert people.changed_base in (None, *world.commits(scene.branch))
        return case.finished

    for _ in range(3):
        people.act()
        if try_to_merge():
            return
    people.lift()
    people.rebase()
    assert try_to_merge() or try_to_merge()
