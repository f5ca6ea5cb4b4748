import json
import random

import pytest

from mendloop.forges.model import Watch
from mendloop.kernel.errors import NotFoundError, ThrottledError, UnavailableError

pytestmark = pytest.mark.github


class Sweeper:
    def __init__(self, world, count):
        world.create({"a.txt": "one\n"})
        self.world, self.forge, self.cursor = world, world.forge(), None
        self.heads = world.seed_pulls(count)
        self.watches = {number: Watch(number, head, "passed", False) for number, head in self.heads.items()}
        assert self.changed() == set(self.heads)

    def changed(self):
        self.world.requests.clear()
        seen = self.forge.sweep(list(self.watches.values()), self.cursor)
        self.cursor, self.tips = seen.cursor, seen.tips
        return seen.changed


def test_a_thousand_unchanged_pull_requests_cost_ten_requests(github_world):
    assert Sweeper(github_world, 1000).changed() == set()
    assert github_world.requests == [("POST", "/api/graphql")] * 10


def test_exactly_those_that_changed_are_reported_even_within_one_second(github_world):
    world, sweeper, chance = github_world, Sweeper(github_world, 6), random.Random(1)

    def flip_thread(number):
        if threads := world.state.issue(number).threads:
            threads[0].resolved ^= True
        else:
            world.review(number, "commented", inline=[("a.txt", 1, "Why?")])

    def dismiss(number):
        if reviews := [review for review in world.state.issue(number).reviews if review.state == "APPROVED"]:
            reviews[0].state = "DISMISSED"
        else:
            world.review(number, "approved")

    def flip_draft(number):
        world.state.issue(number).draft ^= True

    changes = [
        flip_thread,
        dismiss,
        flip_draft,
        lambda number: world.comment(number, "Hello"),
        lambda number: world.status(sweeper.heads[number], chance.choice("ab"), chance.choice(["failure", "success"])),
        lambda number: world.check_run(sweeper.heads[number], "test", chance.choice(["queued", "failure"])),
        lambda number: world.close(number) if world.is_open(number) else world.reopen(number),
    ]
    for _ in range(40):
        touched = set(chance.sample(sorted(sweeper.heads), chance.randrange(3)))
        for number in touched:
            chance.choice(changes)(number)
        assert sweeper.changed() == touched


def test_a_base_that_moves_shows_in_the_tips_and_a_head_that_moves_as_a_change(github_world):
    sweeper = Sweeper(github_world, 3)
    tip = github_world.push({"a.txt": "two\n"})
    github_world.push({"b.txt": "new\n"}, "seed/2")
    assert (sweeper.changed(), sweeper.tips) == ({2}, {"main": tip})
    assert sweeper.changed() == {2}, "until the caller has seen that head"


def test_a_caller_that_saw_a_passing_state_between_two_sweeps_is_told_once(github_world):
    sweeper = Sweeper(github_world, 2)
    sweeper.watches[1] = Watch(1, sweeper.heads[1], "pending", True)
    assert [sweeper.changed(), sweeper.changed()] == [{1}, set()]


def test_what_cannot_be_seen_whole_counts_as_changed(github_world):
    sweeper = Sweeper(github_world, 3)
    github_world.review(1, "commented", inline=[("a.txt", 1, "Why?")] * 101)
    del github_world.state.issues[2]
    assert [sweeper.changed(), sweeper.changed()] == [{1, 2}, {1, 2}]
    sweeper.cursor = "not a cursor of ours"
    assert sweeper.changed() == {1, 2, 3}


@pytest.mark.parametrize(
    "answer",
    [
        (502, {}, {"data": None, "errors": [{"message": "This may be the result of a timeout"}]}),
        (504, {}, b"<html>We couldn't respond to your request in time</html>"),
        (200, {}, {"data": {"repository": {"p0": None}}, "errors": [{"type": "RESOURCE_LIMITS_EXCEEDED"}]}),
    ],
)
def test_a_batch_that_takes_too_long_is_halved(github_world, answer):
    sweeper = Sweeper(github_world, 100)
    github_world.comment(77, "Hello")
    github_world.server.intercept = lambda request: len(json.loads(request.body)["variables"]) > 40 and answer
    assert sweeper.changed() == {77}
    assert len(github_world.requests) == 2 + 4


@pytest.mark.parametrize(("how", "error", "requests"), [("500", UnavailableError, 4), ("429", ThrottledError, 1)])
def test_an_outage_or_a_limit_ends_the_sweep_soon(github_world, how, error, requests):
    sweeper = Sweeper(github_world, 100)
    github_world.break_next("POST", "graphql", how, times=99)
    with pytest.raises(error):
        sweeper.changed()
    assert len(github_world.requests) == requests


def test_a_repository_that_is_gone_is_an_error(github_world):
    sweeper = Sweeper(github_world, 1)
    github_world.hub.repos.clear()
    with pytest.raises(NotFoundError):
        sweeper.changed()
