"""The long forms of the step commands, one after another as a host would run them."""

import pytest

from mendloop.kernel import grants
from tests.support import journey, repos
from tests.support.steps import API_ERROR, FIXABLE, ISSUE, PULL, everything, refused, run, step, twice

PR_TEXT = "issue_fix.pr_description"


@pytest.fixture
def clone(tmp_path):
    clone = repos.make_repo(tmp_path / "clone", journey.PROJECT)
    repos.git(clone, "remote", "add", "origin", "https://github.com/owner/repo")
    return clone


def test_a_plan_whose_forge_is_out_of_reach_keeps_what_it_was_given(store, clone, monkeypatch):
    monkeypatch.setenv("GITEA_URL", "https://forge.invalid")  # There is no token for it, so nothing is sent.
    where = ("--url", "https://forge.invalid/owner/repo/issues/123", "--repo-path", clone)
    said = twice(store, "workflow-plan", *where, "--fetch-candidate-evidence")
    assert (said["admission"], said["context"], said["changed"]) == ("evidence_required", "partial", True)
    assert "GITEA_TOKEN" in said["notes"][0]
    assert said["blockers"] == ["evidence_required", "context_partial", "validation_label_missing", "grant_missing"]
    assert said["way"]["branch"] == step("caller-repo-branch", *where)["branch"]


def test_evidence_that_could_not_be_fetched_again_is_not_taken_for_present(scene):
    world, flags = scene.set_up().world, ("--url", scene.url, "--fetch-candidate-evidence")
    assert step("workflow-plan", *flags)["route"] == "proceed"
    assert "error" in step("workflow-plan", "--url", world.issue_url(99), flags[-1], status=1)
    world.break_next("GET", r"/issues/\d+$", "garbage", times=9)
    assert step("workflow-plan", *flags)["admission"] == "evidence_required"


def test_memory_that_no_clone_could_check_is_neither_confirmed_nor_stale():
    read = {"status": "completed", "results": [{"memory_ref": "m", "verification_status": "confirmed"}]}
    for flags in (("--repository-memory-json", read), ("--repository-memory-query", "add")):
        memory = step("feasibility", "--url", ISSUE, *FIXABLE, *flags)["memory"]
        assert (memory["status"], memory["confirmed"], memory["stale"]) == ("checkout_unavailable", 0, 0)
        assert "--repo-path" in memory["detail"]


def test_a_pull_request_that_would_leave_its_issue_open_is_pointed_out():
    def notes(**more):
        metadata = {"state": "OPEN", "mergeStateStatus": "DIRTY"} | more
        return step("pr-lifecycle", "--url", PULL, "--issue-ref", "#123", "--metadata-json", metadata)["notes"]

    assert notes() == notes(closingIssuesReferences=[{"number": 123}]) == []
    assert "does not close owner/repo#123" in notes(closingIssuesReferences=[])[0]
    step("feasibility", "--url", ISSUE, *FIXABLE, "--repository-context-json", {"sources": []})
    card = step("outcome", "--url", ISSUE)["outcome"]
    assert (card["mergeability"], len(card["context_fingerprint"])) == ("stale", 8)


def test_a_file_switches_one_recall_of_a_preference_on(store, clone):
    def recall(config, status=0):
        flags = ("--config", config, "--surface", PR_TEXT, "--context", "repository=owner/repo", "--execute")
        return run("semantic-preference", "recall", "--project", clone, *flags, status=status)

    hook = {"enabled": True, "provider": {"argv": ["never-run"]}, "surfaces": {PR_TEXT: {"query": "language"}}}
    assert recall(hook)["status"] == "empty"
    config = {"automation": {}, "surfaces": [{"surface_id": PR_TEXT}]}
    config["preferences"] = [{"surface_id": PR_TEXT, "language": "zh"}]
    run("configure-goal", "--project", clone, "--reward-memory-config", config, "--reward-memory-agent", "other")
    before = everything(store)
    assert recall(hook)["preference"] == {"language": "zh"}
    assert recall(hook | {"enabled": False})["status"] == recall(hook | {"surfaces": {}})["status"] == "off"
    assert "`message`" in recall(API_ERROR, status=2)["error"]
    assert everything(store) == before


@pytest.mark.parametrize("host", ["wiki.corp", "wiki.internal.example.org", "10.0.0.1", "user:word@example.org"])
def test_a_private_source_is_refused_wherever_one_is_cited(store, clone, host):
    source = {"source_id": "a", "reference": f"https://{host}/page", "trust": "verified"}
    context = {"sources": [source | {"source_kind": "source_code", "supports": []}]}
    assert "public https" in refused(
        store, "feasibility", "--url", ISSUE, *FIXABLE, "--repository-context-json", context
    )
    maps = {"sources": [source | {"observed_at": "2026-01-01T00:00:00Z", "routes": []}]}
    said = run("issue-fix", "reviewer-plan", "--repo-path", clone, "--reviewer-sources-json", maps, status=2)
    assert "public https" in said["error"]


def test_a_check_that_the_base_fails_too_is_not_the_pull_requests_to_repair(scene):
    world = scene.set_up().world
    head = world.push(journey.FIX, "topic", start="main")
    flags = ("pr-lifecycle", "--url", world.pull_url(world.open_pull("topic", "Add", "")), "--fetch-metadata")
    for commit in (world.head("main"), head):
        world.status(commit, "lint", "failure")
    assert step(*flags)["reason"] == "it waits for a check that is not ours"
    world.status(head, "tests", "failure")
    assert step(*flags)["action"] == "repair_ci"


def test_from_a_plan_to_the_figures_on_either_database(either_store, github_world, tmp_path, home):
    store, world, clone = either_store, github_world, tmp_path / "clone"
    journey.configure(home, "[memory]\nenabled = true\n")
    world.create(journey.PROJECT | {"CODEOWNERS": "* @reviewer\n"})
    issue, slug = world.issue(journey.TITLE, journey.BODY), world.repo.slug
    world.push(journey.FIX, "topic", start="main", by="bot")
    number = world.open_pull("topic", "Add", f"Fixes #{issue}", by="bot")
    repos.git(tmp_path, "clone", "--quiet", world.url, clone)
    grants.give(store, "g", ["review_request", "memory_write"])
    here, pull = ("--repo-path", clone), ("--url", world.pull_url(number))

    assert step("repository-memory-sync", *here, "--execute")["status"] == "completed"
    plan = twice(store, "workflow-plan", "--url", world.issue_url(issue), *here, "--fetch-candidate-evidence")
    assert (plan["route"], plan["way"], plan["memory"]["status"]) == ("reuse_existing_pr", None, "completed")
    asking = ("reviewer-request", *pull, *here, "--base-ref", "origin/main", "--project", clone, "--execute")
    assert step(*asking)["reviewer"] == step(*asking)["reviewer"] == "reviewer"
    world.merge(number)
    twice(store, "pr-lifecycle", *pull, "--issue-ref", f"issues_{issue}", "--fetch-metadata")
    card = step("outcome", "--repo", slug, "--issue-ref", f"issues_{issue}", "--pr-ref", f"pull_{number}")["outcome"]
    assert (card["stage"], len(world.writes())) == ("merged", 1)
    counts = step("metrics-supplement", "--project", clone)["counts"]
    assert (counts["issues_screened"], counts["automatic_terminal_closeouts"]) == (1, 1)
