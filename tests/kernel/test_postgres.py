import signal
import subprocess
import sys
from contextlib import closing

import pytest

from mendloop.kernel.errors import StoreError
from mendloop.kernel.records import Records
from mendloop.kernel.store import Store
from tests.support.cli import call

pytestmark = pytest.mark.postgres

COUNTS = Records("count", int)


@pytest.fixture
def store(home, postgres_url):
    with closing(Store(home, postgres_url)) as store:
        COUNTS.put(store, "before", 1)
        yield store


def test_the_next_call_after_a_restart_reconnects(store, postgres_server):
    postgres_server.restart()
    assert COUNTS.get(store, "before") == 1
    postgres_server.restart(crash=True)
    assert COUNTS.put(store, "after", 2)
    postgres_server.stop()
    try:
        with pytest.raises(StoreError):
            COUNTS.all(store)
    finally:
        postgres_server.start()
    assert COUNTS.all(store) == {"after": 2, "before": 1}


def test_a_restart_inside_a_transaction_fails_all_of_it(store, postgres_server):
    with pytest.raises(StoreError), store.transaction():
        COUNTS.put(store, "first", 1)
        postgres_server.restart()
        COUNTS.put(store, "second", 1)
    assert COUNTS.all(store) == {"before": 1}


FREEZE = """import sys
from mendloop.kernel import home, postgres, records, store
postgres.FROZEN_SECONDS = 1
mine = store.Store(home.Home.locate(), sys.argv[1])
with mine.transaction():
    records.Records("count", int).put(mine, "frozen", 1)
    print(flush=True)
    sys.stdin.readline()
"""


def test_a_frozen_writer_is_cut_off_and_cannot_commit_later(store):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", FREEZE, store.url], **pipes) as frozen:
        frozen.stdout.readline()
        frozen.send_signal(signal.SIGSTOP)
        try:
            COUNTS.put(store, "other", 2)
        finally:
            frozen.send_signal(signal.SIGCONT)
        assert b"StoreError" in frozen.communicate(b"\n")[1]
    assert COUNTS.all(store) == {"before": 1, "other": 2}


@pytest.mark.parametrize(
    "form",
    [
        "postgresql://mendloop:hush@{}/postgres",
        "postgresql://mendloop:a@hush@{}/postgres",
        "postgresql://mendloop:hush/b@{}/postgres",
        "postgresql://mendloop:hush%zz@{}/postgres",
        "postgresql://{}/postgres?user=mendloop&password=hush",
        "postgress://mendloop:hush@{}/postgres",
    ],
)
def test_the_password_is_never_shown(postgres_server, form):
    call("todo", "add", "--goal-id", "g", "--text", "work")
    ran = call("db", "copy", form.format(f"127.0.0.1:{postgres_server.port}"), "--format", "json")
    assert ran.status in (1, 2)
    assert "URL" in ran.err
    assert "hush" not in ran.out + ran.err
