"""The SQLite file alone holds the state whenever it can, and a released store opens whole."""

import json
import shutil
import sqlite3
from contextlib import closing

from mendloop.kernel import grants, todos
from mendloop.kernel import store as stores
from mendloop.kernel.home import Home
from mendloop.kernel.store import Store
from tests.support import cli


def log_size(home):
    log = home.root / "mendloop.db-wal"
    return log.stat().st_size if log.exists() else 0


def grants_in_a_copy(home, folder):
    shutil.copy(home.database, folder / "copy.db")
    with closing(sqlite3.connect(folder / "copy.db")) as copy:
        return [scope for (scope,) in copy.execute("SELECT scope FROM grants")]


def test_after_a_command_the_main_file_alone_holds_the_state(home, tmp_path):
    cli.mendloop("grant", "add", "merge,push", "--to", "owner/repo")
    assert (log_size(home), grants_in_a_copy(home, tmp_path)) == (0, ["merge", "push"])


def test_that_holds_beside_a_process_that_stays_and_after_a_command_that_fails(home, tmp_path):
    with closing(Store(home)) as running:
        grants.give(running, "owner/repo", ["merge", "push"])
        cli.mendloop("grant", "revoke", "merge", "--from", "owner/repo")
        assert (log_size(home), grants_in_a_copy(home, tmp_path)) == (0, ["push"])
    assert cli.mendloop("approve", "g-00000000").status == 2
    assert not (home.root / "mendloop.db-wal").exists()


def test_the_log_of_a_process_that_stays_shrinks_again(home):
    with closing(Store(home)) as running:
        with running.transaction():
            for number in range(60):
                todos.add(running, "goal", f"{number} {'x' * 190_000}")
        assert log_size(home) > 10 * 2**20
        todos.add(running, "goal", "One more")
        assert log_size(home) <= 2**20


def test_a_store_of_the_first_release_keeps_its_standing_grants_and_loses_those_of_ended_approvals(
    either_store, tmp_path, monkeypatch
):
    released = tmp_path / "migrations"
    shutil.copytree(stores._MIGRATIONS, released, ignore=lambda _, names: [name for name in names if name > "004"])
    merged = {"pull": {"number": 2}, "risks": ["It was merged at 1234567, with commits that mendloop had not proven."]}
    with monkeypatch.context() as before, closing(Store(Home.locate(), either_store.url)) as old:
        before.setattr(stores, "_MIGRATIONS", str(released))
        for number, (stage, awaits) in enumerate([("merged", "nothing"), ("publishing", "step")], 1):
            case = f"Owner/repo#{number}"
            closed = json.dumps({"about": "publish", "status": "approved", "by": "operator"}, separators=(",", ":"))
            old.execute("INSERT INTO events VALUES (?, NULL, '', ?, 'gate_closed', 100, ?)", number, case, closed)
            old.execute("INSERT INTO grants VALUES (?, 'merge', 50), (?, 'push', 100.002)", case.lower(), case.lower())
            data = json.dumps(merged if stage == "merged" else {}, separators=(",", ":"))
            row = (case.lower(), case, stage, awaits, data)
            old.execute("INSERT INTO cases VALUES (?, ?, '', '', 2, '', 'fix', ?, ?, '', 0, 0, 0, 0, 1, ?)", *row)

    assert grants.listing(either_store) == {"owner/repo#1": ["merge"], "owner/repo#2": ["merge", "push"]}
    grants.lapse(either_store, "Owner/repo#2")
    assert grants.listing(either_store)["owner/repo#2"] == ["merge"]
    data = either_store.value("SELECT data FROM cases WHERE stage = 'merged'")
    regrouped = {"attempt": {}, "approved": [], "waived": [], "gate_replies": []}
    assert json.loads(data) == merged | regrouped | {"pull": {"number": 2, "unjudged": True}}
