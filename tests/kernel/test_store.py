import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from mendloop.kernel import blobs, todos
from mendloop.kernel import store as store_module
from mendloop.kernel.errors import StoreError, UsageError
from mendloop.kernel.records import Records
from mendloop.kernel.store import Store
from tests.support import recorded
from tests.support.cli import call, mendloop

COUNTS = Records("count", int)


def test_an_inner_transaction_rolls_back_with_the_outer(store):
    with pytest.raises(KeyError), store.transaction():
        with store.transaction():
            COUNTS.put(store, "a", 1)
        raise KeyError
    assert COUNTS.all(store) == {}


def test_a_failed_statement_dooms_its_transaction_even_if_caught(store):
    with pytest.raises(StoreError), store.transaction():
        COUNTS.put(store, "a", 1)
        with pytest.raises(StoreError):
            store.execute("INSERT INTO nowhere VALUES (1)")
        with pytest.raises(StoreError):
            COUNTS.put(store, "b", 1)
    assert COUNTS.put(store, "c", 1)
    assert COUNTS.all(store) == {"c": 1}


def test_transactions_exclude_each_other_from_the_first_migration_on(store):
    def count(_):
        with closing(store):
            for _ in range(10):
                with store.transaction():
                    COUNTS.put(store, "n", (COUNTS.get(store, "n") or 0) + 1)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(count, range(4)))
    assert COUNTS.get(store, "n") == 40


def test_a_lone_write_waits_for_a_transaction_and_a_read_does_not(store):
    with ThreadPoolExecutor(1) as pool:
        with store.transaction():
            COUNTS.put(store, "a", 1)
            assert pool.submit(COUNTS.get, store, "a").result() is None
            write = pool.submit(COUNTS.put, store, "b", 2)
            with pytest.raises(TimeoutError):
                write.result(0.1)
        assert write.result()


def test_values_and_their_order_are_alike_on_both_databases(store):
    assert store.rows("SELECT '?%', ? || '%s'", "x") == [("?%", "x%s")]
    for key in ("b", "_", "B", "a", "é"):
        COUNTS.put(store, key, 1)
    assert list(COUNTS.all(store)) == ["B", "_", "a", "b", "é"]
    todos.add(store, "g", "nul \0 inside", priority=2**40, subject="\0")
    total = store.value("SELECT SUM(priority) FROM todos WHERE live = ?", True)
    assert (type(total), total) == (int, 2**40)
    with pytest.raises(UsageError, match="Unicode"):
        COUNTS.get(store, "\udcff")


def test_a_newer_database_is_refused(store):
    store.execute("INSERT INTO migrations VALUES ('999_future.sql')")
    store.close()
    with pytest.raises(StoreError, match="newer mendloop"):
        store.rows("SELECT 1")


def test_a_broken_migration_changes_nothing(store, tmp_path, monkeypatch):
    COUNTS.put(store, "a", 1)
    store.close()
    later = shutil.copytree(store_module._MIGRATIONS, tmp_path / "migrations") / "900_later.sql"
    monkeypatch.setattr(store_module, "_MIGRATIONS", later.parent)
    later.write_text("DELETE FROM records;\nCREATE TABLE extra (a TEXT);\nNONSENSE;\n", encoding="utf-8")
    with pytest.raises(StoreError):
        store.rows("SELECT 1")
    later.write_text("CREATE TABLE extra (a TEXT);\n", encoding="utf-8")
    assert (COUNTS.get(store, "a"), store.rows("SELECT * FROM extra")) == (1, [])


def test_a_kill_before_the_commit_loses_only_that_change(store):
    todos.add(store, "g", "kept")
    ran = mendloop("todo", "add", "--goal-id", "g", "--text", "lost", env={"MENDLOOP_FAULT": "store.before_commit"})
    assert ran.status != 0
    assert [todo.text for todo in todos.listing(store)] == ["kept"]
    assert len(recorded.of_kind(store, "todo_added")) == 1


@pytest.mark.parametrize("keep", [None, 0, 50, 5000])
def test_a_lost_or_cut_database_is_never_read_as_empty(home, keep):
    with closing(Store(home)) as store:
        todos.add(store, "g", "work")
    content = home.database.read_bytes()
    home.database.unlink()
    if keep is not None:
        home.database.write_bytes(content[:keep])
    for command in (("todo", "list"), ("quota", "should-run", "--goal-id", "g"), ("db", "check")):
        ran = call(*command)
        assert (ran.status, ran.out) == (1, "")
        assert "database" in ran.err


def test_a_full_disk_is_loud_and_loses_nothing(home):
    with closing(Store(home)) as store:
        todos.add(store, "g", "kept")
        store.rows(f"PRAGMA max_page_count = {store.value('PRAGMA page_count') + 5}")
        with pytest.raises(StoreError, match="full"), store.transaction():
            todos.add(store, "g", "lost")
            blobs.put(store, "s", bytes(10**6))
        assert [todo.text for todo in todos.listing(store)] == ["kept"]


def test_the_quick_commands_import_nothing_heavy():
    script = """import sys
from mendloop.cli.main import run
assert not run(["todo", "add", "--goal-id", "o/r", "--text", "t"]) + run(["quota", "should-run", "--goal-id", "o/r"])
sys.exit(", ".join({"psycopg", "hashlib", "httpx", "rich", "subprocess", "tempfile"} & set(sys.modules)) or 0)"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setenv("MENDLOOP_DATABASE_URL", "postgresql://127.0.0.1/none")
    monkeypatch.setitem(sys.modules, "psycopg", None)
    monkeypatch.delitem(sys.modules, "mendloop.kernel.postgres", raising=False)
    ran = call("todo", "list")
    assert ran.status == 1
    assert "[postgres]" in ran.err
