"""POSIX: a program that runs a command and lets none of its descendants outlive it, or outlive mendloop.

Usage: keeper.py LIFELINE COMMAND...  The lifeline is a pipe that closes when mendloop says so, or dies.
It starts with no site-packages and imports little, since each run pays for it.
"""

import _thread
import os
import signal
import sys

assert sys.platform != "win32"

_PR_SET_CHILD_SUBREAPER = 36


def main(lifeline: int, argv: list[str]) -> int:
    if sys.platform == "linux":
        import ctypes

        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)  # orphans become our children
    os.set_inheritable(lifeline, False)
    try:
        child = os.posix_spawnp(argv[0], argv, os.environ, setpgroup=0, setsigdef=(signal.SIGPIPE, signal.SIGXFSZ))
    except OSError as error:
        print(f"{argv[0]}: {'not found' if isinstance(error, FileNotFoundError) else error.strerror}", file=sys.stderr)
        return 127 if isinstance(error, FileNotFoundError) else 126
    _thread.start_new_thread(_end_when_cut, (lifeline, child))
    while (ended := os.wait())[0] != child:
        pass
    _kill(-child)
    _end_orphans()
    status = os.waitstatus_to_exitcode(ended[1])
    return status if status >= 0 else 128 - status


def _end_when_cut(lifeline: int, child: int) -> None:
    os.read(lifeline, 1)
    _kill(child)


def _end_orphans() -> None:
    try:
        while True:
            if os.waitpid(-1, os.WNOHANG)[0] == 0:
                _kill(*(int(name) for name in os.listdir("/proc") if name.isdigit() and _is_our_child(name)))
                os.wait()
    except ChildProcessError:
        return


def _is_our_child(pid: str) -> bool:
    try:
        with open(f"/proc/{pid}/stat", "rb") as file:
            return int(file.read().rpartition(b")")[2].split()[1]) == os.getpid()
    except (OSError, IndexError):
        return False


def _kill(*pids: int) -> None:
    for pid in pids:
        try:
            os.kill(pid, signal.SIGKILL)
        except OSError:
            continue


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]), sys.argv[2:]))
