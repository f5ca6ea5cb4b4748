import shutil
import threading
from contextlib import closing

import pytest

from mendloop.kernel import blobs, events, faults, grants, quota, todos, transfer
from mendloop.kernel import store as store_module
from mendloop.kernel.errors import StoreError
from mendloop.kernel.home import Home
from mendloop.kernel.store import Store
from tests.support.cli import call, mendloop


def fill(store):
    todos.add(store, "o/r", "tab\t, backslash \\N and 中文", subject="tab\t\\N\n")
    grants.give(store, "o/r", ["publish"])
    quota.spend(store, "o/r", "o/r#1", "turn", seconds=0.1 + 0.2, tokens=2**35, cost=None)
    return blobs.put(store, "o/r#1", bytes(range(256)) * 4000)


def contents(store):
    return {table: sorted(store.rows(f"SELECT * FROM {table}"), key=repr) for table in transfer.check(store)}


def restored(file, folder):
    folder.mkdir()
    shutil.copy(file, Home(folder).database)
    return closing(Store(Home(folder)))


def test_a_backup_restores_to_the_same_store(store, tmp_path):
    fill(store)
    assert call("db", "backup", tmp_path / "backup.db").status == 0
    assert [path.name for path in tmp_path.iterdir()] == ["backup.db"]
    assert (tmp_path / "backup.db").stat().st_mode & 0o077 == 0
    with restored(tmp_path / "backup.db", tmp_path / "new") as again:
        assert contents(again) == contents(store)
        assert todos.add(again, "o/r", "more").status == "open"


def test_a_backup_shows_one_moment_and_holds_no_writer_up(store, tmp_path, monkeypatch):
    fill(store)
    before = contents(store)

    def write():
        with closing(store):
            todos.add(store, "o/r", "meanwhile")

    def meanwhile(point):
        if point == "transfer.after_table":
            writer = threading.Thread(target=write)
            writer.start()
            writer.join()

    monkeypatch.setattr(faults, "point", meanwhile)
    transfer.backup(store, tmp_path / "backup.db")
    assert len(todos.listing(store)) == 2
    with restored(tmp_path / "backup.db", tmp_path / "new") as again:
        assert contents(again) == before


def test_a_backup_overwrites_nothing_and_needs_a_store(home, tmp_path):
    assert "no database" in call("db", "backup", tmp_path / "backup.db").err
    assert not list(tmp_path.iterdir())
    call("todo", "add", "--goal-id", "g", "--text", "kept")
    assert call("db", "backup", home.database).status == 2
    assert call("db", "backup", tmp_path / "no" / "folder.db").status == 2
    assert "kept" in call("todo", "list").out


@pytest.mark.parametrize("harm", ["UPDATE blobs SET digest = 'x'", "UPDATE todos SET data = '{'", "DROP TABLE gates"])
def test_check_finds_damaged_rows(store, harm):
    fill(store)
    assert call("db", "check").status == 0
    store.execute(harm)
    assert call("db", "check").status == 1


def test_check_finds_a_damaged_index(home):
    with closing(Store(home)) as store:
        fill(store)
        page = store.value("SELECT rootpage FROM sqlite_master WHERE name = 'todos_by_text'")
        size = store.value("PRAGMA page_size")
    with home.database.open("r+b") as file:
        file.seek(page * size - 12)
        file.write(b"\x01" * 12)
    assert "backup" in call("db", "check").err


@pytest.mark.postgres
def test_a_copy_has_every_table_and_continues_its_numbers(home, postgres_url, tmp_path, monkeypatch):
    folder = shutil.copytree(store_module._MIGRATIONS, tmp_path / "migrations")
    (folder / "900_later.sql").write_text("CREATE TABLE later (id {serial}, word TEXT);\n", encoding="utf-8")
    monkeypatch.setattr(store_module, "_MIGRATIONS", folder)
    with closing(Store(home)) as source, closing(Store(home, postgres_url)) as target:
        fill(source)
        source.execute("INSERT INTO later VALUES (41, 'kept')")
        assert call("db", "copy", postgres_url, "--format", "json").json["rows"]["later"] == 1
        assert contents(target) == contents(source)
        assert target.value("INSERT INTO later (word) VALUES ('next') RETURNING id") == 42
        assert events.record(target, "g", "s", "next")
        assert "already holds" in call("db", "copy", postgres_url).err


@pytest.mark.postgres
def test_a_copy_that_dies_or_differs_leaves_nothing(home, postgres_url):
    with closing(Store(home)) as source, closing(Store(home, postgres_url)) as target:
        fill(source)
        assert mendloop("db", "copy", postgres_url, env={"MENDLOOP_FAULT": "transfer.after_table@2"}).status != 0
        assert not any(transfer.check(target).values())
        target.execute("ALTER TABLE spending ALTER seconds TYPE REAL")
        with pytest.raises(StoreError, match="copy of spending differs"):
            transfer.copy(source, target)
        assert not any(transfer.check(target).values())
