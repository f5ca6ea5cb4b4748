import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
from filelock import FileLock, Timeout

from mendloop.kernel import secrets
from mendloop.kernel.errors import InterruptedWorkError, MendloopError
from mendloop.kernel.progress import Progress
from mendloop.process import child, output
from mendloop.process.sandbox import Box, Sandbox
from mendloop.process.settings import SandboxSettings

# Leaves its session, its parent and its output behind, and holds a lock for as long as it lives.
DAEMON = "(setsid {} flock held sh -c 'touch ready; exec sleep 60' >/dev/null 2>&1 &);"
DAEMON += "until [ -e ready ]; do sleep 0.01; done"
UNMARKED_DAEMON = DAEMON.format("env -i")
OWNER = """
import os, sys
from pathlib import Path
from mendloop.process import child
from mendloop.process.box import Box
box = Box((Path.cwd(),)) if sys.argv[2] == "True" else None
child.run(child.shell(sys.argv[1]), cwd=Path.cwd(), env=os.environ, log=Path(sys.argv[3]), timeout=60, box=box)
"""


@pytest.fixture(params=["sandboxed", "unsandboxed"])
def options(request, home, tree):
    env = Sandbox(home, SandboxSettings()).environment()
    box = Box((tree,)) if request.param == "sandboxed" else None
    return {"cwd": tree, "env": env, "log": home.folder("runs") / "log", "box": box}


def run(command, options, timeout=30, **more):
    return child.run(child.shell(command), timeout=timeout, **options, **more)


def daemon_lives(tree, patience=0):
    assert (tree / "ready").exists()
    try:
        with FileLock(tree / "held", timeout=patience):
            return False
    except Timeout:
        return True


def start_owner(command, tree, log, sandboxed):
    owner = subprocess.Popen(
        [sys.executable, "-c", OWNER, command, str(sandboxed), log], cwd=tree, stderr=subprocess.DEVNULL
    )
    while not (tree / "ready").exists():
        assert owner.poll() is None
        time.sleep(0.01)
    return owner


def test_streams_and_status(options, tmp_path):
    (tmp_path / "in").write_bytes(b"prompt\xff")
    done = run("cat; echo oops >&2; exit 144", options, stdin=tmp_path / "in", stdout=tmp_path / "out")
    assert (done.status, done.timed_out, done.overflowed, done.clipped) == (144, False, False, False)
    assert (tmp_path / "out").read_bytes() == b"prompt\xff"
    assert child.tail(options["log"]) == "oops\n"
    assert os.listdir(options["log"].parent) == ["log"]


def test_a_signal_is_a_negative_status(options):
    assert run("kill -9 $$", options).status == -9


def test_a_program_that_cannot_start(options, tmp_path):
    assert child.run(["no-such-program"], timeout=30, **options).status == 127
    assert "not found" in child.tail(options["log"])
    with pytest.raises(MendloopError, match="could not be started"):
        run("true", options | {"cwd": tmp_path / "missing"})


def test_success_ends_every_descendant(options, tree):
    assert run(UNMARKED_DAEMON, options).status == 0
    assert not daemon_lives(tree)


def test_a_deadline(options):
    done = run("trap '' TERM; sleep 60", options, timeout=0.05)
    assert (done.status, done.timed_out) == (None, True)


def test_a_child_that_lingers_after_its_result_is_ended(options, tree, monkeypatch):
    monkeypatch.setattr(child, "GRACE_SECONDS", 0.01)
    done = run(f"{UNMARKED_DAEMON}; sleep 60", options, finished=(tree / "ready").exists)
    assert (done.status, done.timed_out) == (None, False)
    assert not daemon_lives(tree)


def test_progress_sees_the_last_line_and_can_stop_the_child(options, tree):
    class Impatient(Progress):
        line = None

        def tick(self, activity):
            self.line = activity

        def stopped(self):
            return self.line == "two"

    with pytest.raises(InterruptedWorkError):
        run(rf"{UNMARKED_DAEMON}; printf 'one\r\033[31mtwo\n'; sleep 60", options, progress=Impatient())
    assert not daemon_lives(tree)


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_descendants_end_with_mendloop(options, tree, how):
    owner = start_owner(f"{UNMARKED_DAEMON}; sleep 60", tree, options["log"], bool(options["box"]))
    owner.send_signal(how)
    owner.wait()
    assert not daemon_lives(tree, patience=10)


def test_leftovers_are_ended_only_once_their_owner_is_dead(home, tree):
    runs = home.folder("runs")
    owner = start_owner(f"{DAEMON.format('')}; sleep 60", tree, runs / "case" / "log", False)
    child.end_leftovers(runs)
    (keeper,) = psutil.Process(owner.pid).children()
    keeper.suspend()
    owner.kill()
    owner.wait()
    keeper.kill()
    assert daemon_lives(tree)
    child.end_leftovers(runs)
    assert not daemon_lives(tree, patience=10)
    assert os.listdir(runs / "case") == ["log"]


def test_long_output_keeps_its_head_and_tail(options, monkeypatch):
    monkeypatch.setattr(output, "KEPT", 1000)
    done = run("seq 100000", options)
    kept = options["log"].read_bytes()
    assert (done.status, done.clipped, done.overflowed, len(kept)) == (0, True, False, 2000)
    assert kept.startswith(b"1\n2\n") and kept.endswith(b"99999\n100000\n") and kept.count(b"left out") == 1


def test_endless_output_ends_the_child(options, monkeypatch):
    monkeypatch.setattr(output, "KEPT", 1000)
    monkeypatch.setattr(output, "LIMIT", 1_000_000)
    done = run("trap '' PIPE; yes; sleep 60", options)
    assert (done.status, done.overflowed, done.timed_out) == (None, True, False)
    assert options["log"].stat().st_size == 2000


def test_a_full_disk_is_reported(options):
    with pytest.raises(MendloopError, match="could not be saved"):
        run("echo text; sleep 60", options, stdout=Path("/dev/full"))


def test_spawn_talks_and_cleans_up(options, tree):
    with child.spawn(child.shell(f"{UNMARKED_DAEMON}; cat"), **options) as process:
        process.stdin.write(b"hello\n")
        process.stdin.flush()
        assert process.stdout.readline() == b"hello\n"
    assert not daemon_lives(tree)


def test_tail_never_shows_part_of_a_credential(tmp_path, monkeypatch):
    monkeypatch.setattr(secrets, "_remembered", {"0123456789abcdef"})
    (tmp_path / "log").write_text("修" * 9000 + "0123456789abcdef end", encoding="utf-8")
    assert child.tail(tmp_path / "log", 15) == "修[redacted] end"
    assert child.tail(tmp_path / "missing") == ""
