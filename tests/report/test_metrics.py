import csv
import io
import json
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from mendloop.kernel import claims, todos
from mendloop.kernel.home import Home
from mendloop.kernel.store import Store
from mendloop.report.metrics import checkpoint, export, ledger, snapshots
from mendloop.report.metrics.impact import impact, monthly
from mendloop.report.metrics.polls import POLLS, Polls
from tests.report import month
from tests.report.month import APRIL, DAY, HOUR, MARCH
from tests.support import cli, steps

# Worked out by hand from the script. A pair is a numerator and a denominator.
IN_MARCH = {
    "repository_open_issues": 37 + 12,
    "repository_open_pull_requests": 6 + 3,
    "repository_issues_closed": 8 + 2,
    "repository_pull_requests_merged": 6 + 2,
    "delivery_share_repository_prs_opened": (4, 10 + 6),
    "delivery_share_repository_prs_merged": (3, 8),
    "delivery_share_repository_issues_closed": (2, 10),
    "agent_selected_issues": 7,
    "agent_pull_requests": 4,
    "agent_merged_pull_requests": 3,  # February's is among them, and the one of the 30th is not
    "agent_linked_issues_closed": 2,
    "agent_useful_public_comments": 1,
    "agent_triage_outcomes": 1,
    "delivery_issue_to_pr_rate": (4, 7),
    "delivery_pr_merge_rate": (2, 4),
    "delivery_time_to_review_ready": 5 * HOUR,  # of 2, 4, 6, 8
    "delivery_time_to_first_review": 20 * HOUR,  # of 10, 20, 96
    "delivery_time_to_merge": 48 * HOUR,  # of 24, 48, 96
    "delivery_time_to_terminal": 40 * HOUR,  # of 0, 1, 26, 54, 97, 100
    "quality_validation_passed": 3,
    "quality_proof_rate": (4, 6),
    "quality_regression_rate": (1, 6),
    "quality_first_push_ci_pass_rate": (2, 3),
    "quality_first_push_ci_coverage": (3, 4),
    "quality_record_completeness": (4, 4),
    "autonomy_human_interventions": 7,
    "autonomy_interventions_approval": 2,
    "autonomy_interventions_answer": 1,
    "autonomy_interventions_correction": 1,
    "autonomy_interventions_commits": 1,
    "autonomy_interventions_pause": 1,
    "autonomy_interventions_cancellation": 1,
    "autonomy_human_interventions_per_terminal": (7, 7),
    "autonomy_recovery_rate": (1, 2),
    "reviewer_acceptance_rate": (1, 3),
    "reviewer_coverage_rate": (3, 4),
    "memory_retrievals": 6,
    "memory_verified_decision_influence": 2,
    "memory_verified_patch_influence": 1,
    "memory_stale_results": 2,
    "memory_influence_rate": (2, 6),
    "memory_stale_rate": (2, 6),
    "safety_blocked_leaks": 1,
    "capability_gaps_found": 3,
    "capability_gaps_fixed": 2,
    "capability_gaps_real_callsite_verified": 1,
    "cost_total": 9.0,
    "cost_per_merged_pull_request": (9.0, 3),
    "cost_coverage": (6, 7),
}
BASELINE = {"repo": "Owner/Repo", "captured_at": "2026-03-01T00:00:00Z", "open_issues": 10, "open_pull_requests": 4}
FLOW = {"issues_opened": 5, "issues_closed": 3, "pull_requests_opened": 4, "pull_requests_closed": 2}
CURRENT = BASELINE | {"captured_at": "2099-01-01T00:00:00Z", "open_issues": 12, "open_pull_requests": 6}
CURRENT |= {"flow_since_baseline": FLOW | {"pull_requests_merged": 2}, "schema_version": "any"}


def call(*arguments, status=0):
    ran = cli.call("issue-fix", *(json.dumps(a) if isinstance(a, dict) else a for a in arguments), "--format", "json")
    assert ran.status == status, ran.err
    return ran.json


def rows(*flags):
    return {row["metric_id"]: row for row in call("metrics", *flags)["impact_rows"]}


def test_a_scripted_month_matches_the_figures_worked_out_by_hand(either_store):
    month.play(either_store)
    before = steps.everything(either_store)

    found = rows("--month", "2026-03")

    assert {name for name, row in found.items() if row["status"] == "available"} == set(IN_MARCH)
    for name, expected in IN_MARCH.items():
        if isinstance(expected, tuple):
            assert (found[name]["numerator"], found[name]["denominator"]) == expected, name
            expected = expected[0] / expected[1]
        assert found[name]["current"] == pytest.approx(expected, abs=1e-6), name
    ends = {name: (row["baseline"], row["delta"]) for name, row in found.items()}
    assert ends["repository_open_issues"] == (50, -1)
    assert ends["agent_pull_requests"] == (0, 4)
    assert ends["delivery_time_to_review_ready"] == (HOUR, 4 * HOUR)
    assert steps.everything(either_store) == before


def test_a_repository_or_a_goal_has_only_its_own_figures(store):
    month.play(store)

    for flags in (("--repo", "O/A"), ("--goal-id", "o/a")):
        found = rows(*flags)
        assert [found[name]["current"] for name in ("agent_pull_requests", "capability_gaps_found")] == [3, 3]
        assert found["repository_open_issues"]["current"] == 37
        assert found["agent_pull_requests"]["source_url"] == "https://forge.invalid/o/a"
    assert rows("--repo", "o/b")["capability_gaps_found"]["missing_code"] == "no_gap_found"
    assert {name: totals.merged for name, totals in impact(store).repositories.items()} == {"o/a": 3, "o/b": 1}


def test_months_run_from_the_first_work_to_the_present(store):
    month.play(store)

    found = monthly(store, months=1200)

    assert [(m.month, m.selected, m.merged, m.cost) for m in found[:4]] == [
        ("2026-02", 1, 0, 1.0),
        ("2026-03", 7, 3, 9.0),
        ("2026-04", 1, 1, None),
        ("2026-05", 0, 0, None),
    ]


def test_what_is_not_known_has_a_reason_and_no_figure(store):
    found = rows()

    known = {name: row["current"] for name, row in found.items() if row["status"] == "available"}
    assert known == {f"agent_{name}": 0 for name in KNOWN_FROM_THE_START}
    for row in found.values():
        if row["status"] != "available":
            assert row["missing_code"]
            assert row["missing_reason"].endswith(".")
            assert {row[field] for field in ("baseline", "current", "delta", "numerator", "denominator")} == {None}


KNOWN_FROM_THE_START = ("selected_issues", "pull_requests", "merged_pull_requests")
KNOWN_FROM_THE_START += ("useful_public_comments", "triage_outcomes")


@settings(max_examples=15)
@given(st.lists(st.integers(0, len(month.timeline())), max_size=4))
def test_reading_the_log_in_pieces_gives_the_same_figures(cuts):
    timeline = month.timeline()
    with tempfile.TemporaryDirectory() as folder:
        running, fresh = Store(Home(Path(folder))), Store(Home(Path(folder)))
        start = 0
        for cut in [*sorted(cuts), len(timeline)]:
            month.write(running, timeline[start:cut])
            start, latest = cut, impact(running, since=MARCH)
        assert latest == impact(fresh, since=MARCH)
        running.close()
        fresh.close()


def test_a_long_log_is_kept_folded_but_never_for_another_log(home, store, monkeypatch):
    def anew():
        with closing(Store(home)) as other:
            return impact(other, since=MARCH)

    timeline, kept = month.timeline(), home.path("cache", "metrics")
    monkeypatch.setattr(ledger, "WORTH_KEEPING", 1)
    for start in range(0, len(timeline), 15):
        month.write(store, timeline[start : start + 15])
        resumed = anew()
    assert checkpoint.load(store)[2] == store.value("SELECT MAX(id) FROM events")
    kept.write_bytes(kept.read_bytes()[:-9])
    assert anew() == resumed
    store.execute("UPDATE events SET at = at + 1")
    assert checkpoint.load(store)[2] == 0


def test_the_log_and_the_cases_of_a_seeded_year_agree(home, store):
    subprocess.run([sys.executable, Path(__file__).parents[2] / "benchmarks/seed.py", home.root, "150"], check=True)

    found = impact(store)

    assert store.value("SELECT COUNT(*) FROM events") > 2000  # several pages
    assert found.row("agent_selected_issues").current == 150
    assert found.row("agent_pull_requests").current == store.value("SELECT COUNT(pull) FROM cases")
    assert found.row("cost_total").current == pytest.approx(store.value("SELECT SUM(cost) FROM spending"))
    merged = store.value("SELECT COUNT(*) FROM cases WHERE stage = 'merged'")
    assert sum(m.merged for m in monthly(store, months=14)) == merged


def test_the_present_has_polls_and_claims_and_a_past_month_does_not(either_store):
    store = either_store
    month.play(store)
    for key, skipped in {"https://forge.invalid/O/a": 30, "o/a#3": 2, "https://forge.invalid/other-o/a": 500}.items():
        POLLS.put(store, key, Polls(None, skipped))
    claims.claim(store, todos.add(store, "o/a", "one", kind=todos.GAP).id, claims.Actor())
    todos.add(store, "o/a", "two", kind=todos.GAP)

    now, then = impact(store, repo="o/a"), impact(store, until=APRIL)

    assert now.row("autonomy_skipped_polls").current == 32
    assert (now.row("capability_gaps_claimed").numerator, now.row("capability_gaps_claimed").denominator) == (1, 2)
    assert then.row("autonomy_skipped_polls").missing_code == "no_history"


def test_a_snapshot_is_stored_only_when_it_changes_and_a_day_keeps_its_last(store):
    looks = [(0, 5), (0.2, 6), (0.4, 7), (1, 7), (2, 7), (3, 8)]

    stored = [month.look(store, "o/a", day, (issues, 0), (0, 0)) for day, issues in looks]

    assert stored == [True, True, True, False, False, True]
    assert store.value("SELECT COUNT(*) FROM records WHERE kind = 'repository_snapshot'") == 3
    assert snapshots.earliest(store, "o/a").snapshot.open_issues == 5
    quiet = impact(store, since=MARCH + DAY, until=MARCH + 2.5 * DAY)
    assert (quiet.row("repository_open_issues").current, quiet.row("repository_issues_closed").current) == (7, 0)
    assert quiet.row("repository_pull_requests_merged").missing_code == "no_flow"


def test_a_month_in_which_nobody_looked_is_not_a_quiet_month(store):
    month.look(store, "o/a", -5, (5, 0), (0, 0))
    month.look(store, "o/a", 40, (5, 90), (0, 0))

    assert rows("--month", "2026-03")["repository_issues_closed"]["missing_code"] == "no_snapshot"
    assert rows("--month", "2026-04")["repository_issues_closed"]["missing_code"] == "one_snapshot"


def test_a_sum_that_lacks_a_repository_is_not_given(store):
    month.write(store, month.timeline())
    month.look(store, "o/a", 0, (5, 0), (0, 0))

    assert "o/b" in rows()["repository_open_issues"]["missing_reason"]


def test_reported_work_counts_and_a_snapshot_refreshes_it_without_rewriting_it(store):
    steps.step("feasibility", "--url", steps.ISSUE, *steps.FIXABLE)
    steps.step("pr-lifecycle", "--url", steps.PULL, "--issue-ref", "#123", "--metadata-json", {"state": "OPEN"})
    later = CURRENT | {"pull_request_states": [{"pr_ref": "pull_456", "state": "MERGED"}]}
    later |= {"issue_states": [{"issue_ref": "issues_123", "state": "CLOSED", "closed_at": "2098-01-01T00:00:00Z"}]}

    found = rows("--goal-id", "g", "--repository-baseline-json", BASELINE, "--repository-current-json", later)

    names = ("agent_selected_issues", "agent_merged_pull_requests", "agent_linked_issues_closed")
    assert [found[name]["current"] for name in names] == [1, 1, 1]
    assert found["delivery_share_repository_prs_opened"]["current"] == 0.25
    assert found["repository_open_issues"]["delta"] == 2
    assert found["quality_validation_passed"]["current"] == 0  # a caller's word is no proof
    assert found["autonomy_human_interventions"]["status"] == "not_available"
    assert rows("--goal-id", "g")["agent_merged_pull_requests"]["current"] == 0


def event(number, kind, day, **fields):
    return {"event_id": f"e{number}", "event_type": kind, "occurred_at": f"2026-03-{day:02}T00:00:00Z", **fields}


def test_a_composed_supplement_is_taken_by_metrics(store):
    month.play(store)
    asked, closed = "issue_close_request_published", "issue_closed_observed"
    batch = [
        *(event(1, "human_intervention", 2),) * 2,
        event(2, "first_push_ci", 14, pr_ref="#2", status="FAILING"),
        *(event(n, asked, 3, issue_ref=f"#{n}") for n in (11, 12, 13)),
        *(event(10 + n, closed, day, issue_ref=f"#{n}") for n, day in ((11, 4), (12, 4), (13, 2))),
        event(30, "issue_reopened_observed", 5, issue_ref="issues/12"),
        event(31, "capability_gap", 5, gap_id="g", status="fixed"),
    ]
    alone = call("metrics-supplement", "--month", "2026-03")

    made = call("metrics-supplement", "--month", "2026-03", "--event-json", {"events": batch})
    found = rows("--month", "2026-03", "--supplement-json", made)

    assert alone["coverage"]["first_push_ci"] == {"eligible_prs": 4, "observed_prs": 3, "complete": False}
    assert (alone["counts"]["first_push_ci_total"], alone["counts"]["issue_closes_observed"]) == (None, None)
    expected = {"autonomy_human_interventions": 8, "quality_first_push_ci_pass_rate": 0.5, "capability_gaps_found": 4}
    expected |= {"agent_issue_close_conversions": 2, "agent_net_issue_close_conversions": 1}
    assert {name: found[name]["current"] for name in expected} == expected
    assert found["agent_issue_close_conversions"]["source"] == "supplement"
    assert (
        rows("--supplement-json", {"counts": {"loopx_capability_gaps_found": 9}})["capability_gaps_found"]["current"]
        == 9
    )


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (("--month", "March"), "2027-01"),
        (("--since", "yesterday"), "--since"),
        (("--since", "2026-04-01", "--until", "2026-03-01"), "ends before"),
        (("--repo", "o/r#1"), "owner/name"),
        (("--repo", "o/r", "--repository-current-json", CURRENT), "not of o/r"),
        (
            ("--repository-baseline-json", BASELINE, "--repository-current-json", CURRENT | {"open_issues": 9}),
            "12 open",
        ),
        (("--repository-baseline-json", CURRENT, "--repository-current-json", BASELINE), "earlier"),
        (("--repository-current-json", CURRENT | {"open_issues": -1}), "open_issues"),
        (("--repository-current-json", CURRENT | {"source_url": "=1+1"}), "source_url"),
        (("--repository-current-json", CURRENT | {"captured_at": "9999-12-31T23:00:00-05:00"}), "year"),
        (("--supplement-json", {"counts": {"humans": 1}}), "humans"),
        (("--supplement-json", {"counts": {"first_push_ci_passed": 2, "first_push_ci_total": 1}}), "no less"),
    ],
)
def test_bad_input_is_refused_in_a_sentence(flags, said):
    assert said in call("metrics", *flags, status=2)["error"]


def test_exports_carry_the_same_figures_and_keep_text_as_text(store):
    month.play(store)
    found = impact(store, since=MARCH, until=APRIL)
    odd = replace(found, rows=[replace(found.rows[0], metric=" =SUM(A1)")])
    odd = replace(odd, repositories={'a"b|c': found.repositories["o/a"], "o/b": found.repositories["o/b"]})

    def exported(form):
        return cli.call("issue-fix", "metrics", "--month", "2026-03", "--format", form).out

    table = {row["metric_id"]: row for row in csv.DictReader(io.StringIO(exported("csv")))}
    assert (table["cost_total"]["current"], table["safety_duplicate_external_writes"]["current"]) == ("9.0", "")
    [row] = csv.DictReader(io.StringIO(export.csv(odd)))
    assert (row["metric"], row["delta"]) == ("' =SUM(A1)", "-1")
    assert "\nmendloop_delivery_time_to_merge_seconds 172800.0\n" in exported("prometheus")
    assert "duplicate" not in exported("prometheus")
    assert 'mendloop_by_repository_merged{repository="a\\"b|c"} 3\n' in export.prometheus(odd)
    assert "| Issues selected | 0 | 7 | 7 | |" in " ".join(exported("markdown").split())
    assert '`a"b?c`' in export.markdown(odd)
