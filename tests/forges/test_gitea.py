"""What only Gitea does, on a real server."""

import os
import time
from datetime import UTC, datetime

import pytest
from msgspec import convert
from msgspec.structs import replace

from mendloop.forges import marks, model, webhook, wire
from mendloop.forges.connect import connect
from mendloop.forges.gitea import reviews
from mendloop.git.mirror import Mirror
from mendloop.kernel import secrets
from mendloop.kernel.errors import ForbiddenError, RefusedError, ThrottledError, UsageError
from tests.support import tools
from tests.support.world import PEOPLE, next_second

pytestmark = pytest.mark.gitea


@pytest.fixture
def world(gitea_world):
    return gitea_world


def test_each_token_problem_names_its_remedy(world, monkeypatch):
    for unusable in ("", "two words", "令牌"):
        monkeypatch.setenv("GITEA_TOKEN", unusable)
        with pytest.raises(UsageError, match="user/settings/applications"):
            connect(world.repo)
    monkeypatch.setenv("GITEA_TOKEN", "0" * 40)
    with pytest.raises(RefusedError, match="does not accept GITEA_TOKEN"):
        connect(world.repo).me()
    monkeypatch.setenv("GITEA_TOKEN", world.server.new_token("bot", ["write:repository"]))
    with pytest.raises(ForbiddenError, match=r"required=\[read:user\].*give GITEA_TOKEN that scope"):
        connect(world.repo).me()
    monkeypatch.setenv("GITEA_TOKEN", f" {world.token('bot')}\r\n")
    assert connect(world.repo).me() == "bot"
    monkeypatch.delenv("GITEA_TOKEN")
    assert world.token("bot") in secrets.known()


def test_the_token_is_not_for_another_server(world):
    with pytest.raises(UsageError, match="GITEA_URL does not name"):
        connect(replace(world.repo, server=world.upstream))


def test_the_documented_scopes_are_enough(world, send, proposed, monkeypatch):
    number, _ = proposed(world)
    monkeypatch.setenv("GITEA_TOKEN", world.server.new_token("bot", ["write:repository", "write:issue", "read:user"]))
    forge = connect(world.repo)
    assert forge.can_write("writer") and forge.team_members("owner/team") is None
    for effect in (forge.create_label("go", "cccccc", ""), forge.comment(number, "note", "Hello"), forge.fork()):
        assert send(effect).id


def test_a_renamed_repository_still_works(world, send, home):
    world.create({"a": "1"})
    issue, head = world.issue("Title", ""), world.push({"a": "2"}, "fix", by="bot")
    world.api("PATCH", "", name=f"{world.repo.name}-new")
    forge = world.forge()
    assert forge.repository().ref.name == f"{world.repo.name}-new"
    assert Mirror(home, world.url).tip(forge.remote(), "fix") == head
    number = int(send(forge.open_pull(world.repo.slug, "fix", "main", "Mend it", f"Fixes #{issue}")).id)
    assert forge.closing_issues(number) == [issue]


def test_a_team_that_only_reads_cannot_write(world):
    organisation = world.repo.name
    world.api("POST", "/orgs", username=organisation)
    world.api("POST", f"/orgs/{organisation}/labels", name="shared", color="cccccc")
    world.api("POST", f"/orgs/{organisation}/repos", name="project")
    for name, people in (("write", ("writer", "bot")), ("read", ("reader",))):
        units = dict.fromkeys(("repo.code", "repo.issues", "repo.pulls"), name)
        asked = {"name": name, "permission": name, "units_map": units, "includes_all_repositories": True}
        team = world.api("POST", f"/orgs/{organisation}/teams", **asked)
        for person in people:
            world.api("PUT", f"/teams/{team['id']}/members/{person}")
    world.repo = replace(world.repo, owner=organisation, name="project")
    assert "reader" in [user["login"] for user in world.api("GET", "assignees")]
    for forge in (world.forge("bot"), world.forge("owner")):
        assert [who for who in PEOPLE if forge.can_write(who)] == ["owner", "writer", "bot"]
        assert sorted(forge.team_members(f"{organisation}/Write")) == ["bot", "writer"]
    assert not world.forge("outsider").can_write("reader")
    world.api("PUT", "collaborators/reviewer", permission="write")
    assert not world.forge("bot").can_write("reviewer")  # it cannot see that this is no member of the reading team
    world.api("PUT", "collaborators/bot", permission="admin")
    assert [who for who in PEOPLE if world.forge("bot").can_write(who)] == ["owner", "writer", "reviewer", "bot"]
    number = world.issue("Title", "")
    world.api("POST", f"issues/{number}/labels", labels=["shared"])
    world.issue("Unlabelled", "")
    assert [issue.number for issue in world.forge().labelled(["shared"])] == [number]


def test_a_mistyped_label_does_not_page_through_every_issue(world):
    world.create({"a": "1"})
    numbers = [world.issue("Title", "") for _ in range(51)]
    world.label(numbers[0], "a, b")
    forge = world.forge()
    assert forge.labelled(["mistyped"]) == []
    assert sum(path.endswith("/issues") for _, path in world.requests) == 1
    assert [issue.number for issue in forge.labelled(["a, b"])] == numbers[:1]


def test_a_private_repository_cannot_rule_out_an_edit(world):
    world.create({"a": "1"}, private=True)
    number, forge = world.issue("Title", "Body", labels=["go"]), world.forge()
    approved = forge.label_events(number)[0].at
    assert not forge.edited_since(number, approved)
    world.edit_comment(world.comment(number, "Hello"), "Edited", by="writer")
    world.edit_issue(number, "Another body")
    assert forge.edited_since(number, approved)
    assert not forge.comments(number)[0].authentic


def test_what_counts_as_a_review(world, send, proposed):
    number, head = proposed(world)
    forge = world.forge()
    world.review(number, "approved", by="outsider")
    world.api(
        "POST",
        f"pulls/{number}/reviews",
        "writer",
        event="APPROVE",
        body="A draft",
        comments=[{"path": "app.py", "body": "Unsent", "new_position": 1}],
    )
    old_side = [{"path": "app.py", "body": "Was fine", "old_position": 2}]
    world.api("POST", f"pulls/{number}/reviews", "owner", event="COMMENT", comments=old_side)
    world.review(number, "changes_requested", inline=[("app.py", 2, "Why?")])
    world.review(number, "approved")
    next_second()
    world.push({"app.py": "one\n"}, "fix/one", by="bot")
    found = [(review.comment.author, review.state, review.commit) for review in forge.reviews(number)]
    assert found == [("outsider", "commented", head), ("owner", "commented", head), ("reviewer", "approved", head)]
    for thread in forge.threads(number):  # on a line that is gone
        send(forge.reply(number, thread, "answer", "Removed."))
    threads = [(t.line, [(c.body, c.authentic) for c in t.comments]) for t in forge.threads(number)]
    answer = (marks.mark("Removed.", "answer"), True)
    assert threads == [(None, [("Was fine", True), answer]), (2, [("Why?", True), answer])]


def test_a_thread_is_resolved_when_every_part_that_others_raised_is():
    def resolved(*parts, ours=True):
        moment = datetime.now(UTC)
        place = {"path": "a", "position": 1, "original_position": 0, "created_at": moment, "updated_at": moment}
        inline = [
            reviews.Inline(id=n, pull_request_review_id=n, user=wire.User(login), resolver=resolver, **place)
            for n, (login, resolver) in enumerate(parts)
        ]
        comments = [replace(each.model(""), body=marks.mark("Done.", "reply") if ours else "") for each in inline]
        return reviews.group(inline, comments, "bot")[0].resolved

    owner = wire.User("owner")
    assert resolved(("owner", owner), ("bot", None))
    assert not resolved(("owner", owner), ("bot", None), ("writer", None))
    assert not resolved(("bot", None))
    assert not resolved(("owner", owner), ("bot", None), ours=False)  # a person who lends us their login


def test_a_migrated_comment_is_not_the_word_of_whoever_migrated_it(world):
    world.create({"a": "1"})
    sent = world.api("GET", f"issues/comments/{world.comment(world.issue('Title', ''), 'Hello')}")
    assert sent["original_author"] == ""
    authors = [convert(sent | {"original_author": name}, wire.Comment).model("").author for name in ("", "stranger")]
    assert authors == ["owner", "ghost"]


def test_statuses_conflicts_and_deleted_branches(world, send, proposed):
    number, head = proposed(world)
    forge = world.forge()
    for state in ("warning", "skipped", "error"):
        world.api("POST", f"statuses/{head}", context=state, state=state, target_url="/owner/x/actions/runs/1/jobs/0")
    checks = forge.checks(head)
    assert [check.state for check in checks] == ["passed", "passed", "failed"]
    assert checks[0].url.startswith(world.repo.server) and forge.check_log(checks[0]) is None
    world.push({"app.py": "one\nzwei\nthree\n"})
    tools.wait_until(lambda: not forge.pull(number).mergeable)
    with pytest.raises(ThrottledError):
        send(forge.merge(number, head, "merge"))
    world.close(number)
    world.api("DELETE", "branches/fix/one")
    pull = forge.pull(number)
    assert (pull.state, pull.head_branch, pull.head) == ("closed", "fix/one", head)


def test_a_sweep_costs_one_request_and_pages_only_through_changes(world, proposed, monkeypatch):
    monkeypatch.setattr("mendloop.forges.gitea.sweep._PAGE", 1)
    first, head = proposed(world)
    watches = [model.Watch(first, head, "failed", unsettled=True)]
    for branch in ("two", "three"):
        commit = world.push({branch: ""}, branch)
        watches.append(model.Watch(world.open_pull(branch, "Title", ""), commit, "none", unsettled=False))
    watches += [model.Watch(number, head, "passed", unsettled=False) for number in range(100, 1097)]
    world.status(head, "lint", "failure")
    time.sleep(3)
    monkeypatch.setattr(time, "time", lambda real=time.time: real() + 3600)  # our clock plays no part
    forge = world.forge()
    cursor = forge.sweep(watches, None).cursor
    world.requests.clear()
    assert forge.sweep(watches, cursor).changed == set()
    assert len(world.requests) == 2
    world.status(head, "tests", "failure")
    assert forge.sweep(watches, cursor).changed == {first}
    world.push({"two": "more"}, "two")
    world.close(watches[2].number)
    assert forge.sweep(watches[1:], cursor).changed == {watches[1].number, watches[2].number}


def test_a_real_delivery_verifies(world, answering):
    world.create({"a": "1"})
    server, secret = answering(lambda request: (200, {}, b"")), os.urandom(8).hex()
    hook = {"url": server.url, "content_type": "json", "secret": secret}
    world.api("POST", "hooks", type="gitea", active=True, events=["issues"], config=hook)
    world.issue("标题", "")
    delivery = tools.wait_until(lambda: server.seen)[0]
    assert webhook.verified_repo(secret, delivery.headers, delivery.body) == world.repo.slug
    assert webhook.verified_repo("other", delivery.headers, delivery.body) is None
    assert webhook.verified_repo(secret, delivery.headers, delivery.body + b" ") is None
