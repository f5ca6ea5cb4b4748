"""Python projects: what they need, where their code lies, and how they are installed and built."""

import configparser
import posixpath
import re
import shutil
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from mendloop.kernel.paths import is_test
from mendloop.process import toolchains
from mendloop.proof.command import Command
from mendloop.proof.commit import Commit, folder_of
from mendloop.proof.languages.python.recipes import Recipes
from mendloop.proof.languages.python.requirements import Inventory, from_registry, project_name
from mendloop.proof.results import CannotRunError
from mendloop.proof.setup.model import InstallStep

MANIFESTS = ("pyproject.toml", "setup.py", "setup.cfg")
_FOR_TESTS = ("test", "tests", "testing")
_PROGRAM = r"python[\d.]*|py\.?test|coverage|uv|poetry|tox|nox"
_NAMED = re.compile(
    r"""(?<![^\s"'])((?:/|~/|[A-Za-z]:\\)[^\s"']*)[/\\](?:python[\d.]*|py\.?test|coverage)(?:\.exe)?(?![^\s"'])"""
)
_UNKNOWN = "?"  # a need that only installing the project can meet
_ONLY_BY_INSTALLING = re.compile(
    r"install_requires\s*=\s*(?!\[\s*\])[\[\w]|\[tool\.poetry\.dependencies\]|setuptools[-_]scm|hatch-vcs"
    r"|dynamic\s*=\s*\[[^\]]{0,500}\"dependencies\""
)
_NOT_BY_NAME = {"optional", "path", "git", "url", "source", "python", "markers", "platform"}
_COMPILING_BACKEND = re.compile(r"maturin|mesonpy|scikit_build")


class PythonProject:
    def __init__(self, base: Commit, command: Command) -> None:
        self._base = base
        self._command = command
        self._folder = folder_of(command.nearest(*MANIFESTS, "requirements.txt") or ".")
        self._pyproject, self._setup_py, self._setup_cfg = (self._path(name) for name in MANIFESTS)
        self.is_used = command.mentions(_PROGRAM) or any(path.endswith(".py") for path in command.files)
        named = _NAMED.search(command.line)
        self.named_folder = Path(named[1]).expanduser() if named else None
        """Where the interpreter is, if the command says."""

    @cached_property
    def commit(self) -> Commit:
        """The project's own folder of the base."""
        return self._base.within(self._folder)

    @cached_property
    def _recipes(self) -> Recipes:
        return Recipes(self.commit)

    def import_roots(self) -> list[str]:
        roots: list[str] = []
        projects = {folder_of(path) for path in self._base.named(*MANIFESTS) if not is_test(path)}
        for folder in sorted({".", *projects}, key=lambda folder: (folder != self._folder, folder)):
            text = "\n".join(self._base.text(posixpath.normpath(f"{folder}/{name}")) for name in MANIFESTS)
            declared = re.findall(r"""(?:\bwhere|\bfrom|python-source|["']{2})\s*[=:]\s*\[?["']?([\w/-]+)""", text)
            declared += re.findall(r"package_dir\s*=\s*=\s*([\w/-]+)", text)
            places = (posixpath.normpath(f"{folder}/{name}") for name in (*declared, "src"))
            roots += [path for path in places if self._is_plain_folder(path)]
            roots.append(folder)
        return list(dict.fromkeys(roots))

    def build_command(self) -> str:
        """Empty if nothing needs building."""
        if _COMPILING_BACKEND.search(str(self._base.value(self._pyproject, "build-system", "build-backend"))):
            raise CannotRunError("This project compiles part of itself; say how to do so in place in `[tests] build`.")
        if not self._has_extension():
            return ""
        script = "setup.py" if self._setup_py in self._base.files else '-c "import setuptools; setuptools.setup()"'
        return f'cd "{self._folder}" && {python_program()} {script} build_ext --inplace --force'

    def version_files(self) -> list[str]:
        """Where a build writes the version that it takes from git."""
        text = self._base.text(self._pyproject) + self._base.text(self._setup_py)
        named = re.findall(r"""(?:write_to|version[-_]file)["']?\s*[=:]\s*["']([\w/-]+\.py)""", text)
        return [self._path(name) for name in named]

    def can_start_in(self, inventory: Inventory) -> bool:
        return all(map(inventory.meets, self._tools()))

    def is_satisfied_by(self, inventory: Inventory) -> bool:
        """Whether the interpreter on PATH will do as it is. With a lock file, the versions there are wanted."""
        learnt = [need for need in self._recipes.requirements() if not need.startswith(("-r", "coverage"))]
        needs = list(filter(inventory.needs, [*self._needs(), *learnt]))
        if self._command.nearest("uv.lock", "poetry.lock") and any(project_name(need) != "pytest" for need in needs):
            return False
        standalone = shutil.which("pytest") and not self._command.mentions("-m pytest")
        tools = [tool for tool in self._tools() if not (standalone and tool == "pytest")]
        return all(map(inventory.meets, [*needs, *tools]))

    def install_steps(self, python: Path | None = None) -> list[InstallStep]:
        """`python` is the interpreter to use in place of PATH's."""
        wanted = self._tools()
        optional = self._table("project", "optional-dependencies")
        extras = list(dict.fromkeys([*_for_tests(optional), *self._recipes.extras()]))
        steps = [new_venv(python)]
        if (lock := self._command.nearest("uv.lock")) and shutil.which("uv"):
            options = [f"--extra={name}" for name in extras if name in optional]
            options += [f"--group={name}" for name in _for_tests(self._table("dependency-groups"))]
            pip = _pip("-e", self._with_extras(extras), *map(self._locked, self._grouped()))
            steps.append(
                InstallStep(["uv", "sync", "--frozen", "--all-packages", *options], folder_of(lock), fallbacks=[pip])
            )
        elif (lock := self._command.nearest("poetry.lock")) and shutil.which("poetry"):
            pip = _pip("-e", self._with_extras(extras), *self._for_poetry())
            steps.append(InstallStep(["poetry", "install", "--no-interaction"], folder_of(lock), fallbacks=[pip]))
        else:
            if self._setup_py in self._base.files or self._table("project") or self._table("build-system"):
                wanted += ["-e", self._with_extras(extras)]
            wanted += [f"-r{posixpath.relpath(path, self._folder)}" for path in self._requirement_files()]
            wanted += [*map(self._locked, self._grouped()), *self._for_poetry()]
        if wanted:
            steps.append(InstallStep(_pip(*wanted), self._folder, fallbacks=self._without_the_project(wanted)))
        learnt = [need for need in self._recipes.requirements() if need.replace(" ", "") not in wanted]
        if learnt:
            steps.append(
                InstallStep(_pip(*(need.replace("-r ", "-r") for need in learnt)), self._folder, may_fail=True)
            )
        return [replace(step, readable=sorted(toolchains.program(python))) for step in steps] if python else steps

    def declared(self) -> set[str]:
        """Every requirement that names a package of the registry."""
        in_setup = re.search(r"install_requires\s*=\s*\[([^\]]{0,5000})", self._base.text(self._setup_py))
        quoted = re.findall(r"""["']([^"'\n]+)["']""", in_setup[1]) if in_setup else []
        return set(map(from_registry, [*self._needs(), *quoted, *self._for_poetry()])) - {""}

    def _with_extras(self, extras: list[str]) -> str:
        return f".[{','.join(extras or _FOR_TESTS)}]"

    def _without_the_project(self, wanted: list[str]) -> list[list[str]]:
        """The tests import the tree's own code, so they may well run where the project's packaging no longer does."""
        if "-e" not in wanted:
            return []
        others = [word for word in wanted if word != "-e" and not word.startswith(".[")]
        return [_pip("setuptools", *others, *sorted(self.declared()))]

    def _tools(self) -> list[str]:
        tools = [name for name in ("pytest", "coverage") if self._command.mentions(name)]
        return [*tools, "setuptools"] if self._has_extension() else tools

    def _needs(self) -> Iterator[str]:
        yield from map(str, self._base.value(self._pyproject, "project", "dependencies") or ())
        extras = self._table("project", "optional-dependencies")
        yield from (str(need) for name in _for_tests(extras) for need in extras[name])
        yield from self._grouped()
        for path in self._requirement_files():
            lines = (line.partition("#")[0].strip() for line in self._base.text(path).splitlines())
            yield from (line for line in lines if line and not re.match(r"-r\s*requirements|--|(-e\s*)?\.$", line))
        if _ONLY_BY_INSTALLING.search(self._base.text(self._pyproject) + self._base.text(self._setup_py)):
            yield _UNKNOWN
        with suppress(configparser.Error):
            options = configparser.ConfigParser(interpolation=None)
            options.read_string(self._base.text(self._setup_cfg))
            yield from filter(None, options.get("options", "install_requires").splitlines())

    def _grouped(self) -> list[str]:
        groups = self._table("dependency-groups")
        entries = [entry for name in _for_tests(groups) for entry in groups[name]]
        included = (groups.get(str(entry.get("include-group")), []) for entry in entries if isinstance(entry, dict))
        return [need for needs in (entries, *included) for need in needs if isinstance(need, str)]

    def _for_poetry(self) -> Iterator[str]:
        """What Poetry would install for the tests, at the versions in its lock file."""
        named = self._table("tool", "poetry", "group")
        groups: list[tuple[str, ...]] = [("group", name, "dependencies") for name in _for_tests(named)]
        for keys in (("dependencies",), *(groups or [("dev-dependencies",)])):
            for name, wanted in self._table("tool", "poetry", *keys).items():
                if name != "python" and not (isinstance(wanted, dict) and wanted.keys() & _NOT_BY_NAME):
                    yield self._locked(name)

    def _locked(self, need: str) -> str:
        """The requirement at the version that uv or Poetry has locked, if there is just one."""
        name = project_name(need)
        versions = [version for locked, version in self._locked_versions if locked == name]
        spelled = re.split(r"[<>=!~ ]", need)[0]
        return f"{spelled}=={versions[0]}" if len(versions) == 1 and not re.search(r"[\[;]", need) else need

    @cached_property
    def _locked_versions(self) -> list[tuple[str, str]]:
        locks = filter(None, [self._command.nearest("uv.lock", "poetry.lock")])
        packages = (package for lock in locks for package in self._base.value(lock, "package") or ())
        return [(project_name(package["name"]), package["version"]) for package in packages if "version" in package]

    def _requirement_files(self) -> list[str]:
        forms = ("requirements-{}.txt", "requirements_{}.txt", "{}-requirements.txt", "requirements/{}.txt")
        present = {
            name: path
            for name in (*_FOR_TESTS, "dev")
            for form in (*forms, "{}/requirements.txt")
            if (path := self._path(form.format(name))) in self._base.files
        }
        wanted = [self._path("requirements.txt"), *(present[name] for name in _for_tests(present))]
        return [path for path in wanted if path in self._base.files]

    def _is_plain_folder(self, path: str) -> bool:
        return path in self._base.folders and f"{path}/__init__.py" not in self._base.files

    def _table(self, *keys: str) -> dict[str, Any]:
        table = self._base.value(self._pyproject, *keys)
        return table if isinstance(table, dict) else {}

    def _has_extension(self) -> bool:
        return "ext_modules" in self._base.text(self._setup_py) or "ext-modules" in self._base.text(self._pyproject)

    def _path(self, name: str) -> str:
        return posixpath.normpath(f"{self._folder}/{name}")


def python_program() -> str:
    return "python" if shutil.which("python") else "python3"


def new_venv(python: Path | None = None, with_pip: bool = False) -> InstallStep:
    options = ["--without-pip"] if shutil.which("uv") and not with_pip else []
    return InstallStep([str(python or shutil.which(python_program()) or "python"), "-m", "venv", *options, ".venv"])


def _pip(*arguments: str) -> list[str]:
    installer = ["uv", "pip"] if shutil.which("uv") else ["python", "-m", "pip"]
    return [*installer, "install", *arguments]


def _for_tests(groups: Collection[str]) -> list[str]:
    """The groups for tests, or else the one for developers."""
    if chosen := [name for name in _FOR_TESTS if name in groups]:
        return chosen
    return ["dev"] if "dev" in groups else []
