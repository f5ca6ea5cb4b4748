"""Steps that are given their facts, with no token and no forge."""

import json
import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mendloop.forges.model import RepoRef
from mendloop.kernel import goals, grants, scan, todos
from mendloop.kernel.effect import Content
from mendloop.kernel.errors import UsageError
from mendloop.report import outcomes
from mendloop.stepwise import public
from mendloop.stepwise.target import Target
from tests.support import cli
from tests.support.steps import API_ERROR, FIXABLE, ISSUE, PULL, everything, refused, run, step, twice

SOURCE = {"source_id": "a", "source_kind": "source_code", "reference": "a.py", "trust": "verified"}
SOURCE |= {"freshness": "current", "supports": ["change_scope", "reproduction", "validation"]}
CONTEXT = {"repository_revision": "a" * 40, "sources": [SOURCE]}
PATCH = {"correction_kind": "actionable_patch", "source_kind": "review", "source_ref": f"{PULL}#r1"}
PATCH |= {"summary": "Handle None.", "verification_plan": "Run the test.", "pr_update_path": "Push to the branch."}
RED = {"state": "OPEN", "statusCheckRollup": [{"name": "ci", "conclusion": "FAILURE"}]}
ASKED = {"state": "OPEN", "reviewDecision": "CHANGES_REQUESTED", "latestChangesRequestedAt": "2026-01-01T00:00:00Z"}
ANSWERED = ASKED | {"headCommittedAt": "2026-01-02T00:00:00Z"}
THREADS = {"totalCount": 2, "resolvedCount": 2, "unresolvedCount": 0, "complete": True}


def report(metadata, *flags):
    return step("pr-lifecycle", "--url", PULL, "--metadata-json", metadata, *flags)


def evidence(numeric=(), semantic=(), comments=(), complete=True):
    kinds = {"numeric_pr_evidence": numeric, "semantic_pr_evidence": semantic, "maintainer_comment_evidence": comments}
    about = {"repo": "owner/repo", "issue_ref": "#123", "complete": complete, "truncated": False}
    return (
        "--url",
        ISSUE,
        "--candidate-preflight-json",
        {kind: about | {"rows": rows} for kind, rows in kinds.items()},
    )


def pull(state, revision="abc"):
    return [{"pr_ref": "pull_9", "state": state, "revision": revision}]


@pytest.mark.parametrize(
    ("flags", "route"),
    [
        ((), "fix_pr"),
        (("--validation-label", ""), "triage_only"),
        (("--scope-class", "oversized"), "triage_only"),
        (("--reproduction-status", "missing", "--comment-value", "diagnosis"), "comment_only"),
    ],
)
def test_feasibility_records_one_route_in_a_new_goal(store, flags, route):
    said = twice(store, "feasibility", "--url", ISSUE, *FIXABLE, *flags, "--repository-context-json", CONTEXT)
    assert (said["route"], said["context"], said["changed"]) == (route, "grounded", True)
    (card,) = outcomes.outcomes(store, "g")
    assert (card.key, card.route, card.supplied, card.issue_url) == ("owner/repo#123", route, True, ISSUE)
    assert goals.get(store, "g").repo == "owner/repo"


def test_text_ends_with_the_next_command():
    ran = cli.call("issue-fix", "feasibility", "--url", ISSUE, *FIXABLE)
    assert ran.out.splitlines()[-1] == f"Next: mendloop step start {ISSUE}"


@pytest.mark.parametrize(
    ("name", "flags", "field"),
    [
        ("pr-lifecycle", ("--url", PULL, "--metadata-json", API_ERROR), "`state`"),
        ("pr-lifecycle", ("--url", PULL, "--metadata-json", {"state": "success"}), "`state`"),
        ("pr-lifecycle", ("--url", PULL, "--metadata-json", {"state": "OPEN", "isDraft": "no"}), "isDraft"),
        ("pr-lifecycle", ("--url", PULL, "--metadata-json", {"state": "MERGED", "number": 7}), "`number`"),
        ("pr-lifecycle", ("--url", PULL, "--metadata-json", RED, "--issue-ref", "other/repo#1"), "--issue-ref"),
        ("pr-lifecycle", ("--url", PULL, "--maintainer-correction-json", PATCH | {"pr_update_path": ""}), "pr_update"),
        (
            "pr-lifecycle",
            ("--url", PULL, "--maintainer-correction-json", PATCH | {"source_ref": "/etc/x"}),
            "source_ref",
        ),
        ("feasibility", ("--url", ISSUE, *FIXABLE, "--repository-context-json", API_ERROR), "`message`"),
        ("feasibility", ("--url", ISSUE, *FIXABLE, "--repository-context-json", {"sources": [SOURCE]}), "revision"),
        ("feasibility", ("--url", ISSUE, *FIXABLE, "--repository-memory-json", API_ERROR), "status"),
        (
            "feasibility",
            ("--url", ISSUE, *FIXABLE, "--validation-label", "see /home/owner/notes/x"),
            "--validation-label",
        ),
        ("feasibility", ("--url", PULL, *FIXABLE), "--url"),
        ("workflow-plan", ("--url", ISSUE, "--candidate-preflight-json", API_ERROR), "numeric_pr_evidence"),
        ("workflow-plan", ("--url", ISSUE, "--candidate-resolution-json", API_ERROR), "`rows`"),
        ("workflow-plan", ("--url", ISSUE, "--metadata-json", API_ERROR), "`state`"),
        ("outcome", ("--url", ISSUE, "--delivery-evidence-json", API_ERROR, "--write-delivery-evidence"), "outcome_"),
        ("promote-discovered-issue", ("--promotion-json", API_ERROR, "--execute"), "`message`"),
    ],
)
def test_wrong_input_is_refused_by_name_and_changes_nothing(store, name, flags, field):
    assert field in refused(store, name, *flags)


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    (tmp_path / "pr.json").write_bytes(json.dumps(RED, indent=1).replace("\n", "\r\n").encode("utf-16"))
    assert report(tmp_path / "pr.json")["action"] == "repair_ci"


@pytest.mark.parametrize(
    ("metadata", "decision", "action"),
    [
        ({"state": "OPEN"}, "monitor_continuation", "wait"),
        (
            {"state": "open", "statusCheckRollup": [{"conclusion": "", "status": "QUEUED"}]},
            "monitor_continuation",
            "wait",
        ),
        (RED, "runnable_successor", "repair_ci"),
        ({"state": "OPEN", "failing_checks": 1, "mergedAt": None}, "runnable_successor", "repair_ci"),
        ({"state": "OPEN", "merge_state_status": "DIRTY"}, "runnable_successor", "merge_base"),
        (ANSWERED, "runnable_successor", "correct"),
        (ASKED | {"reviewThreadSummary": THREADS}, "runnable_successor", "correct"),
        (ANSWERED | {"reviewThreadSummary": THREADS | {"complete": False}}, "runnable_successor", "correct"),
        (ANSWERED | {"reviewThreadSummary": THREADS}, "monitor_continuation", "wait"),
        (RED | {"state": "CLOSED"}, "no_followup", "close_out"),
    ],
)
def test_pr_lifecycle_decides_by_the_monitors_table(store, metadata, decision, action):
    said = twice(store, "pr-lifecycle", "--url", PULL, "--metadata-json", metadata)
    assert (said["decision"], said["action"], said["supplied"]) == (decision, action, True)
    assert [todo.kind for todo in todos.listing(store)] == ([] if decision == "no_followup" else ["monitor"])


def test_merged_is_final_and_wakes_what_waited(store):
    waiting = todos.add(store, "g", "Release", resume_when="pr_merged:owner/repo#456")
    correction = report(RED, "--maintainer-correction-json", PATCH, "--execute-transition")["todo"]
    report({"state": "closed", "merged": True})
    before = everything(store)
    late = report(RED, "--maintainer-correction-json", PATCH | {"summary": "More."}, "--execute-transition")
    assert (late["state"], late["decision"], everything(store)) == ("merged", "no_followup", before)
    assert (todos.get(store, waiting.id).status, todos.get(store, correction).status) == ("open", "superseded")


@pytest.mark.parametrize(
    ("change", "made"),
    [
        ({}, [("agent", "fixer", None)]),
        ({"correction_kind": "semantic_ambiguity", "user_question": "Which?"}, [("user", None, "fixer")]),
        ({"correction_kind": "missing_authority", "missing_authority_scopes": ["publish"]}, [("user", None, "fixer")]),
        ({"correction_kind": "unchanged"}, []),
    ],
)
def test_a_correction_becomes_one_todo(store, change, made):
    flags = ("--metadata-json", {"state": "OPEN"}, "--maintainer-correction-json", PATCH | change)
    twice(store, "pr-lifecycle", "--url", PULL, *flags, "--claimed-by", "fixer", "--execute-transition")
    assert [
        (todo.role, todo.claimed_by, todo.blocks) for todo in todos.listing(store) if todo.kind != "monitor"
    ] == made
    assert grants.listing(store) == {}


def test_each_failure_gets_its_own_todo(store):
    first = run(*shlex.split(report(RED)["next"])[1:])["todo"]
    report({"state": "OPEN", "passing_checks": 1})
    assert [todo.kind for todo in todos.listing(store)] == ["monitor"]
    assert report(RED, "--execute-transition")["todo"] not in (None, first)


@pytest.mark.parametrize("alias", ["#123", "issue_123", "issues/123", "issues_123", "123", ISSUE, "Owner/Repo#123"])
def test_every_name_of_an_issue_is_one_card(store, alias):
    step("feasibility", "--url", ISSUE, *FIXABLE)
    report({"state": "MERGED"}, "--issue-ref", alias)
    assert len(outcomes.outcomes(store)) == 1
    card = step("outcome", "--repo", "owner/repo", "--issue-ref", alias, "--pr-ref", "pull_456")["outcome"]
    assert (card["stage"], card["pull_url"], card["validation"]) == ("merged", PULL, "declared")


def test_a_bare_name_finds_the_repository_whichever_forge_is_the_default(monkeypatch):
    monkeypatch.setenv("GITEA_URL", "https://gitea.invalid")
    step("feasibility", "--url", ISSUE, *FIXABLE)
    assert step("outcome", "--repo", "owner/repo", "--issue-ref", "#123")["outcome"]["issue_url"] == ISSUE


def test_a_pull_request_with_no_issue_is_a_card_until_it_is_linked(store):
    report({"state": "MERGED"})
    card = step("outcome", "--url", PULL)["outcome"]
    assert (card["key"], card["issue"], card["result"]) == ("owner/repo#pull_456", None, "merged")
    assert (card["route"], card["validation"], card["context_tags"]) == (None, "unknown", ["pr_only", "merged"])
    report({"state": "MERGED", "closingIssuesReferences": [{"number": 123}]})
    assert [card.key for card in outcomes.outcomes(store)] == ["owner/repo#123"]
    assert outcomes.outcomes(store, "another") == []


def test_a_blocked_delivery_shows_until_the_pull_request_ends(store):
    report({"state": "OPEN"}, "--issue-ref", "#123")
    blocked = ("--url", ISSUE, "--delivery-evidence-json", {"outcome_status": "blocked", "risks": ["No data."]})
    assert step("outcome", *blocked)["outcome"]["stage"] == "delivery_blocked"
    assert outcomes.outcome(store, "owner/repo#123").stage == "monitoring"
    twice(store, "outcome", *blocked, "--write-delivery-evidence")
    assert outcomes.outcome(store, "owner/repo#123").stage == "delivery_blocked"
    report({"state": "CLOSED"})
    assert outcomes.outcome(store, "owner/repo#123").stage == "closed"


@pytest.mark.parametrize(
    ("flags", "admission", "route"),
    [
        (("--url", ISSUE, "--repository-context-json", CONTEXT), "evidence_required", None),
        (evidence(complete=False), "evidence_required", None),
        (evidence(), "admitted", "proceed"),
        (evidence(numeric=pull("OPEN")), "terminal", "reuse_existing_pr"),
        (evidence(numeric=pull("CLOSED")), "verification_required", None),
        (evidence(comments=[{"ref": "comment_1", "revision": "t1"}]), "verification_required", None),
        (("--url", ISSUE, "--metadata-json", {"state": "CLOSED"}), "terminal", "skip"),
    ],
)
def test_the_preflight_needs_complete_evidence(store, flags, admission, route):
    said = twice(store, "workflow-plan", *flags)
    assert (said["admission"], said["route"]) == (admission, route)


def test_a_resolution_holds_for_one_revision():
    (pending,) = step("workflow-plan", *evidence(semantic=pull("OPEN")))["pending"]
    assert step("feasibility", "--url", ISSUE, *FIXABLE)["route"] == "triage_only"
    resolved = ("--candidate-resolution-json", {"rows": [pending | {"outcome": "not_implementation"}]})
    assert step("workflow-plan", "--url", ISSUE, *resolved)["route"] == "proceed"
    assert step("workflow-plan", *evidence(semantic=pull("OPEN")))["route"] == "proceed"
    assert step("feasibility", "--url", ISSUE, *FIXABLE)["route"] == "fix_pr"
    moved = step("workflow-plan", *evidence(semantic=pull("OPEN", "def")), *resolved)
    assert (moved["admission"], len(moved["notes"])) == ("verification_required", 1)


def test_content_ops_is_the_same_intake_and_keeps_no_body(store):
    flags = ("--url", ISSUE, "--metadata-json", {"state": "open", "title": "Crash", "body": "private words"})
    assert run("content-ops", "issue-fix-metadata-preview", *flags)["title"] == "Crash"
    intake = run("content-ops", "issue-fix-intake", *flags, "--goal-id", "g")
    assert intake | {"changed": False} == step("workflow-plan", *flags)
    assert "private words" not in repr(everything(store))


def test_configure_goal_is_all_or_nothing_and_never_grants(store, tmp_path):
    (sinks := tmp_path / "sinks.json").write_text('{"sinks": []}', encoding="utf-8")
    memory = {"automation": {}, "surfaces": []}
    line = ("configure-goal", "--goal-id", "g", "--objective", "Fix it", "--explore-graph", "--stage-capacity", "10")
    line += ("--agent-id", "a", "--issue-fix-reviewer-notification-config", sinks, "--reward-memory-agent", "b")
    run(*line, "--reward-memory-config", API_ERROR, status=2)
    assert goals.listing(store) == []
    said = run(*line, "--reward-memory-config", memory)
    assert (said["agents"], said["reviewer_notification"], said["changed"]) == (["a", "b"], True, True)
    before = everything(store)
    assert not run(*line, "--reward-memory-config", memory)["changed"]
    assert everything(store) == before
    run("configure-goal", "--goal-id", "g", "--explore-harness")
    goal = goals.get(store, "g")
    assert (goal.explore_graph, goal.explore_harness, goal.stage_capacity, grants.listing(store)) == (
        True,
        True,
        10,
        {},
    )


@given(st.lists(st.sampled_from(["password", "token", "is", "hunter2Xq9Lm", "a.b", "=", ": ", " ", "@", "/", "home"])))
def test_a_label_that_is_kept_passes_the_scan(pieces):
    try:
        kept = public.text("".join(pieces), "label")
    except UsageError:
        return
    assert scan.scan([Content("", kept)]) == []


@given(st.text(max_size=12))
def test_any_reference_is_understood_or_refused(text):
    try:
        found = Target("g", RepoRef("github", "https://github.com", "o", "r"), "o/r", "1").other(text, "--issue-ref")
    except UsageError:
        return
    assert found.number or found.ref.startswith("discovered")
