"""The collector as a service of the user's: a systemd unit, a launchd agent, or a script in Windows' Startup folder."""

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
Description=mendloop's collector of Lark messages

[Service]
Environment={home}
ExecStart={command}
Restart=always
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
timeout /t 30 >nul
goto again
"""


class Service(Struct, frozen=True):
    path: Path
    content: bytes
    start: list[list[str]]
    """Commands, of which only the last must succeed."""


def describe(home: Home, bot: str, platform: str = sys.platform) -> Service:
    name = f"mendloop-lark-{bot}-{digest(str(home.root))[:8]}"
    command = [sys.executable, "-P", "-m", "mendloop", "lark-inbox", "collector-run", "--bot", bot]
    if platform == "darwin":
        path = Path.home() / "Library/LaunchAgents" / f"{name}.plist"
        agent = {"Label": name, "ProgramArguments": command, "KeepAlive": True, "ThrottleInterval": 30}
        content = plistlib.dumps(agent | {"EnvironmentVariables": {"MENDLOOP_HOME": str(home.root)}})
        return Service(path, content, [["launchctl", verb, "-w", str(path)] for verb in ("unload", "load")])
    if platform == "win32":
        path = Path(os.environ["APPDATA"], "Microsoft/Windows/Start Menu/Programs/Startup", f"{name}.cmd")
        line = " ".join(f'"{word}"' for word in command)
        script = _SCRIPT.format(home=home.root, command=line).replace("%", "%%").replace("\n", "\r\n")
        return Service(path, script.encode(), [])
    path = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "systemd/user", f"{name}.service")
    unit = _UNIT.format(home=_quoted(f"MENDLOOP_HOME={home.root}"), command=" ".join(map(_quoted, command)))
    verbs = (["daemon-reload"], ["restart", path.name], ["enable", "--now", path.name])
    return Service(path, os.fsencode(unit), [["systemctl", "--user", *verb] for verb in verbs])


def install(service: Service) -> None:
    service.path.parent.mkdir(parents=True, exist_ok=True)
    files.write_whole(service.path, service.content)
    try:
        for command in service.start:
            subprocess.run(command, capture_output=True, timeout=60, check=command is service.start[-1])
    except (OSError, subprocess.SubprocessError):
        raise MendloopError(
            f"{service.path} is written, but {service.start[0][0]} could not start it; "
            "start it yourself, or keep `mendloop lark-inbox collector-run` running."
        ) from None


def _quoted(word: str) -> str:
    return '"' + word.replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%").replace("\n", "\\n") + '"'
