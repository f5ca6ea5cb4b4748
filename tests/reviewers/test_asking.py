"""What differs between the forges runs on both; the rest on the quicker one."""

import json
import time

import pytest

from mendloop.git.mirror import Mirror
from mendloop.kernel import door, events, grants
from mendloop.kernel.settings import Settings
from mendloop.notify import outbox
from mendloop.reviewers import asking
from mendloop.reviewers.asks import ASKS
from tests.support.cli import call, mendloop

both = pytest.mark.parametrize(
    "scene", [pytest.param(kind, marks=getattr(pytest.mark, kind)) for kind in ("gitea", "github")], indirect=True
)
REQUESTS = ("POST", "requested_reviewers")


class Scene:
    """A pull request by the bot, for which the candidates are an outsider, the reviewer and then others."""

    def __init__(self, world, store):
        self.world, self.store, self.settings, self.goal = world, store, Settings(), world.repo.slug

    def open(self, author="bot", bot_can_push=True):
        world = self.world
        world.create({"src/a.py": "0"}, bot_can_push=bot_can_push)
        for people in ("@writer, @reviewer, @outsider", "@reviewer, @outsider", "@outsider"):
            self.base = world.push({"src/a.py": people}, by="owner", message=f"Change\n\nReviewers: {people}")
        world.push({"src/a.py": "fixed"}, "fix", by=author)
        self.number = world.open_pull("fix", "Mend it for @owner", "Words.", by=author)
        self.subject, self.forge = f"{self.goal}#{self.number}", world.forge()
        self.mirror = Mirror(self.store.home, world.url)
        self.mirror.fetch(self.forge.remote(), "refs/heads/fix")
        grants.give(self.store, self.goal, ["review_request"])
        return self

    def attend(self, subject=None):
        pull = self.forge.pull(self.number)
        where = (self.goal, subject or self.subject, self.forge, self.mirror, pull, self.base)
        return asking.attend(self.store, self.settings, *where, summary="It mends it.")

    def command(self, *options):
        return "issue-fix", "reviewer-request", "--url", self.world.pull_url(self.number), "--format", "json", *options

    def requested(self):
        return set(self.forge.pull(self.number).requested_reviewers)

    def events(self):
        found = events.about(self.store, self.subject)
        return [(event.kind, event.data["reviewer"]) for event in found if event.kind.startswith("reviewer_")]

    def later(self):
        ask = ASKS.get(self.store, self.subject)
        for request in ask.requests:
            request.at -= 49 * 3600
        ASKS.put(self.store, self.subject, ask)


@pytest.fixture
def scene(request, store, monkeypatch):
    monkeypatch.setattr(door, "SETTLE_SECONDS", 0)
    return Scene(request.getfixturevalue(f"{getattr(request, 'param', 'github')}_world"), store)


@both
def test_one_person_is_asked_then_one_more_and_their_reviews_are_recorded(scene):
    ask = scene.open().attend()
    assert (ask.state, ask.reviewer, scene.requested()) == ("asked", "reviewer", {"reviewer"})
    assert ask.due_at == pytest.approx(time.time() + 48 * 3600, abs=60) and ask.requests[0].why
    before = len(scene.world.writes()), scene.store.rows("SELECT * FROM records")
    assert scene.attend() == ask
    assert (len(scene.world.writes()), scene.store.rows("SELECT * FROM records")) == before
    for _ in range(2):
        scene.later()
        ask = scene.attend()
        assert (ask.due_at, scene.requested()) == (None, {"reviewer", ask.reviewer})
    second = ask.reviewer
    scene.world.review(scene.number, "approved", by=second)
    ask = scene.attend()
    assert (ask.state, [request.reviewed for request in ask.requests]) == ("reviewed", [False, True])
    assert scene.events() == [("reviewer_asked", "reviewer"), ("reviewer_asked", second), ("reviewer_reviewed", second)]


@both
def test_without_the_right_to_request_it_comments_once(scene):
    scene.open(author="writer", bot_can_push=False)
    if scene.world.kind == "gitea":  # there, even a reader may request
        scene.world.api("DELETE", "collaborators/bot")
    ask = scene.attend()
    assert (ask.state, ask.requests[0].how, scene.requested()) == ("asked", "comment", set()), ask.detail
    ASKS.delete(scene.store, scene.subject)
    assert scene.attend().state == "covered"
    ((author, body),) = scene.world.comments(scene.number)
    assert author == "bot" and body.startswith(f"@{ask.reviewer}, ")
    assert "<!--" not in body and "for @owner" not in body and ask.requests[0].url


@both
def test_the_forge_s_reviews_and_logins_count(scene, tmp_path):
    world = scene.world
    world.create({"a": "0"})
    world.push({"src/a.py": "1"}, "earlier", by="writer")
    number = world.open_pull("earlier", "Earlier", "", by="writer")
    world.review(number, "commented", "Fine.", by="reviewer")
    world.merge(number, method="squash")
    world.push({"src/a.py": "2"}, "fix", by="bot")
    scene.number = world.open_pull("fix", "Mend", "", by="bot")
    preview = call(*scene.command())
    assert (preview.status, preview.json["state"], preview.json["reviewer"]) == (0, "preview", "reviewer")
    assert call(*scene.command("--exclude-reviewer", "@reviewer")).json["reviewer"] == "writer"
    assert world.writes() == [] and ASKS.all(scene.store) == {}


@pytest.mark.github
class TestOnOneForge:
    def test_what_covers_a_pull_request(self, scene):
        world = scene.open().world
        world.comment(scene.number, "@writer please review")
        assert (scene.attend().state, scene.attend().reviewer) == ("covered", "writer")
        world.comment(scene.number, "On Monday.", by="writer")
        scene.later()
        assert scene.attend().due_at is None
        ASKS.delete(scene.store, scene.subject)
        world.review(scene.number, "commented", "Hm.", by="owner")
        assert scene.attend().state == "reviewed"
        assert world.writes() == [] and scene.events() == []

    def test_what_does_not(self, scene):
        scene.open().world.comment(scene.number, "Thanks, @writer. @nobody please review")
        scene.world.review(scene.number, "approved", by="outsider")
        assert scene.attend().state == "asked"

    def test_a_maintainer_s_later_request_stands_in_for_our_second(self, scene):
        scene.open().attend()
        scene.world.api("POST", f"pulls/{scene.number}/requested_reviewers", reviewers=["owner"])
        scene.later()
        assert (scene.attend().due_at, scene.requested()) == (None, {"reviewer", "owner"})

    def test_a_network_error_blocks_the_request_but_not_the_second_channel(self, scene, chat):
        scene.open().settings = Settings().with_flags({"notify": {"reviewer_urls": [chat.url]}})
        grants.give(scene.store, scene.goal, ["notify"])
        scene.world.break_next(*REQUESTS, "500")
        ask = scene.attend()
        assert (ask.state, scene.requested(), scene.world.comments(scene.number)) == ("blocked", set(), [])
        assert ask.due_at > time.time()
        outbox.flush(scene.store, scene.settings)
        ask = scene.attend()
        assert (ask.state, ask.deliveries[0].status) == ("asked", "already_notified")
        assert [body["message"].split()[0] for body in chat.heard] == ["@reviewer"]

    def test_an_unclear_refusal_blocks_and_in_the_end_moves_on(self, scene, monkeypatch):
        scene.open()
        monkeypatch.setattr(scene.forge, "can_write", lambda _: True)
        assert [scene.attend().state for _ in range(3)] == ["blocked", "blocked", "asked"]
        assert (scene.requested(), scene.world.comments(scene.number)) == ({"reviewer"}, [])

    def test_a_review_withdraws_the_waiting_message(self, scene, chat):
        scene.open().settings = Settings().with_flags({"notify": {"reviewer_urls": [chat.url]}})
        scene.attend()
        assert outbox.QUEUE.all(scene.store)
        scene.world.review(scene.number, "approved")
        scene.attend()
        assert not outbox.QUEUE.all(scene.store)

    def test_execute_is_no_grant_and_a_case_takes_over_the_record(self, scene, chat):
        sinks = json.dumps({"sinks": [{"sink_kind": "apprise", "sink_instance_key": "team", "url": chat.url}]})
        command = scene.open().command("--execute", "--notification-sinks-json", sinks, "--reviewer-summary", "Small.")
        grants.revoke(scene.store, scene.goal, ["publish"])
        refused = call(*command)
        assert (refused.status, refused.json["state"], scene.world.writes()) == (3, "not_granted", [])
        grants.give(scene.store, scene.goal, ["external_review_request", "notify"])
        statuses = [call(*command).json["deliveries"][0]["status"] for _ in range(2)]
        assert statuses == ["sent_unverified", "already_notified"] and "Small." in chat.heard[0]["message"]
        assert scene.attend("a case").state == "asked" and list(ASKS.all(scene.store)) == ["a case"]
        assert len(scene.world.writes()) == 1

    @pytest.mark.crash
    @pytest.mark.parametrize("point", ["before_intent", "after_intent", "after_write", "after_receipt"])
    def test_a_crash_neither_loses_nor_repeats_the_request(self, scene, point):
        command = scene.open().command("--execute")
        assert mendloop(*command, env={"MENDLOOP_FAULT": f"review_request.{point}"}).status < 0
        assert call(*command).json["state"] == "asked"
        assert (len(scene.world.writes()), scene.events()) == (1, [("reviewer_asked", "reviewer")])
