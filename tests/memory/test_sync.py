import json
import subprocess
import sys

import pytest

from mendloop.kernel import grants
from mendloop.kernel.door import LeakError
from mendloop.kernel.errors import UsageError
from tests.support import repos
from tests.support.cli import call


def test_the_command_previews_and_writes_only_with_execute_and_the_grant(shop, scripted, home):
    repos.git(shop.folder, "remote", "add", "origin", "https://bot:dummy-word@forge.invalid/owner/shop.git")
    config = {key: value for key, value in shop.settings.items() if key != "url"}
    config["repository_identity"] = "git:forge.invalid/owner/shop"
    command = ("issue-fix", "repository-memory-sync", "--repo-path", shop.folder, "--goal-id", "other")
    home.settings.write_text(f'[memory]\nurl = "{shop.settings["url"]}"', encoding="utf-8")
    assert "Memory is off" in call(*command).err
    command += ("--repository-memory-provider-json", json.dumps(config), "--format", "json")
    assert "--repository-ref" in call(*command).err

    repos.git(shop.folder, "update-ref", "refs/remotes/origin/HEAD", "HEAD")
    shop.commit({"shop/money.py": "unpublished = 1\n"})
    assert call(*command).json["resources"] == list(shop.files)
    assert call(*command, "--execute").status == 3
    assert scripted.calls == []

    grants.give(shop.store, "other", ["memory_write"])
    done = call(*command, "--execute")
    assert (done.status, done.json["status"], done.json["written"]) == (0, "completed", 5)
    assert list(scripted.documents.values()) == list(shop.files.values())
    assert "service.json" not in done.out + shop.stored() and "dummy-word" not in done.out + shop.stored()


def test_a_rolling_sync_needs_a_live_owner(shop, scripted):
    with subprocess.Popen([sys.executable, "-S", "-c", ""]) as ended:
        pass
    for wrong in ({"pid": ended.pid}, {"pid": -1}, {"provider": "other"}, {"ownership_mode": "ephemeral"}):
        shop.own(**wrong)
        assert shop.sync().reason == "service_ownership_missing"
    shop.own().unlink()
    assert shop.sync().reason == "service_ownership_missing"
    assert scripted.calls == []


def test_a_restart_ends_the_attempt_and_the_next_is_a_new_one(shop, scripted):
    scripted.before = lambda *_: scripted.calls.count("write") == 2 and shop.own(generation="2") and None
    first = shop.sync()
    assert (first.status, first.written, first.pending, first.attempt) == ("restart_detected_no_resume", 2, 3, 1)
    second = shop.sync()
    assert (second.status, second.written, second.unchanged, second.attempt) == ("completed", 3, 2, 2)
    assert [event["status"] for event in shop.events("memory_synced")] == [first.status, second.status]


def test_a_write_whose_answer_is_lost_is_read_back_and_not_repeated(shop, scripted):
    def lose(request, path, arguments):
        if path.endswith("write"):
            scripted.documents[arguments["uri"]] = arguments["content"]
            return 502, {}
        return None

    scripted.before = lose
    assert shop.sync().status == "completed" and scripted.calls.count("write") == len(shop.files)


def test_a_write_that_cannot_be_read_back_is_not_counted(shop, scripted):
    scripted.before = lambda request, path, arguments: (200, {"result": {}}) if path.endswith("write") else None
    result = shop.sync()
    assert (result.status, result.written, result.pending) == ("incomplete", 0, 5)


def test_a_file_may_return_to_an_earlier_text(shop, scripted):
    for text in ("a = 1\n", "a = 2\n", "a = 1\n"):
        shop.commit({"shop/money.py": text})
        shop.sync(resource_references=["shop/money.py"])
        assert list(scripted.documents.values()) == [text]


def test_a_pinned_corpus_needs_no_owner_and_is_never_overwritten(shop, scripted):
    shop.own().unlink()
    scope = f"viking://resources/shop/{shop.head()}"
    shop.settings |= {"revision_policy": "pinned", "repository_revision": shop.head(), "scope_ref": scope}
    assert shop.sync().status == "completed" and shop.recall("price").confirmed == 5
    scripted.documents[f"{scope}/shop/money.py"] = "another"
    assert shop.sync().status == "incomplete" and scripted.documents[f"{scope}/shop/money.py"] == "another"


def test_one_bad_file_stops_all(shop, scripted, monkeypatch):
    for path in ("../outside.py", "missing.py", "shop"):
        with pytest.raises(UsageError, match="not a text file"):
            shop.sync(resource_references=["shop/money.py", path])
    monkeypatch.setenv("SHOP_TOKEN", "dummy-value-of-the-test")
    shop.commit({"CHANGELOG.md": "dummy-value-of-the-test\n"})
    with pytest.raises(LeakError):
        shop.sync()
    assert scripted.calls == []
