"""A program that starts at login and after a failure: a systemd unit, a launchd agent or a Windows Startup script."""

import contextlib
import os
import plistlib
import subprocess
import sys
from pathlib import Path

from msgspec import Struct

from mendloop.kernel import files
from mendloop.kernel.errors import MendloopError
from mendloop.kernel.home import Home, digest

_UNIT = """\
[Unit]
Description={name}

[Service]
Environment={home}
ExecStart={command}
Restart=on-failure
RestartSec=30

[Install]
WantedBy=default.target
"""
_SCRIPT = """\
@echo off
chcp 65001 >nul
set "MENDLOOP_HOME={home}"
:again
{command}
if not errorlevel 1 exit
timeout /t 30 >nul
goto again
"""


class Service(Struct, frozen=True):
    path: Path
    content: bytes
    start: list[list[str]]
    """Commands, of which only the last must succeed."""
    stop: list[str]


def describe(home: Home, purpose: str, command: list[str], platform: str = sys.platform) -> Service:
    name = f"mendloop-{purpose}-{digest(str(home.root))[:8]}"
    if platform == "darwin":
        path = Path.home() / "Library/LaunchAgents" / f"{name}.plist"
        agent = {
            "Label": name,
            "ProgramArguments": command,
            "KeepAlive": {"SuccessfulExit": False},
            "ThrottleInterval": 30,
        }
        content = plistlib.dumps(agent | {"EnvironmentVariables": {"MENDLOOP_HOME": str(home.root)}})
        unload, load = (["launchctl", verb, "-w", str(path)] for verb in ("unload", "load"))
        return Service(path, content, [unload, load], unload)
    if platform == "win32":
        path = Path(os.environ["APPDATA"], "Microsoft/Windows/Start Menu/Programs/Startup", f"{name}.cmd")
        line = " ".join(f'"{word}"' for word in command)
        script = _SCRIPT.format(home=home.root, command=line).replace("%", "%%").replace("\n", "\r\n")
        return Service(path, script.encode(), [], [])
    path = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "systemd/user", f"{name}.service")
    unit = _UNIT.format(name=name, home=_quoted(f"MENDLOOP_HOME={home.root}"), command=" ".join(map(_quoted, command)))
    verbs = (["daemon-reload"], ["restart", path.name], ["enable", "--now", path.name])
    start = [["systemctl", "--user", *verb] for verb in verbs]
    return Service(path, os.fsencode(unit), start, ["systemctl", "--user", "disable", "--now", path.name])


def install(service: Service, by_hand: str) -> None:
    """`by_hand` is the command that does its work where no service can be started."""
    service.path.parent.mkdir(parents=True, exist_ok=True)
    files.write_whole(service.path, service.content)
    try:
        for command in service.start:
            subprocess.run(command, capture_output=True, timeout=60, check=command is service.start[-1])
    except (OSError, subprocess.SubprocessError):
        raise MendloopError(
            f"{service.path} is written, but {service.start[0][0]} could not start it; "
            f"start it yourself, or run `{by_hand}`."
        ) from None


def remove(service: Service) -> None:
    if service.path.exists():
        with contextlib.suppress(OSError, subprocess.SubprocessError):
            if service.stop:
                subprocess.run(service.stop, capture_output=True, timeout=60)
        service.path.unlink()


def _quoted(word: str) -> str:
    return '"' + word.replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%").replace("\n", "\\n") + '"'
