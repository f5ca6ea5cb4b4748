import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec import json

from mendloop.kernel import goals, grants, todos, transfer, words
from tests.support.cli import call
from tests.support.repos import git, make_repo


def ask(*arguments):
    ran = call(*arguments, "--format", "json")
    assert ran.status == 0, ran.err
    return ran.json


def follow(answer):
    return ask(*shlex.split(answer["next"])[1:])


@pytest.mark.parametrize("who", [(), ("--agent-id", "Agent One")])
def test_following_next_does_the_work(store, who):
    answer = ask("todo", "add", "--goal-id", "My Goal", "--text", "work", *who)
    assert answer["added"]
    assert not ask("todo", "add", "--goal-id", "my goal", "--text", "work", *who)["added"]
    seen = []
    for _ in range(5):
        answer = follow(answer)
        seen.append(answer.get("decision") or answer["todo"]["status"])
    assert seen == ["run", "open", "run", "done", "skip"]
    assert [todo["status"] for todo in follow(answer)["todos"]] == ["done"]


def test_should_run_gives_the_subject_and_writes_nothing(store):
    todos.add(store, "o/r", "Fix it", subject="O/R#1")
    before = transfer.check(store)
    assert ask("quota", "should-run", "--goal-id", "o/r", "--agent-id", "new")["todo"]["subject"] == "O/R#1"
    assert ask("quota", "should-run", "--goal-id", "https://github.com/o/new")["decision"] == "skip"
    assert transfer.check(store) == before


def test_each_action_has_its_command(store):
    todo = ask("todo", "add", "--goal-id", "g", "--text", "gap", "--kind", "capability_gap", "--priority", "P1")["todo"]
    for action, *flags, field, value in [
        ("block", "--reason", "no key", "blocker", "no key"),
        ("unblock", "status", "open"),
        ("claim", "--agent-id", "a", "--lease", "60", "claimed_by", "a"),
        ("handoff", "--agent-id", "a", "--to", "b", "--fence", "1", "claimed_by", "b"),
        ("release", "--agent-id", "b", "--goal-id", "G", "claimed_by", None),
        ("complete", "--successor", "more", "status", "done"),
        ("verify", "--note", "seen", "note", "seen"),
    ]:
        ask("todo", action, todo["id"], *flags)
        assert ask("todo", "show", todo["id"])[field] == value
        assert todo["id"] in call("todo", "list", "--all").out
    successor = ask("todo", "list")["todos"][0]["id"]
    assert call("todo", "cancel", successor, "--goal-id", "other").status == 2
    replacement = ask("todo", "supersede", successor, "--text", "less", "--priority", "0")["successor"]
    assert ask("todo", "cancel", replacement)["todo"]["priority"] == 0


@pytest.mark.parametrize("letter", ["x", "漢", '"', "😀", "\x1b"])
def test_answers_stay_within_a_kilobyte(home, letter):
    names = ("--goal-id", "g " * 74 + "g", "--agent-id", "a" * 64)
    for form in ("text", "json"):
        for command in (("todo", "add", "--text", letter * 100_000), ("quota", "should-run")):
            ran = call(*command, *names, "--format", form)
            assert ran.status == 0
            assert len(ran.out.encode()) <= 1000
    assert ran.json["todo"]["truncated"]
    assert ask("todo", "show", ran.json["todo"]["id"])["text"] == letter * 100_000


@given(st.text(), st.integers(5, 40))
def test_clipped_text_fits(text, size):
    assert len(json.encode(words.clip(text, size))) <= size


def test_the_list_is_bounded(store):
    for n in range(4):
        todos.add(store, "g", f"{n}" * 5000, priority=4 - n)
    answer = ask("todo", "list", "--goal-id", "g", "--limit", "2")
    assert ([todo["text"][0] for todo in answer["todos"]], answer["more"]) == (["3", "2"], True)
    assert len(call("todo", "list", "--limit", "2").out) < 600


@pytest.mark.parametrize(
    "flags",
    [
        ("--text", " "),
        ("--text", "x" * 200_001),
        ("--priority", "0"),
        ("--priority", "9"),
        ("--claimed-by", "a"),
        ("--blocks", "a"),
        ("--resume-when", "tomorrow"),
        ("--resume-when", ""),
        ("--resume-when", "pr_merged:#1"),
        ("--goal-id", ""),
        ("--goal-id", "bad\udcff"),
        ("--goal-id", "o/r#1"),
        ("--agent-id", "a\nb"),
        ("--project", "no-such-folder"),
    ],
    ids=lambda flags: flags[0],
)
def test_what_cannot_be_honoured_is_refused_and_changes_nothing(flags):
    add = ("todo", "add", "--goal-id", "g", "--text", "work")
    ask(*add)
    before = ask("todo", "list"), ask("goal", "list")
    ran = call(*add, *flags)
    assert (ran.status, ran.err.count("\n")) == (2, 1)
    assert (ask("todo", "list"), ask("goal", "list")) == before


def test_a_credential_in_a_text_is_not_stored(store, monkeypatch):
    monkeypatch.setenv("GITEA_TOKEN", "dummy-token-value")
    assert todos.add(store, "g", "use dummy-token-value").text == "use [redacted]"


def test_a_clone_names_its_goal(store, tmp_path):
    clone = make_repo(tmp_path / "clone", {"a": ""})
    assert call("todo", "add", "--project", clone, "--text", "work").status == 2
    git(clone, "remote", "add", "origin", "git@github.com:Owner/Repo.git")
    ask("todo", "add", "--project", clone, "--text", "work")
    ask("todo", "add", "--project", clone, "--goal-id", "g", "--text", "work", "--resume-when", "pr_merged:#1")
    assert {goal.id: goal.repo for goal in goals.listing(store)} == {"g": "owner/repo", "owner/repo": "owner/repo"}


def test_a_goal_is_updated_field_by_field(store):
    ask("goal", "update", "--goal-id", "G", "--objective", "fewer bugs", "--next-action", "triage")
    ask("goal", "update", "--goal-id", "g", "--status", "paused", "--next-action", "")
    goal = ask("goal", "show", "--goal-id", "g")
    assert (goal["objective"], goal["status"], goal["next_action"]) == ("fewer bugs", "paused", "")
    assert call("goal", "list").out == "g  paused  fewer bugs\n"
    assert call("goal", "show", "--goal-id", "typo").status == call("goal", "update", "--goal-id", "g").status == 2


def test_every_spelling_of_a_holder_is_one_holder(store):
    for name in ("O/R", " o/r/", "https://github.com/O/r", "github.com/o/R", "git@github.com:o/r.git"):
        ask("grant", "add", "push", "--to", name)
    for name in ("O/r#1", "https://github.com/o/R/issues/1", "local/app#0a1b2c3d"):
        ask("grant", "add", "push", "merge", "--to", name)
    both = ["merge", "push"]
    assert ask("grant", "list")["grants"] == {"o/r": ["push"], "o/r#1": both, "local/app#0a1b2c3d": both}
    answer = ask("grant", "revoke", "push", "--from", "O/R#1")
    assert (answer["revoked"], answer["still_granted_to"]) == (["push"], ["o/r"])
    assert call("grant", "add", "everything", "--to", "o/new").status == 2
    assert call("grant", "add", "push", "--to", "#1").status == 2
    assert [goal.id for goal in goals.listing(store)] == ["o/r"]


def test_a_namesake_on_another_server_shares_no_grant(store, monkeypatch):
    monkeypatch.setenv("GITEA_URL", "https://git.example.invalid")
    ask("grant", "add", "push", "--to", "https://github.com/o/r")
    ask("grant", "add", "merge", "--to", "https://git.example.invalid/o/r")
    assert grants.listing(store) == {"o/r": ["push"], "git.example.invalid/o/r": ["merge"]}
