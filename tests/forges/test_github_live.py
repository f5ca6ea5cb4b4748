"""One pass through the adapter, for a scratch repository on the real GitHub. It also runs on the fake."""

import os
import time
import uuid
from urllib.parse import urlsplit

import pytest

from mendloop.forges import address, model
from mendloop.forges.connect import connect
from mendloop.kernel import door, grants
from tests.support import repos


def eventually(read):
    """GitHub works out references, search results and mergeability in the background."""
    for pause in (1, 2, 4, 8, 15, 30):
        if result := read():
            return result
        time.sleep(pause)
    pytest.fail("GitHub did not catch up within a minute")


def journey(forge, store, clone):
    def send(effect):
        return door.send(store, "check", "check", effect)

    def by_hand(method, path, **json):
        return forge.api.request(method, forge.path + path, json=json).read(dict)

    def git(*arguments):
        return repos.git(clone, *arguments, env=forge.remote().env())

    grants.give(store, "check", ["publish", "merge"])
    word, me, repository = f"check{uuid.uuid4().hex[:10]}", forge.me(), forge.repository()
    base, slug = repository.default_branch, repository.ref.slug
    assert repository.can_push and not repository.empty, "the token must be able to push, and one commit must exist"
    assert forge.can_write(me) or me.endswith("[bot]")
    assert not forge.can_write("ghost")
    assert forge.protection(base) == model.Protection(), "the default branch must be unprotected"

    issue = int(send(forge.open_issue(word, f"Adapter {word}", "Made by mendloop's live check.")).id)
    send(forge.create_label("mendloop/check", "cccccc", "Made by mendloop's live check"))
    send(forge.set_labels(issue, "take", ["mendloop/check"], []))
    eventually(lambda: issue in [each.number for each in forge.labelled(["mendloop/check"])])
    (labelling,) = eventually(lambda: forge.label_events(issue))
    assert (labelling.actor, labelling.added) == (me, True)
    assert not forge.edited_since(issue, labelling.at)
    by_hand("PATCH", f"/issues/{issue}", body="Edited by mendloop's live check.")
    assert forge.edited_since(issue, labelling.at)
    note = send(forge.comment(issue, "note", "A note.")).id
    by_hand("PATCH", f"/issues/comments/{note}", body="An edited note.")
    assert [(c.id, c.author, c.body, c.authentic) for c in forge.comments(issue)] == [
        (note, me, "An edited note.", True)
    ]

    git("clone", "-q", "--depth=1", forge.remote().url, ".")
    head = repos.commit(clone, {f"{word}.txt": "one\n"}, "Add a file for the live check")
    git("push", "-q", "origin", f"HEAD:refs/heads/mendloop/{word}")
    pull = int(send(forge.open_pull(slug, f"mendloop/{word}", base, f"Adapter {word}", "To be edited.")).id)
    send(forge.edit_pull(pull, "close", f"Fixes #{issue}"))
    assert eventually(lambda: forge.closing_issues(pull)) == [issue]
    eventually(lambda: [(m.pull.number, m.closes) for m in forge.mentions(issue)] == [(pull, True)])

    watches = [model.Watch(pull, head, "none", True)]
    first = forge.sweep(watches, None)
    assert (first.changed, first.tips) == ({pull}, {base: git("rev-parse", "HEAD~")})
    by_hand("POST", f"/statuses/{head}", context=word, state="success")
    eventually(lambda: (word, "passed") in [(check.name, check.state) for check in forge.checks(head)])
    assert forge.sweep(watches, first.cursor).changed == {pull}

    inline = [{"path": f"{word}.txt", "line": 1, "body": "A question."}]
    by_hand("POST", f"/pulls/{pull}/reviews", event="COMMENT", body="A review.", comments=inline)
    assert ("commented", head) in [(review.state, review.commit) for review in forge.reviews(pull)]
    (thread,) = (thread for thread in forge.threads(pull) if thread.comments[0].author == me)
    send(forge.reply(pull, thread, "answer", "An answer."))
    send(forge.resolve(pull, thread))
    assert [(t.resolved, t.line, len(t.comments)) for t in forge.threads(pull) if t.id == thread.id] == [(True, 1, 2)]

    eventually(lambda: forge.pull(pull).mergeable)
    merged = send(forge.merge(pull, head, "squash")).id
    eventually(lambda: not forge.issue(issue).open)
    assert (pull, merged) in [(past.number, past.merge_commit) for past in forge.past_reviews(20)]
    assert forge.stock().merged_pulls >= 1
    assert eventually(lambda: forge.search_issues(word))[0].number == issue
    git("push", "-q", "origin", f":refs/heads/mendloop/{word}")


@pytest.mark.live
def test_a_scratch_repository_on_github(store, tmp_path, monkeypatch):
    url, token = (os.environ.get(f"MENDLOOP_LIVE_{name}", "").strip() for name in ("REPO", "TOKEN"))
    if not (url and token):
        pytest.skip("set MENDLOOP_LIVE_REPO and MENDLOOP_LIVE_TOKEN")
    monkeypatch.setenv("GITHUB_TOKEN", token)
    if (parts := urlsplit(url)).netloc:
        monkeypatch.setenv("GH_HOST", f"{parts.scheme}://{parts.netloc}")
    journey(connect(address.parse(url).repo), store, tmp_path)


@pytest.mark.github
def test_the_live_check_passes_on_the_fake(github_world, store, tmp_path, monkeypatch):
    github_world.create({"README.md": "Scratch\n"})
    monkeypatch.setenv("MENDLOOP_LIVE_REPO", github_world.url)
    monkeypatch.setenv("MENDLOOP_LIVE_TOKEN", github_world.token("owner"))
    with monkeypatch.context() as inner:
        inner.delenv("GH_HOST")
        test_a_scratch_repository_on_github(store, tmp_path, inner)
    assert [pull.state for pull in github_world.pulls()] == ["merged"]
