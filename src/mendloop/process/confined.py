"""Linux: starting a program in bubblewrap, held back until its network is served and its end is assured."""

import os
import resource
import signal
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from mendloop.process import bubblewrap, limits
from mendloop.process.box import Box
from mendloop.process.limits import OnExcess
from mendloop.process.network import names, namespace

assert sys.platform == "linux"

# `--die-with-parent` has gaps while bubblewrap starts, and a kill in one of them leaves it waiting for ever. This
# shell leads bubblewrap's process group, and kills that when its input closes, as it does when mendloop dies. The
# sandbox's first process will leave the group, so it is let go only once the shell knows its number.
_GUARD = ("/bin/sh", "-c", "read first && echo; read end; kill -s KILL $first 0 2>&-")
# the kernel counts threads, and before 5.14 all of the user's
_THREADS_A_PROCESS = 4
_THREADS_ELSEWHERE = 8192


Process = subprocess.Popen[bytes]


@contextmanager
def start(
    program: str, argv: Sequence[str], options: dict[str, Any], box: Box, on_excess: OnExcess
) -> Iterator[Process]:
    pipe = subprocess.PIPE
    with ExitStack() as stack:
        guard = stack.enter_context(
            subprocess.Popen(_GUARD, stdin=pipe, stdout=pipe, bufsize=0, process_group=0, env={})
        )
        network = stack.enter_context(ExitStack())  # ends after the child, so that its last refusal is heard
        process, first = _launch(program, argv, options, box, guard)
        stack.callback(guard.kill)  # by then the first process's number may be another's
        stack.callback(_end, process, first)
        if first and _equip(process, first, box, network):
            scratch = partial(_scratch_bytes, first)
            stack.enter_context(limits.enforced(box.limits, process.pid, box.writable, scratch, on_excess))
            assert guard.stdin
            guard.stdin.write(b"%d\n" % first)
        yield process


def _launch(
    program: str, argv: Sequence[str], options: dict[str, Any], box: Box, guard: Process
) -> tuple[Process, int | None]:
    """bubblewrap, and the sandbox's first process unless it failed before that."""
    assert guard.stdout
    ours, theirs = os.pipe()
    with open(ours, "rb") as report:
        with ExitStack() as handed:
            handed.callback(os.close, theirs)
            texts = names.files(box.reach) if box.reach else {}
            files = {path: _pipe_with(text, handed) for path, text in texts.items()}
            command = [program, "--info-fd", str(theirs), "--block-fd", str(guard.stdout.fileno())]
            command += [word for path, source in files.items() for word in ("--file", str(source), path)]
            command += bubblewrap.arguments(box, argv, options["cwd"])
            env = options["env"] | (namespace.variables(box.reach) if box.reach else {})
            descriptors = [theirs, guard.stdout.fileno(), *files.values()]
            process = subprocess.Popen(command, pass_fds=descriptors, process_group=guard.pid, **options | {"env": env})
        info = report.read()
    return process, msgspec.json.decode(info)["child-pid"] if info else None


def _equip(process: Process, first: int, box: Box, stack: ExitStack) -> bool:
    """False if bubblewrap has failed, which it explains better than we could."""
    try:
        _restrain(first, box)
        if box.reach:
            stack.enter_context(namespace.served(first, box.reach, box.on_refusal))
    except OSError:
        with suppress(subprocess.TimeoutExpired):
            process.wait(1)
            return False
        raise
    return True


def _restrain(first: int, box: Box) -> None:
    """For what happens between two looks at its limits: the kernel stops a fork bomb, and kills it rather than us."""
    Path(f"/proc/{first}/oom_score_adj").write_bytes(b"1000")
    most = _THREADS_A_PROCESS * box.limits.processes + _THREADS_ELSEWHERE
    allowed = resource.getrlimit(resource.RLIMIT_NPROC)[0]
    if allowed == resource.RLIM_INFINITY or most < allowed:
        resource.prlimit(first, resource.RLIMIT_NPROC, (most, most))


def _scratch_bytes(first: int) -> int:
    """What the sandbox's temporary and home folders hold."""
    root = f"/proc/{first}/root"
    with suppress(OSError):
        if not os.path.samefile(root, "/"):  # as it is until the mounts are made
            volumes = (os.statvfs(f"{root}{folder}") for folder in (*bubblewrap.scratch_folders(), "/dev"))
            return sum((volume.f_blocks - volume.f_bfree) * volume.f_frsize for volume in volumes)
    return 0


def _end(process: Process, first: int | None) -> None:
    if process.poll() is None:
        with suppress(ProcessLookupError):
            os.kill(first or process.pid, signal.SIGKILL)  # a PID namespace dies with its first process
    process.wait()


def _pipe_with(text: str, stack: ExitStack) -> int:
    source, inlet = os.pipe()
    stack.callback(os.close, source)
    with open(inlet, "wb") as file:
        file.write(text.encode())
    return source
