"""Choosing, among the Pythons on this machine, one that the project is tested on."""

import os
import re
from contextlib import suppress
from pathlib import Path

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from mendloop.proof.commit import Commit
from mendloop.proof.languages.python.recipes import Recipes

_OLDEST = 7  # that can load our probes
_NEWEST = 30


def better_than(default: int | None, project: Commit) -> Path | None:
    """Return an interpreter that suits the project, unless `default`, the minor version on PATH, does as well."""
    allowed = _allowed(project)
    pinned = re.match(r"\s*(?:cpython-|python)?3\.(\d{1,2})", project.text(".python-version"))
    tested = ({int(pinned[1])} if pinned else Recipes(project).versions()) & allowed
    # A project that runs on two versions is taken to run on those between.
    wanted = set(range(min(tested), max(tested) + 1)) if tested else allowed
    if default is None or default in wanted:
        return None
    installed = _installed()
    if suitable := wanted.intersection(installed):
        return installed[max(suitable)]
    if default not in allowed and (suitable := allowed.intersection(installed)):
        return installed[min(suitable)]
    is_older = installed and wanted and max(wanted) < min(installed) < default
    return installed[min(installed)] if is_older else None


def _allowed(project: Commit) -> set[int]:
    required = project.value("pyproject.toml", "project", "requires-python")
    in_setup = re.search(
        r"""python_requires\s*=\s*["']?([<>=!~][^"'\n]*)""", project.text("setup.py") + project.text("setup.cfg")
    )
    for_poetry = str(project.value("pyproject.toml", "tool", "poetry", "dependencies", "python") or "").replace(
        "^", ">="
    )
    with suppress(InvalidSpecifier):
        specifier = SpecifierSet(str(required or (in_setup[1] if in_setup else for_poetry)))
        return {minor for minor in range(_NEWEST) if specifier.contains(f"3.{minor}.99")}
    return set(range(_NEWEST))


def _installed() -> dict[int, Path]:
    """By minor version: those on PATH, and those of pyenv and uv. A version manager's stand-in is none."""
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv") / "versions"
    uv = Path.home() / ".local/share/uv/python"
    folders = [
        *sorted(pyenv.glob("*/bin")),
        *sorted(uv.glob("cpython-*/bin")),
        *map(Path, reversed(os.get_exec_path())),
    ]
    programs = (path for folder in folders if folder.name != "shims" for path in folder.glob("python3.*"))
    found = {int(path.suffix[1:]): path for path in programs if re.fullmatch(r"python3\.\d+", path.name)}
    return {minor: path for minor, path in found.items() if minor >= _OLDEST}
