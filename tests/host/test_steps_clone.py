"""Steps that look into the caller's clone, with real git, tests and sandbox."""

import json
import shlex

import pytest

from mendloop.kernel import grants
from mendloop.memory.cards import CARDS
from tests.support import journey, repos
from tests.support.steps import FIXABLE, ISSUE, PULL, everything, refused, run, step, twice

SETTINGS = f"[tests]\ncommand = {json.dumps(journey.TEST_COMMAND)}\nrepeats = 2\n"


@pytest.fixture
def clone(tmp_path):
    folder = repos.make_repo(tmp_path / "calc", journey.PROJECT | {"mendloop.toml": SETTINGS})
    repos.git(folder, "remote", "add", "origin", "git@github.com:owner/repo.git")
    return folder


def on_branch(clone, files, message="Fix", name="topic"):
    repos.git(clone, "switch", "-q", "-C", name, "main")
    return repos.commit(clone, files, message)


def premerge(clone, status):
    return run("canary", "premerge", "--from-git-diff", "--repo-path", clone, status=status)


def delivery(clone, commit, ref="refs/heads/topic"):
    said = {"outcome_status": "completed", "validation_status": "passed", "commit_ref": commit}
    flags = ("--url", ISSUE, "--delivery-evidence-json", said | {"changed_files": list(journey.FIX)})
    return (*flags, "--write-delivery-evidence", "--repo-path", clone, "--repository-ref", ref)


def test_passed_is_unverified_until_the_commit_is_checked_and_proven(store, clone):
    commit = on_branch(clone, journey.FIX, "Fix\n\nSigned-off-by: Writer <writer@forge.org>")
    writing = ("--write-repository-memory", "--repository-memory-provider-json", {"writeback_enabled": True})
    grants.give(store, "g", ["memory_write"])
    assert step("outcome", *delivery(clone, commit)[:4])["outcome"]["stage"] == "delivery_evidence_unverified"
    checked = twice(store, "outcome", *delivery(clone, commit))
    assert checked["outcome"]["validation"] == "unverified"
    step("pr-lifecycle", "--url", PULL, "--issue-ref", "#123", "--metadata-json", {"state": "MERGED"})
    assert step("outcome", *delivery(clone, commit), *writing)["memory"]["status"] == "blocked"

    assert run(*shlex.split(checked["next"])[1:])["proof"]["verdict"] == "proven"
    said = step("outcome", *delivery(clone, commit), *writing, "--agent-id", "a")
    assert (said["outcome"]["validation"], said["memory"]["status"], len(CARDS.all(store))) == ("passed", "written", 1)
    assert {"tests_changed", "multi_file", "validation_passed"} <= set(said["outcome"]["context_tags"])
    assert str(clone) not in repr(everything(store))


def test_evidence_that_git_does_not_bear_out_is_refused(store, clone):
    base, commit = repos.git(clone, "rev-parse", "HEAD"), on_branch(clone, journey.FIX)
    assert "--repo-path" in refused(store, "outcome", *delivery(clone, commit)[:5])
    assert "commit_ref" in refused(store, "outcome", *delivery(clone, "f" * 40))
    assert "commit_ref" in refused(store, "outcome", *delivery(clone, commit, "refs/heads/main"))
    for ref in ("topic", "refs/heads/gone", "refs/heads/topic^0"):
        assert "--repository-ref" in refused(store, "outcome", *delivery(clone, commit, ref))
    step(
        "feasibility",
        "--url",
        ISSUE,
        *FIXABLE,
        "--repository-context-json",
        {"repository_revision": base, "sources": []},
    )
    assert "pinned" in refused(store, "outcome", *delivery(clone, commit))
    repos.git(clone, "remote", "set-url", "origin", "https://github.com/other/repo")
    assert "no remote" in refused(store, "outcome", *delivery(clone, commit))


def test_premerge_takes_its_settings_from_the_base(clone):
    on_branch(clone, {"test_calc.py": journey.NEW_TEST, "mendloop.toml": '[tests]\ncommand = "true"\n'})
    said = premerge(clone, 1)
    assert said["proof"]["verdict"] != "proven"
    assert "mendloop.toml" in said["breaches"][0]


def test_a_command_that_the_base_gained_after_the_branch_left_it_opens_no_file(clone, tmp_path):
    (canary := tmp_path / "canary").write_text("x", encoding="utf-8")
    on_branch(clone, journey.FIX)
    repos.git(clone, "switch", "-q", "main")
    command = json.dumps(f"test ! -e {canary} && {journey.TEST_COMMAND}")
    repos.commit(clone, {"mendloop.toml": f"[tests]\ncommand = {command}\nrepeats = 2\n"})
    repos.git(clone, "switch", "-q", "topic")
    assert premerge(clone, 0)["proof"]["verdict"] == "proven"


def test_a_base_of_the_caller_s_own_making_gives_no_lasting_proof(store, clone):
    on_branch(clone, {"mendloop.toml": '[tests]\ncommand = "grep -q mended calc.py"\n'}, name="own-base")
    repos.git(clone, "switch", "-qc", "topic")
    commit = repos.commit(
        clone, {"calc.py": "def add(a, mended):\n    return a - mended\n", "test_calc.py": journey.NEW_TEST}
    )
    said = run("canary", "premerge", "--from-git-diff", "--repo-path", clone, "--base-ref", "own-base")
    assert (said["changed"], "not kept as a proof" in said["notes"][-1]) == (False, True)
    assert step("outcome", *delivery(clone, commit))["outcome"]["validation"] == "unverified"


def test_premerge_fails_a_proven_change_that_leaks(clone):
    token = "ghp_" + "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7cF0iL3oR6"
    on_branch(clone, journey.FIX | {"calc.py": f"{journey.FIX['calc.py']}KEY = '{token}'\n"})
    said = premerge(clone, 1)
    assert (said["proof"]["verdict"], len(said["findings"])) == ("proven", 1)
    assert token not in json.dumps(said)


def test_premerge_needs_a_change(clone):
    assert "no commit" in premerge(clone, 2)["error"]


def test_a_branch_is_made_then_checked_and_the_callers_command_proves_nothing(store, clone):
    flags = (
        "--url",
        ISSUE,
        "--repo-path",
        clone,
        "--base-branch",
        "main",
        "--validation-command",
        journey.TEST_COMMAND,
    )
    assert step("caller-repo-branch", *flags)["branch"] == "mendloop/issue-123"
    assert repos.git(clone, "branch", "--format=%(refname:short)") == "main"
    assert twice(store, "caller-repo-branch", *flags, "--execute")["changed"]
    assert repos.git(clone, "branch", "--show-current") == "main"

    commit = on_branch(clone, journey.FIX, name="mendloop/issue-123")
    assert step("caller-repo-branch", *flags, "--execute")["proof"]["verdict"] == "proven"
    card = step("outcome", *delivery(clone, commit, "refs/heads/mendloop/issue-123"))["outcome"]
    assert card["validation"] == "unverified"


def test_context_and_memory_come_from_the_clone(clone, home):
    journey.configure(home, "[memory]\nenabled = true\n")
    flags = ("--metadata-json", {"state": "open"}, "--repository-memory-query", "calc add")
    said = step("workflow-plan", "--url", ISSUE, "--repo-path", clone, *flags)
    assert (said["context"], said["revision"]) == ("partial", repos.git(clone, "rev-parse", "HEAD"))
    assert any("calc.py" in hint for hint in said["memory"]["hints"]), said
    hit = {"memory_ref": "m", "verification_status": "confirmed", "verification_revision": said["revision"]}
    read = {"status": "completed", "results": [hit | {"verification_reference": name} for name in ("calc.py", "no.py")]}
    memory = step("feasibility", "--url", ISSUE, *FIXABLE, "--repo-path", clone, "--repository-memory-json", read)[
        "memory"
    ]
    assert (memory["confirmed"], memory["stale"]) == (1, 1)


@pytest.mark.parametrize("name", ["acceptance-fixture", "repo-branch-fixture"])
def test_the_fixtures_prove_a_fix(name):
    said = run("issue-fix", name)
    assert (said["proof"]["verdict"], len(said["proof"]["fail_to_pass"]), bool(said["branch"])) == ("proven", 1, True)
