"""March 2026 in two repositories, event by event, with a case on either side of it."""

import json
from datetime import UTC, datetime

from mendloop.report.metrics import snapshots

HOUR, DAY = 3600, 86_400
MARCH, APRIL = (datetime(2026, month, 1, tzinfo=UTC).timestamp() for month in (3, 4))


def done(cost):
    return "turn", {"status": "done", "cost": cost}


def proof(verdict, head):
    return "proof", {"verdict": verdict, "head": head}


def pull(number, verdict="proven"):
    return "pull_opened", {"url": f"https://forge.invalid/pulls/{number}", "verdict": verdict}


def ci(head, state):
    return "ci", {"head": head, "state": state}


def gate(about, status):
    return "gate_closed", {"about": about, "status": status}


def end(stage, issue_closed=None):
    return "finished", {"stage": stage, "issue_closed": issue_closed}


def recall(retrieved, stale):
    return "memory_recalled", {"status": "completed", "retrieved": retrieved, "stale": stale}


def influence(hit, decision):
    return "memory_influenced", {"hit": hit, "decision": decision}


ASKED, REVIEWED = (("reviewer_" + what, {"reviewer": "Reviewer"}) for what in ("asked", "reviewed"))
CORRECTED = "repair", {"cause": "feedback"}

# Each subject's first day in March (0 is the first), and its events by the hour from then.
# fmt: off
SCRIPT = {
    "o/a#1": (-3, {0: ["opened"], 1: [done(1.0), proof("proven", "a"), pull(2)], 2: [ci("a", "passed")],
                   97: ["first_review", end("merged", True)]}),
    "o/a#3": (2, {0: ["opened", recall(3, 1)],
                  2: [done(2.0), influence("x", "patch"), influence("x", "validation"), proof("proven", "b"), pull(4),
                      ASKED],
                  3: [ci("b", "passed")], 12: ["first_review", REVIEWED], 26: [end("merged", True)]}),
    "o/a#5": (5, {0: ["opened", "recovered"], 1: [done(1.5), proof("regression", "c")],
                  2: [done(1.5), proof("environment", "d"), gate("environment", "void"), proof("proven", "d")],
                  6: [gate("publish", "approved"), pull(6), ASKED], 7: [ci("d", "failed"), ci("d", "passed")],
                  26: ["first_review", CORRECTED, done(1.0), proof("proven", "e"), ci("e", "passed")],
                  54: ["commits_taken_in", end("merged", False)]}),
    "o/a#7": (9, {0: ["opened"], 1: [done(0.5), end("commented")]}),
    "o/a#8": (10, {0: ["opened", end("triaged")], 5: ["opened", end("triaged")]}),
    "o/b#1": (12, {0: ["opened", "error", "error"], 1: [gate("errors", "approved")],
                   4: [done(None), proof("unprovable", "f"), "leak_blocked", pull(2, "unprovable")],
                   30: [gate("question", "answered"), CORRECTED], 100: [end("closed", False)]}),
    "o/b#3": (20, {0: ["opened", recall(1, 1), "paused"], 2: [end("cancelled")]}),
    "o/b#5": (29, {0: ["opened", recall(2, 0)],
                   8: [done(2.5), influence("y", "reproduction"), proof("proven", "g"), pull(6), ASKED],
                   9: [ci("g", "passed")], 60: [REVIEWED, "first_review", end("merged", True)]}),
    "o/b#7": (33, {0: ["opened"]}),
    "t-1": (3, {0: ["gap_found"], 48: ["gap_fixed"], 96: ["gap_verified"]}),
    "t-2": (4, {0: ["gap_found"], 48: ["gap_fixed"]}),
    "t-3": (6, {0: ["gap_found"]}),
}
# fmt: on


def timeline():
    rows = []
    for subject, (day, hours) in SCRIPT.items():
        goal = subject.partition("#")[0] if "#" in subject else "o/a"
        for hour, happenings in hours.items():
            for happening in happenings:
                kind, data = (happening, {}) if isinstance(happening, str) else happening
                rows.append((goal, subject, kind, MARCH + day * DAY + hour * HOUR, json.dumps(data)))
    return sorted(rows, key=lambda row: row[3])


def write(store, rows):
    with store.transaction():
        for row in rows:
            store.execute("INSERT INTO events (goal, subject, kind, at, data) VALUES (?, ?, ?, ?, ?)", *row)


def look(store, repo, day, issues, pulls, merged=None):
    """`issues` and `pulls` are (open, closed)."""
    snapshot = snapshots.Snapshot(
        repo=repo,
        captured_at=datetime.fromtimestamp(MARCH + day * DAY, UTC),
        source_url=f"https://forge.invalid/{repo}",
        open_issues=issues[0],
        closed_issues=issues[1],
        open_pull_requests=pulls[0],
        closed_pull_requests=pulls[1],
        merged_pull_requests=merged,
    )
    return snapshots.keep(store, snapshot)


def play(store):
    from mendloop.kernel import goals

    goals.ensure(store, "o/a")
    write(store, timeline())
    look(store, "o/a", 0, (40, 100), (5, 50), 45)
    look(store, "o/a", 31, (37, 108), (6, 59), 51)
    look(store, "o/b", 0, (10, 20), (1, 7), 7)
    look(store, "o/b", 31, (12, 22), (3, 11), 9)
