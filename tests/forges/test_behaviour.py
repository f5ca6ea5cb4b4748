"""What every forge must do alike."""

import os
import time
from unittest import mock

import pytest
from msgspec.structs import replace

from mendloop.forges import marks, model
from mendloop.forges.connect import connect
from mendloop.git.mirror import Mirror
from mendloop.kernel.door import LeakError
from mendloop.kernel.errors import ForbiddenError, NotFoundError, RefusedError, ThrottledError, UnavailableError
from tests.support import repos, tools
from tests.support.proxy import FAULTS
from tests.support.world import PEOPLE, next_second


def test_the_repository_and_its_people(world, home):
    world.create({"a": "1"}, branch="trunk/#1", private=True)
    commit = world.push({"a": "2"}, by="writer")
    forge = connect(world.repo)
    assert forge.me() == world.login("bot")
    assert forge.repository() == model.Repository(
        ref=world.repo, default_branch="trunk/#1", can_push=True, private=True
    )
    assert [who for who in PEOPLE if forge.can_write(world.login(who))] == ["owner", "writer", "reviewer", "bot"]
    assert not forge.can_write("nobody-at-all")
    assert forge.team_members("no-such/team") is None
    assert forge.commit_author(commit) == world.login("writer")
    assert Mirror(home, world.url).fetch(forge.remote(), "refs/heads/trunk/#1") == commit
    assert any(path.endswith("/git-upload-pack") for _, path in world.requests)
    assert world.writes() == []
    with pytest.raises(NotFoundError):
        world.forge("outsider").repository()

    assert forge.protection("trunk/#1") == model.Protection()
    world.protect("trunk/#1", checks=["ci"], approvals=2)
    assert forge.protection("trunk/#1").required_checks == ("ci",)


def test_issues_and_labels(world):
    world.create({"a": "1"})
    first = world.issue("Crash on 空 input", "It breaks.", by="outsider")
    second = world.issue("Slow start", "", labels=["bug", "agent/待规划"])
    world.label(first, "bug", by="writer")
    world.unlabel(first, "bug")
    world.label(first, "bug")
    forge = world.forge()
    issue = forge.issue(first)
    assert (issue.title, issue.body, issue.author) == ("Crash on 空 input", "It breaks.", world.login("outsider"))
    assert (issue.url, issue.labels, issue.open, issue.is_pull) == (world.issue_url(first), ("bug",), True, False)
    events = [(event.actor, event.added) for event in forge.label_events(first)]
    assert events == [(world.login("writer"), True), (world.login("owner"), False), (world.login("owner"), True)]
    assert {found.number for found in forge.labelled(["bug"])} == {first, second}
    assert [found.number for found in forge.labelled(["bug", "agent/待规划"])] == [second]
    assert forge.labelled(["mistyped"]) == forge.labelled(["bug"], changed_since=time.time() + 60) == []
    world.close(first)
    assert [found.number for found in forge.labelled(["bug"])] == [second]
    assert [found.number for found in forge.search_issues("Crash")] == [first]
    stock = forge.stock()
    assert (stock.open_issues, stock.closed_issues, stock.open_pulls, stock.closed_pulls) == (1, 1, 0, 0)
    with pytest.raises(NotFoundError):
        forge.issue(999)


def test_edits_are_noticed(world):
    world.create({"a": "1"})
    body, title, untouched = (world.issue("Title", "Body", by="outsider") for _ in range(3))
    kept, changed = world.comment(untouched, "Kept"), world.comment(untouched, "Changed")
    world.edit_issue(untouched, "Edited before approval", by="outsider")
    next_second()
    world.label(untouched, "go")
    forge = world.forge()
    approved = forge.label_events(untouched)[0].at
    world.edit_comment(changed, "By another hand", by="writer")
    next_second()
    world.edit_issue(body, "Another body", by="outsider")
    world.api("PATCH", f"issues/{title}", "outsider", title="Another title")
    world.comment(untouched, "A later comment is no edit")
    assert [forge.edited_since(number, approved) for number in (body, title, untouched)] == [True, True, False]
    assert [(c.id, c.authentic) for c in forge.comments(untouched)[:2]] == [(str(kept), True), (str(changed), False)]


def test_long_lists_are_read_whole(world):
    world.create({"a": "1"})
    number, commit, count = world.issue("Busy", ""), world.head("main"), 51 if world.kind == "gitea" else 101
    for index in range(count):
        world.comment(number, f"Comment {index}")
        world.api("POST", "labels", name=f"label {index}", color="cccccc")
        world.status(commit, f"check {index}", "success" if index else "failure")
    world.label(number, "label 0")
    forge = world.forge()
    assert [comment.body for comment in forge.comments(number)] == [f"Comment {index}" for index in range(count)]
    assert [event.label for event in forge.label_events(number)] == ["label 0"]
    assert sum(name.startswith("label") for name in forge.labels()) == count
    checks = forge.checks(commit)
    assert (len(checks), model.ci_state(checks)) == (count, "failed")


def test_a_comment_is_ours_by_login_and_purpose(world, send):
    world.create({"a": "1"})
    number, forge, bot = world.issue("Title", ""), world.forge(), world.login("bot")
    world.comment(number, marks.mark("A copy", "report"), by="outsider")
    world.comment(number, f"> {marks.mark('Quoted', 'report')}\n\nby the same login", by="bot")
    receipts = [send(forge.comment(number, purpose, "Done.")) for purpose in ("report", "other job", "report")]
    assert receipts[0] == receipts[2] != receipts[1]
    assert forge.comment(number, "report", "Other words").find() == receipts[0]
    send(forge.comment(number, "ask", "Please look.\n", marked=False))
    written = [(login, body.strip()) for login, body in world.comments(number)[2:]]
    assert written == [
        (bot, marks.mark("Done.", "report")),
        (bot, marks.mark("Done.", "other job")),
        (bot, "Please look."),
    ]


def test_text_is_scanned_and_never_cut(world, send):
    world.create({"a": "1"})
    forge = world.forge()
    for title in ("x" * 252, "修" * 126):
        assert forge.issue(int(send(forge.open_issue(title, title, "Body")).id)).title == title
        with pytest.raises(RefusedError, match="shorten"):
            forge.open_issue("longer", title + "x", "Body")
    with pytest.raises(RefusedError, match="shorten"):
        forge.comment(1, "long", "x" * forge.max_body)
    leak = f"See {world.token('bot')}"
    for effect in (
        forge.comment(1, "leak", leak),
        forge.open_issue("leak", leak, ""),
        forge.open_pull(world.repo.slug, "fix", "main", "Title", leak),
        forge.edit_pull(1, "leak", leak),
        forge.create_label("name", "cccccc", leak),
    ):
        with pytest.raises(LeakError):
            send(effect)
    assert len(world.writes()) == 2
    send(forge.comment(1, "odd name", "See caf\udce9.txt\r\n", marked=False))
    assert world.comments(1)[0][1].strip() == "See caf?.txt"


def test_labels_are_created_once_and_swapped(world, send):
    world.create({"a": "1"})
    number, forge = world.issue("Title", "", labels=["agent/to do", "bug"]), world.forge()
    for name in ("agent/待规划", "BUG"):
        send(forge.create_label(name, "#00aa00", "A stage"))
    assert len(world.writes()) == 1
    send(forge.set_labels(number, "start", ["agent/待规划"], ["agent/to do", "absent"]))
    assert world.labels(number) == {"agent/待规划", "bug"}
    with pytest.raises(RefusedError, match="create it first"):
        send(forge.set_labels(number, "typo", ["mistyped"], ["bug"]))
    assert world.labels(number) == {"agent/待规划", "bug"}


def test_a_pull_request_from_opening_to_merge(world, send):
    world.create({"a": "1"})
    fixed, related = world.issue("One", ""), world.issue("Two", "")
    head, forge = world.push({"a": "2"}, "fix/one", by="bot"), world.forge()
    receipt = send(forge.open_pull(world.repo.slug, "fix/one", "main", "Mend it", f"Fixes #{fixed}, #{related}"))
    number = int(receipt.id)
    pull = forge.pull(number)
    assert receipt.url == pull.url == world.pull_url(number)
    assert (pull.state, pull.head, pull.head_repo, pull.merge_commit) == ("open", head, world.repo.slug, None)
    assert forge.issue(number).is_pull
    assert forge.closing_issues(number) == [fixed]
    mentions = [(m.pull.number, m.closes) for issue in (fixed, related) for m in forge.mentions(issue)]
    assert mentions == [(number, True), (number, False)]
    send(forge.edit_pull(number, "shorter", f"Fixes #{fixed}"))
    assert world.pulls()[0].body == f"Fixes #{fixed}"

    assert forge.checks(head) == []
    for state, folded in (("pending", "pending"), ("failure", "failed"), ("success", "passed")):
        world.status(head, "ci", state)
        assert [(check.name, check.state) for check in forge.checks(head)] == [("ci", folded)]
    assert forge.check_log(forge.checks(head)[0]) is None

    world.protect("main", approvals=1)
    with pytest.raises(RefusedError):
        patiently(send, forge.merge(number, head, "squash"))
    world.review(number, "approved")
    with pytest.raises(RefusedError):
        patiently(send, forge.merge(number, world.head("main"), "squash"))
    merged = patiently(send, forge.merge(number, head, "squash"))
    assert merged.id == world.head("main")
    assert not world.is_open(fixed) and world.is_open(related)

    world.push({"a": "3"}, "fix/one", by="bot")
    pull = forge.pull(number)
    assert (pull.state, pull.head, pull.head_branch, pull.merge_commit) == ("merged", head, "fix/one", merged.id)
    [past] = forge.past_reviews(5)
    assert (past.number, past.reviewers, past.merge_commit) == (number, (world.login("reviewer"),), merged.id)


def test_an_ended_pull_request_is_adopted_only_if_it_is_the_same_one(world, send, proposed):
    old, _ = proposed(world, "First try")
    world.close(old)
    forge = world.forge()
    assert forge.open_pull(world.repo.slug, "fix/one", "main", "Mend it", "First try").find().id == str(old)
    new = int(send(forge.open_pull(world.repo.slug, "fix/one", "main", "Again", "Second try", draft=True)).id)
    assert [(pull.number, pull.state, pull.draft) for pull in world.pulls()] == [
        (old, "closed", False),
        (new, "open", True),
    ]
    assert world.forge("writer").open_pull(world.repo.slug, "fix/one", "main", "Again", "Second try").find() is None


def test_a_fork_is_used_without_the_right_to_push(world, send, tmp_path):
    world.create({"a": "1"}, bot_can_push=False)
    opened = {}
    for person in ("outsider", "bot"):  # the stranger's branch has our name
        forge = world.forge(person)
        assert not forge.repository().can_push
        fork = send(forge.fork()).id
        remote, clone = forge.remote(fork), tmp_path / person
        repos.git(tmp_path, "clone", "-q", remote.url, clone, env=remote.env())
        repos.commit(clone, {"a": person})
        repos.git(clone, "push", "-q", "origin", "HEAD:refs/heads/fix", env=remote.env())
        opened[fork] = int(send(forge.open_pull(fork, "fix", "main", "Mend it", "Body")).id)
    assert {pull.head_repo: pull.number for pull in world.pulls()} == opened
    assert len(opened) == 2
    with pytest.raises(ForbiddenError):
        send(world.forge("outsider").request_review(opened[fork], world.login("reviewer")))


def test_reviews_and_threads(world, send, proposed):
    number, head = proposed(world)
    forge, reviewer = world.forge(), world.login("reviewer")
    for nobody in (world.login("bot"), "nobody-at-all"):
        with pytest.raises(RefusedError) as refusal:
            send(forge.request_review(number, nobody))
        assert not isinstance(refusal.value, ForbiddenError)
    send(forge.request_review(number, reviewer))
    assert (forge.pull(number).requested_reviewers, forge.review_load()) == ((reviewer,), {reviewer: 1})
    assert forge.reviews(number) == []

    world.review(number, "changes_requested", "Not yet", inline=[("app.py", 2, "Why?"), ("app.py", 3, "And this?")])
    [review] = forge.reviews(number)
    assert (review.state, review.commit, review.comment.body) == ("changes_requested", head, "Not yet")
    assert (forge.pull(number).requested_reviewers, forge.review_load()) == ((), {})
    assert forge.request_review(number, reviewer).find()

    thread = forge.threads(number)[0]
    send(forge.reply(number, thread, "answer", "Because."))
    first, second = forge.threads(number)
    assert (first.id, first.path, first.line, first.resolved) == (thread.id, "app.py", 2, False)
    assert [comment.body for comment in first.comments] == ["Why?", marks.mark("Because.", "answer")]
    assert [comment.body for comment in second.comments] == ["And this?"]
    assert forge.comments(number) == []
    if resolve := forge.resolve(number, first):
        send(resolve)
        assert [thread.resolved for thread in forge.threads(number)] == [True, False]


def test_a_sweep_misses_nothing_and_settles(world, proposed):
    number, head = proposed(world)
    forge, watch = world.forge(), model.Watch(number, head, "none", unsettled=True)
    sweep = forge.sweep([watch], None)
    assert sweep.changed == {number}

    def look():
        nonlocal sweep
        sweep = forge.sweep([watch], sweep.cursor)
        return sweep.changed

    def settle():
        for _ in range(20):
            if not look():
                return
            time.sleep(0.5)
        pytest.fail("a quiet repository still shows changes")

    settle()
    tip = world.push({"other": "1"})
    world.status(head, "ci", "pending")
    assert look() == {number}
    assert sweep.tips == {"main": tip}
    watch = model.Watch(number, head, "pending", unsettled=False)
    for change in (lambda: world.comment(number, "Hello"), lambda: world.review(number, "approved")):
        settle()
        change()
        assert look() == {number}
    world.comment(number, "In the same second as the last look")
    assert look() == {number}
    settle()
    world.merge(number)
    assert look() == {number}


def patiently(send, effect):
    """Send until the forge has an answer, as the runner would."""

    def attempt():
        try:
            return send(effect)
        except UnavailableError:
            return None

    return tools.wait_until(attempt, 20)


def every_write(world, forge):
    """Each kind of effect, with a way to count how often it has happened."""
    issue, bot = world.issue("Title", "", labels=["old"]), world.login("bot")
    head = world.push({"app.py": "one\n2\n"}, "fix", by="bot")
    yield forge.comment(issue, "note", "Hello"), lambda: len(world.comments(issue))
    yield forge.comment(issue, "ask", "Plain", marked=False), lambda: world.comments(issue).count((bot, "Plain"))
    yield forge.create_label("new", "cccccc", ""), lambda: forge.labels().count("new")
    yield forge.set_labels(issue, "on", ["new"], []), lambda: sum(e.label == "new" for e in forge.label_events(issue))
    yield forge.set_labels(issue, "off", [], ["old"]), lambda: sum(not e.added for e in forge.label_events(issue))
    yield forge.open_issue("idea", "Idea", "Body"), lambda: forge.stock().open_issues - 1
    yield forge.fork(), lambda: int(forge.fork().find() is not None)
    yield forge.open_pull(world.repo.slug, "fix", "main", "Mend it", "Body"), lambda: len(world.pulls())
    number = world.pulls()[0].number
    yield forge.edit_pull(number, "edit", "Edited"), lambda: int(world.pulls()[0].body == "Edited")
    yield forge.request_review(number, world.login("writer")), lambda: len(forge.pull(number).requested_reviewers)
    world.review(number, "commented", inline=[("app.py", 2, "Why?")])
    [thread] = forge.threads(number)
    yield forge.reply(number, thread, "answer", "Because"), lambda: len(forge.threads(number)[0].comments) - 1
    if resolve := forge.resolve(number, thread):
        yield resolve, lambda: int(forge.threads(number)[0].resolved)
    tools.wait_until(lambda: forge.pull(number).mergeable)
    yield forge.merge(number, head, "merge"), lambda: int(world.pulls()[0].state == "merged")


def impatient(world, effect):
    """Give up on the write soon, but let the server finish it, which is what the door's pause is for."""

    def write():
        try:
            with mock.patch.dict(os.environ, MENDLOOP_HTTP_TIMEOUT="0.5"):
                return effect.write()
        finally:
            tools.wait_until(lambda: not world.proxy.working)

    return replace(effect, write=write)


@pytest.mark.crash
@pytest.mark.parametrize("fault", FAULTS)
def test_every_write_happens_once_whatever_befalls_it(world, send, fault):
    world.create({"app.py": "one\ntwo\n"})
    for effect, count in every_write(world, world.forge()):
        for method in ("POST", "PUT", "PATCH", "DELETE"):
            world.break_next(method, r"(?<!/graphql)$", fault)
        before = len(world.writes())
        if fault == "429":
            with pytest.raises(ThrottledError):
                send(effect)
        assert not patiently(send, impatient(world, effect) if fault == "timeout" else effect).unknown
        assert count() == 1, effect.key
        assert len(world.writes()) - before == (2 if fault in ("500", "429", "garbage") else 1), effect.key
        assert sum(not each.times for each in world.proxy.breaks) == 1, "the fault did not strike"
        world.proxy.breaks.clear()
