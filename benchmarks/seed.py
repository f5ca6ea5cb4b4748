"""Filling a store with made-up cases of a year, as the engine would have left them.

Call `seed(store, count)` on an empty store, or run `python benchmarks/seed.py HOME COUNT`.
"""

import random
import sys
import time
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from mendloop.cases import store as cases
from mendloop.cases.model import Acceptance, Case, Options, Published, Text
from mendloop.forges.model import RepoRef
from mendloop.kernel import blobs, claims, gates, goals, todos
from mendloop.kernel.home import Home
from mendloop.kernel.store import Store
from mendloop.proof.model import Proof, Row
from mendloop.report.metrics import snapshots
from mendloop.report.metrics.polls import POLLS, Polls

DAY = 86_400
# Nothing listens there, and a reserved name never resolves.
REPOS = [RepoRef("gitea", "https://forge.invalid", "acme", name) for name in ("parser", "web", "cli", "sync", "store")]
PARTS = ["tokenizer", "cache", "exporter", "scheduler", "importer", "router", "formatter", "uploader", "watcher"]
FAULTS = ["crashes on an empty file", "drops the last line", "ignores the time zone", "hangs after a time-out"]
FAULTS += ["rounds halves the wrong way", "mangles non-ASCII names", "leaks a file handle", "retries for ever"]
ENDS = ["merged"] * 14 + ["closed", "closed", "commented", "triaged", "triaged", "cancelled"]
OPEN = ["monitoring", "gate", "fixing", "monitoring", "proving", "monitoring", "question", "intake", "monitoring"]
WAITS = {"passed": "a review", "pending": "its checks", "failed": "a check that is not ours"}


def seed(store, count):
    """The newest cases are open: at least nine, at most one in twenty. The same count gives the same cases."""
    chance, now = random.Random(count), time.time()
    still_open = min(count, max(len(OPEN), count // 20))
    with store.transaction():
        for repo in REPOS:
            goals.ensure(store, repo.slug)
            POLLS.put(store, repo.url, Polls(None, count * 17))
            _snapshots(store, repo, count // len(REPOS), now)
        for n in range(count):
            left = count - n
            fate = OPEN[left % len(OPEN)] if left <= still_open else chance.choice(ENDS)
            days = 3 + 3 * left / still_open if left <= still_open else 6 + 359 * (left / count) ** 1.3
            Life(store, chance, REPOS[n % len(REPOS)], 2 * (n // len(REPOS)) + 1, now - days * DAY).live(fate)
        for n in range(min(3 + count // 200, 60)):
            _gap(store, chance, n, 2 * ((count - 1) // len(REPOS)) + 1)


class Life:
    def __init__(self, store, chance, repo, number, at):
        self.store, self.chance, self.at, self.events = store, chance, at, []
        self.part = chance.choice(PARTS)
        title = f"The {self.part} {chance.choice(FAULTS)}"
        self.case = Case(id=f"{repo.slug}#{number}", goal=repo.slug, title=title, repo=repo, number=number)
        self.case.created_at = at

    def live(self, fate):
        case = self.case
        self.note("opened", 0, by="label")
        case.options = blobs.put(self.store, case.id, Options()) if fate in OPEN else ""
        if fate != "intake":
            self.work(fate)
        if fate in ENDS:
            self.finish(fate)
        else:
            self.rest(fate)
        case.version, case.updated_at = len(self.events), self.at
        self.insert("cases", ["key", *cases._COLUMNS], [(case.id, *cases._columns(case))])
        self.insert("events", ["goal", "subject", "kind", "at", "data"], self.events)

    def work(self, fate):
        case, chance = self.case, self.chance
        case.login, case.base_branch, case.base = "mendloop", "main", self.commit()
        case.branch = f"mendloop/{case.number}-{self.part}"
        self.note("admitted", 5, base=case.base)
        self.todo("fix", f"Fix {case.id}: {case.title}", fate in ("fixing", "proving"))
        found = chance.choice((0, 0, 1, 2))
        stale = int(found == 2)
        self.note("memory_recalled", 30, moment="diagnosis", status="completed", retrieved=found, stale=stale, hits=[])
        if chance.random() < 0.05:
            self.note("recovered", 300, turn=1)
        if fate == "fixing":
            return
        self.turn()
        case.route = {"commented": "comment_only", "triaged": "triage_only"}.get(fate, "fix_pr")
        self.note("route", 0, route=case.route, reproduced=case.route == "fix_pr")
        if found and chance.random() < 0.4:
            self.note("memory_influenced", 0, hit="card", decision=chance.choice(("patch", "reproduction")))
        if fate in ("commented", "triaged", "cancelled", "question", "proving"):
            return
        if chance.random() < 0.25:
            self.prove(chance.choice(("not_reproduced", "still_failing", "regression", "flaky")))
            self.turn()
        self.prove("proven")
        if fate != "gate":
            self.publish(fate)

    def publish(self, fate):
        case, chance = self.case, self.chance
        if chance.random() < 0.3:
            self.note("gate_opened", 1, gate="g-00000000", about="publish")
            self.note("gate_closed", 6 * 3600, gate="g-00000000", about="publish", status="approved", by="operator")
        url = f"{case.repo.url}/pulls/{case.number + 1}"
        self.note("effect", 3, scope="push", state="done", url=None)
        self.note("effect", 3, scope="pull_request", state="done", url=url)
        self.note("pull_opened", 0, url=url, verdict="proven")
        case.pull = Published(
            number=case.number + 1, url=url, head=case.attempt.head, opened_at=self.at, head_at=self.at
        )
        case.pull.must_hold, case.head_repo = case.attempt.proof.fail_to_pass, case.repo.slug
        self.todo("monitor", f"Follow {url}", fate == "monitoring")
        asked = {"reviewer": "reviewer", "how": "request", "pull": case.pull.number}
        self.note("reviewer_asked", 5, **asked)
        if chance.random() < 0.12:
            self.note("ci", 900, head=case.attempt.head, state="failed")
            self.repair("ci")
        case.pull.ci = chance.choice(("passed", "passed", "pending")) if fate == "monitoring" else "passed"
        if case.pull.ci == "passed":
            self.note("ci", 900, head=case.attempt.head, state="passed")
        if fate != "monitoring":
            self.note("first_review", DAY)
            if chance.random() < 0.8:
                self.note("reviewer_reviewed", 0, **asked)
            if chance.random() < 0.2:
                self.repair("feedback")

    def repair(self, cause):
        self.note("repair", 1, cause=cause, head=self.case.attempt.head)
        self.turn()
        self.prove("proven")
        self.note("repair_pushed", 3, head=self.case.attempt.head, cause=cause)
        self.case.pull.head = self.case.attempt.head

    def turn(self):
        case = self.case
        case.turns += 1
        tokens = self.chance.randrange(40_000, 900_000)
        used = {"seconds": round(tokens / 2000, 1), "tokens": tokens, "cost": round(tokens * 1.4e-6, 4)}
        self.note("spent", 600, **used)
        self.note("turn", 0, number=case.turns, role="fix", status="done", **used)
        row = (f"{case.id} {case.turns}", case.goal, case.id, self.at, *used.values())
        self.insert("spending", ["key", "goal", "subject", "at", *used], [row])

    def prove(self, verdict):
        case, test = self.case, f"tests/test_{self.part}.py::test_issue_{self.case.number}"
        case.attempt.head, case.attempt.files = self.commit(), [f"src/{self.part}.py", f"tests/test_{self.part}.py"]
        table = [Row(test, "failed", "passed"), Row("212 other tests", "passed", "passed")]
        summary = "1 test fails without the fix and passes with it."
        case.attempt.proof = Proof(
            verdict, case.base, case.attempt.head, "pytest", summary, [test], per_test=True, table=table
        )
        self.note("proof", 120, verdict=verdict, head=case.attempt.head, seconds=41.5, full_runs=1)

    def finish(self, stage):
        case, merged = self.case, stage == "merged"
        case.stage, case.awaits, case.detail = stage, "nothing", f"It was {stage}."
        if case.pull:
            case.pull.state, case.pull.merge_commit = stage, self.commit() if merged else None
            evidence = [f"Published as proven at {case.attempt.head[:7]}; checks when last seen: passed."]
            case.report = Acceptance(
                evidence=evidence, risks=[], next_step=f"None: it is {stage}.", issue_closed=merged
            )
        self.note(
            "finished", DAY if case.pull else 60, stage=stage, route=case.route, issue_closed=case.pull and merged
        )

    def rest(self, fate):
        case = self.case
        case.stage = {"gate": "publishing", "question": "fixing"}.get(fate, fate)
        if fate == "monitoring":
            case.awaits, case.detail, case.wake_at = "forge", WAITS[case.pull.ci], time.time() + 3 * 3600
        elif fate == "fixing":
            case.awaits, case.detail = "turn", "turn 1 (fix)"
        elif fate == "gate":
            case.attempt.text = blobs.put(self.store, case.id, Text(f"Fix the {self.part}", f"Fixes #{case.number}."))
            question = f"Push {case.attempt.head[:7]} to {case.branch} and open this pull request?"
            self.ask("publish", question, scopes=("push", "pull_request"))
        elif fate == "question":
            self.ask("question", f"@acme, should the {self.part} refuse such input, or skip it?")

    def ask(self, kind, question, **options):
        case = self.case
        case.gate = gates.ask(self.store, case.goal, case.id, kind, question, **options).id
        case.awaits, case.detail = "gate", question
        self.todo("gate", f"Answer gate {case.gate} of {case.id}", True, "user")

    def todo(self, kind, text, live, role="agent"):
        case = self.case
        key = f"{case.id}:0:{kind}"
        if live:
            case.todos[case.gate if kind == "gate" else kind] = key
            todos.add(self.store, case.goal, text, key=key, kind=kind, role=role, subject=case.id)
            return
        todo_id, times = f"t-{self.commit()[:12]}", {"created_at": self.at, "updated_at": self.at}
        todo = todos.Todo(id=todo_id, goal=case.goal, text=text, kind=kind, status="done", subject=case.id, **times)
        row = {"id": todo.id, "key": key, "goal": case.goal, "subject": case.id, "checksum": 0, "status": "done"}
        row |= {"live": 0, "runnable": 0, "priority": 2, "claimed_by": "", "data": msgspec.json.encode(todo).decode()}
        self.insert("todos", row, [row.values()])
        for event in ("todo_added", "todo_done"):
            self.note(event, 0, todo=todo.id, by=None, claimed_by=None, fence=0, successor=None)

    def note(self, kind, within, **data):
        self.at += within * self.chance.uniform(0.1, 1)
        self.events.append((self.case.goal, self.case.id, kind, self.at, msgspec.json.encode(data).decode()))

    def insert(self, table, columns, rows):
        marks = ", ".join([f"({', '.join('?' * len(columns))})"] * len(rows))
        sql = f"INSERT INTO {table} ({', '.join(columns)}) VALUES {marks}"
        self.store.execute(sql, *(value for row in rows for value in row))

    def commit(self):
        return f"{self.chance.getrandbits(160):040x}"


def _gap(store, chance, n, number):
    text = f"Find the test command of a {chance.choice(PARTS)} plug-in ({n}), as #{number} needed"
    todo, actor = todos.add(store, REPOS[n % 2].slug, text, kind=todos.GAP), claims.Actor()
    if n % 3:
        claims.claim(store, todo.id, actor)
        claims.complete(store, todo.id, actor)
    if n % 3 == 2:
        claims.verify_gap(store, todo.id, "It was found in the next case.")


def _snapshots(store, repo, ours, now):
    for week in range(54):
        ended = 100 + week * (ours // 15 + 3)
        totals = {"closed_issues": ended, "closed_pull_requests": ended, "merged_pull_requests": ended * 9 // 10}
        stock = {"open_issues": 180 - week, "open_pull_requests": 12 + week % 5, **totals}
        at = datetime.fromtimestamp(now - (53 - week) * 7 * DAY, UTC)
        snapshots.keep(store, snapshots.Snapshot(repo=repo.slug, captured_at=at, source_url=repo.url, **stock))


if __name__ == "__main__":
    seed(Store(Home(Path(sys.argv[1]))), int(sys.argv[2]))
