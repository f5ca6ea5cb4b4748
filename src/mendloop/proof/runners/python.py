"""pytest and unittest, through a probe that every Python process of the run loads."""

import os
import re
import shlex

from mendloop.proof.results import Result
from mendloop.proof.runners.base import PROBES, Launch, probe_results

_PROGRAMS = ("python", "python3", "pytest", "py.test", "coverage", "uv", "poetry")


def prepare(launch: Launch) -> bool:
    launch.tell_probes()
    probe = shlex.quote(str(PROBES)) if os.name == "posix" else str(PROBES)
    launch.line = re.sub(r"\bPYTHONPATH=", lambda match: f"{match[0]}{probe}{os.pathsep}", launch.line)
    if launch.command.files or launch.command.npm_scripts:
        launch.insist_on("PYTHONPATH", os.pathsep, _PROGRAMS)
    return True


def read(launch: Launch, output: str) -> list[Result] | None:
    return probe_results(launch, "python")
