"""Finding an interpreter that already has what a project needs."""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from mendloop.proof.command import Command
from mendloop.proof.languages.python import versions
from mendloop.proof.languages.python.project import PythonProject, python_program
from mendloop.proof.languages.python.requirements import INVENTORY_PROGRAM, Inventory
from mendloop.proof.setup.model import Dependencies, InstallStep, SetupContext

PROBES = Path(__file__).resolve().parent / "probes"
"""Small programs that load into the project's own interpreter."""
ADDED = "added-python"
# pyenv follows `-m pip` with a write to its own folder, and fails where it cannot.
_RUN_PIP = "import runpy; runpy.run_module('pip', run_name='__main__')"


def find_or_install(context: SetupContext, project: PythonProject) -> list[InstallStep]:
    """Use the interpreter that the command names, the user's environment or PATH's, or return steps to install."""
    if project.named_folder:
        context.dependencies.path.insert(0, str(project.named_folder))
        _inventory(context, project.named_folder)
        _copy_version_files(context, project)
        return []
    if context.checkout:
        for venv in venvs_in(context.checkout, context.command):
            if project.can_start_in(_inventory(context, programs(venv), venv)):
                use_venv(venv, context.dependencies)
                _copy_version_files(context, project)
                return []
    on_path = _inventory(context, None)
    other = versions.better_than(on_path.minor_version, project.commit)
    return [] if other is None and project.is_satisfied_by(on_path) else project.install_steps(other)


def add_packages(dependencies: Dependencies, packages: Sequence[str]) -> InstallStep:
    """Install into a folder of their own, since the environment is the user's or is shared."""
    python = shutil.which(python_program(), path=os.pathsep.join(dependencies.path)) or "python"
    options = ["--target", f"../{ADDED}", "--", *packages]
    with_uv = [["uv", "pip", "install", "--python", python, *options]] if shutil.which("uv") else []
    first, *others = [*with_uv, [python, "-c", _RUN_PIP, "install", *options]]
    return InstallStep(first, fallbacks=others, readable=dependencies.readable)


def venvs_in(checkout: Path, command: Command) -> list[Path]:
    places = (checkout / folder / name for folder in (command.folder, ".") for name in (".venv", "venv"))
    return [place for place in dict.fromkeys(places) if (place / "pyvenv.cfg").is_file()]


def use_venv(venv: Path, dependencies: Dependencies) -> None:
    dependencies.path.insert(0, str(programs(venv)))
    dependencies.readable.append(venv)
    dependencies.env |= dict.fromkeys(("VIRTUAL_ENV", "UV_PROJECT_ENVIRONMENT"), str(venv))


def programs(venv: Path) -> Path:
    return venv / ("Scripts" if os.name == "nt" else "bin")


def _copy_version_files(context: SetupContext, project: PythonProject) -> None:
    """Installing a project often writes its version into a file that the repository ignores."""
    if context.checkout is None:
        return
    for path in project.version_files():
        file = context.checkout / path
        if file.is_file() and file.resolve() == file:
            context.dependencies.copied[path] = file


def _inventory(context: SetupContext, folder: Path | None, *readable: Path) -> Inventory:
    """Ask the interpreter itself, since PATH may lead to a version manager's stand-in."""
    found = shutil.which(python_program(), path=folder) or shutil.which("python3", path=folder)
    argv = [found or "python", "-c", INVENTORY_PROGRAM]
    readable = (*context.dependencies.readable, *readable)
    finished, log = context.shell.call("python", argv, cwd=PROBES, env={}, timeout=60, writable=(), readable=readable)
    lines = log.read_text("utf-8", "replace").splitlines() if finished.status == 0 else []
    context.dependencies.versions += lines
    return Inventory(lines)
