"""Rate limits, conditional requests and broken answers, and the fake's own hold on GitHub's contracts."""

import time
from itertools import pairwise

import pytest

from mendloop.forges.github import api
from mendloop.kernel.errors import ForbiddenError, ThrottledError, UnavailableError
from tests.support.github.contract import ViolationError
from tests.support.github.world import GitHubWorld

pytestmark = pytest.mark.github

# The server's clock is far from ours, which must not matter.
NOW = 1_700_000_000
SPENT = {"Date": "Tue, 14 Nov 2023 22:13:20 GMT", "x-ratelimit-remaining": "0", "x-ratelimit-reset": str(NOW + 300)}
SECONDARY = {"message": "You have exceeded a secondary rate limit."}


@pytest.fixture
def world(github_world):
    github_world.create({"a.txt": "one\n"})
    github_world.issue("Bug", "Text")
    return github_world


@pytest.mark.parametrize(
    ("answer", "seconds"),
    [
        ((403, SPENT, {"message": "API rate limit exceeded for user ID 1."}), 301),
        ((429, SPENT, {"message": "API rate limit exceeded for user ID 1."}), 301),
        ((403, SPENT | {"retry-after": "7"}, SECONDARY), 7),
        ((403, SPENT | {"x-ratelimit-remaining": "4000"}, SECONDARY), 60),
        ((422, {}, {"message": "Validation Failed", "errors": [{"message": "was submitted too quickly"}]}), 60),
        ((200, SPENT, {"errors": [{"type": "RATE_LIMITED", "message": "API rate limit exceeded"}]}), 301),
        ((200, {"retry-after": "9"}, {"data": None, "errors": [SECONDARY]}), 9),
    ],
)
def test_every_form_of_rate_limit_is_a_wait(world, answer, seconds):
    world.server.intercept = lambda _: answer
    with pytest.raises(ThrottledError) as caught:
        world.forge().comments(1)
    assert (caught.value.retry_after, len(world.requests)) == (seconds, 1)


def test_a_limit_that_names_no_time_is_waited_out_ever_longer_until_a_success(world):
    waits = []
    for limited in (True, True, True, False, True):
        world.server.intercept = limited and (lambda _: (200, {}, {"errors": [SECONDARY]}))
        try:
            world.forge().comments(1)
        except ThrottledError as error:
            waits.append(error.retry_after)
    assert waits == [60, 120, 240, 60]


EMPTY = {"repository": {"it": {"comments": {"nodes": [], "pageInfo": {"hasNextPage": False, "endCursor": None}}}}}


@pytest.mark.parametrize(
    ("body", "error"),
    [
        ({"data": EMPTY, "errors": [{"message": "Something went wrong", "path": ["repository"]}]}, UnavailableError),
        ({"data": EMPTY, "errors": [{"type": "FORBIDDEN", "message": "Resource not accessible"}]}, ForbiddenError),
        ({"data": {"repository": None}}, UnavailableError),
        ({"data": {"repository": {"it": {}}}}, UnavailableError),
        ({"data": None}, UnavailableError),
        ({"message": "Server Error"}, UnavailableError),
        ([], UnavailableError),
    ],
)
def test_a_partial_answer_is_never_taken_for_an_empty_list(world, body, error):
    world.server.intercept = lambda _: (200, {}, body)
    with pytest.raises(error):
        world.forge().comments(1)


def test_an_unchanged_read_is_answered_304_and_a_changed_one_afresh(world):
    assert world.forge().issue(1) == world.forge().issue(1)
    assert world.server.statuses[304] == 1
    world.edit_issue(1, "Other text")
    assert world.forge().issue(1).body == "Other text"


def test_a_page_that_appears_behind_a_full_one_is_read(world):
    world.state.labels |= {str(index): str(index) for index in range(100)}
    assert len(world.forge().labels()) == 100
    world.state.labels["last"] = "last"
    assert [len(world.forge().labels()) for _ in range(2)] == [101, 101]
    assert world.server.statuses[304] == 2


def test_the_cache_forgets_what_was_used_longest_ago(world, monkeypatch):
    monkeypatch.setattr(api, "CACHE_BYTES", 25_000)  # two answers
    forge = world.forge()
    for number in (world.issue("Two", ""), world.issue("Three", ""), 2, 1, 2, 3):
        forge.issue(number)
    assert world.server.statuses[304] == 2


def test_writes_are_spaced_except_on_loopback(world):
    forge, arrivals = world.forge(), []
    assert forge.api.write_gap == 0
    forge.api.write_gap = 0.1
    world.server.intercept = lambda _: arrivals.append(time.monotonic())
    for purpose in "abc":
        forge.comment(1, purpose, "Hello").write()
    assert min(later - earlier for earlier, later in pairwise(arrivals)) >= 0.1


@pytest.mark.parametrize(
    "breach",
    [
        lambda forge: forge.api.request("GET", f"{forge.path}/isues"),
        lambda forge: forge.api.request("GET", f"{forge.path}/issues", {"limit": 5}),
        lambda forge: forge.api.request("GET", f"{forge.path}/issues", {"state": "merged"}),
        lambda forge: forge.api.request("POST", f"{forge.path}/issues", json={"body": "No title"}),
        lambda forge: forge.api.request("POST", f"{forge.path}/issues", json={"title": "Bug", "text": ""}),
        lambda forge: forge.api.attempt("query { viewer { logon } }", {}),
        lambda forge: forge.api.attempt(api.on_repository("issues(first: 101) { nodes { id } }"), {}),
        lambda forge: forge.api.attempt(api.on_repository("issue(number: $n) { id }", "$n: Int!"), {"n": "one"}),
    ],
)
def test_a_request_outside_githubs_contracts_fails_the_test(breach):
    with pytest.raises(AssertionError, match="ViolationError"), GitHubWorld() as world:
        world.create({})
        with pytest.raises(UnavailableError):
            breach(world.forge())


@pytest.mark.parametrize("value", [{"number": "1"}, {"numero": 1}, {"user": {"login": None}}])
def test_an_answer_outside_githubs_contracts_is_caught(github_world, value):
    with pytest.raises(ViolationError):
        github_world.server.contract.answer("pulls/get", 200, value)


def test_a_query_for_too_many_nodes_is_caught(github_world):
    query = api.on_repository("pullRequests(first: 100) { nodes { reviews(first: 100) { nodes { %s } } } }")
    with pytest.raises(ViolationError, match="nodes"):
        github_world.server.contract.document(query % "comments(first: 100) { totalCount }")
