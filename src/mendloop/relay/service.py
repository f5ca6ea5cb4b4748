"""Running a side unattended: as a background process anywhere, and as a scheduled task on Windows."""

import contextlib
import os
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct

from mendloop.forges import tokens
from mendloop.forges.model import RepoRef
from mendloop.kernel import files, locks
from mendloop.kernel.errors import MendloopError, UsageError
from mendloop.kernel.home import Home, file_name
from mendloop.kernel.inputs import read_text
from mendloop.process import service

if TYPE_CHECKING:
    import psutil

TASK_MINUTES = 15
_PATIENCE = 30
_LONGEST_LOG = 5 * 2**20
# These say where things are. No credential is ever written into a launcher.
_CARRIED = ("PATH", "GITEA_URL", "GH_HOST")

# It is ASCII whatever the paths are, since `!a` escapes the rest.
_LAUNCHER = """\
# Written by `mendloop relay install`. With --once it runs one tick.
import os
import sys

os.environ.update({env!a})
log = {log!a}
if os.path.exists(log) and os.path.getsize(log) > {longest}:
    os.replace(log, log + ".old")
sys.stdout = sys.stderr = open(log, "a", encoding="utf-8", buffering=1)
sys.argv[1:1] = {arguments!a}

from mendloop.cli.main import main

main()
"""


class InstalledSide(Struct, frozen=True):
    name: str
    installed: bool
    pid: int | None
    log: str


def folder(home: Home, repo: RepoRef, role: str) -> Path:
    return home.folder("relay") / file_name(f"{repo.url.lower()} {role}", f"{repo.slug.lower()} {role}")


def every(home: Home) -> list[Path]:
    return sorted(home.folder("relay").iterdir())


def describe(service_folder: Path) -> InstalledSide:
    process = _process(service_folder)
    return InstalledSide(
        service_folder.name,
        (service_folder / "launch.py").exists(),
        process.pid if process else None,
        str(service_folder / "log"),
    )


def install(home: Home, service_folder: Path, arguments: Sequence[str]) -> None:
    service_folder.mkdir(exist_ok=True)
    env = {name: os.environ[name] for name in _CARRIED if name in os.environ} | {"MENDLOOP_HOME": str(home.root)}
    launcher = _LAUNCHER.format(
        env=env, log=str(service_folder / "log"), longest=_LONGEST_LOG, arguments=list(arguments)
    )
    files.write_whole(service_folder / "launch.py", launcher.encode("ascii"))
    if sys.platform == "win32":
        _schtasks(task_command(service_folder, Path(sys.executable).with_name("pythonw.exe")))


def start_at_login(home: Home, service_folder: Path) -> None:
    service.install(_login_service(home, service_folder), by_hand="mendloop relay start")


def uninstall(home: Home, service_folder: Path) -> None:
    if sys.platform != "win32":
        service.remove(_login_service(home, service_folder))
    stop(service_folder)
    if sys.platform == "win32" and (service_folder / "launch.py").exists():
        _schtasks(["/Delete", "/F", "/TN", f"mendloop-{service_folder.name}"])
    files.remove_tree(service_folder)


def task_command(service_folder: Path, python: Path) -> list[str]:
    run = f'"{python}" "{service_folder / "launch.py"}" --once'
    return [
        "/Create",
        "/F",
        "/SC",
        "MINUTE",
        "/MO",
        str(TASK_MINUTES),
        "/TN",
        f"mendloop-{service_folder.name}",
        "/TR",
        run,
    ]


def start(service_folder: Path) -> None:
    """Start the side in the background, and return once it has checked its set-up and is ticking."""
    if _process(service_folder):
        return
    command = [sys.executable, str(service_folder / "launch.py")]
    quiet = subprocess.DEVNULL
    flags = 0
    if sys.platform == "win32":
        flags = subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP
    child = subprocess.Popen(
        command,
        cwd=service_folder,
        stdin=quiet,
        stdout=quiet,
        stderr=quiet,
        start_new_session=True,
        creationflags=flags,
    )
    deadline = time.monotonic() + _PATIENCE * 4
    while not _process(service_folder):
        if child.poll() is not None or time.monotonic() > deadline:
            child.kill()
            said = (
                read_text(service_folder / "log").strip().rpartition("\n")[2]
                if (service_folder / "log").exists()
                else ""
            )
            raise MendloopError(f"The relay did not start. {said.removeprefix('mendloop: ')}")
        time.sleep(0.05)


def stop(service_folder: Path) -> None:
    """Stop the side's process. The round in hand resumes at the next start."""
    if process := _process(service_folder):
        process.terminate()
        deadline = time.monotonic() + _PATIENCE
        while _process(service_folder) and time.monotonic() < deadline:
            time.sleep(0.05)
        if process := _process(service_folder):
            process.kill()


@contextlib.contextmanager
def running(home: Home, service_folder: Path) -> Iterator[None]:
    """Let `status` and `stop` find this process. There is one for each repository and role."""
    import psutil

    with locks.hold(home, f"the relay {service_folder.name}", wait=False):
        service_folder.mkdir(exist_ok=True)
        files.write_whole(service_folder / "pid", f"{os.getpid()} {psutil.Process().create_time()}".encode())
        try:
            yield
        finally:
            (service_folder / "pid").unlink(missing_ok=True)


def use_token(repo: RepoRef, path: Path) -> None:
    token = read_text(path).strip()
    if sys.platform != "win32" and path.stat().st_mode & 0o077:
        raise UsageError(f"Others can read {path}; run `chmod 600` on it.")
    for name in (*tokens.GITHUB, *tokens.GITHUB_ENTERPRISE):  # These would outrank the file.
        os.environ.pop(name, None)
    os.environ[f"{repo.kind.upper()}_TOKEN"] = token


def _login_service(home: Home, service_folder: Path) -> service.Service:
    return service.describe(home, f"relay-{service_folder.name}", [sys.executable, str(service_folder / "launch.py")])


def _process(service_folder: Path) -> "psutil.Process | None":
    import psutil

    with contextlib.suppress(psutil.Error, OSError, ValueError):
        pid, born = (service_folder / "pid").read_bytes().split()
        process = psutil.Process(int(pid))
        # After a restart of the machine, the number may be another program's.
        if abs(process.create_time() - float(born)) < 2 and process.status() != psutil.STATUS_ZOMBIE:
            return process
    return None


def _schtasks(arguments: Sequence[str]) -> None:
    done = subprocess.run(["schtasks", *arguments], capture_output=True)
    if done.returncode:
        raise MendloopError(f"schtasks ended with status {done.returncode}; use `mendloop relay start` instead.")
