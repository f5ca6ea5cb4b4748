"""Python: pytest and unittest, read through a probe that every Python process of a run loads."""

import os
import posixpath
import re
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path

from mendloop.kernel.paths import is_test, is_test_module
from mendloop.process.indexes import Indexes
from mendloop.proof.command import Command
from mendloop.proof.commit import Commit, added_lines
from mendloop.proof.languages.base import Language
from mendloop.proof.languages.python import interpreter, project, runner_settings, syntax
from mendloop.proof.languages.python.interpreter import PROBES
from mendloop.proof.languages.python.recipes import Recipes
from mendloop.proof.languages.source import assigns_to_import, import_names
from mendloop.proof.launch import Launch
from mendloop.proof.results import Result
from mendloop.proof.setup import untracked
from mendloop.proof.setup.model import Dependencies, InstallStep, SetupContext

_PROGRAMS = ("python", "python3", "pytest", "py.test", "coverage", "uv", "poetry")
_LINT_PLUGINS = "flake8|flakes|pep8|pycodestyle|pydocstyle|black|isort|mypy|pylint"
_RUNNER_SCRIPTS = {
    "manage.py": "python manage.py test",
    **{path: f"python {path}" for path in ("runtests.py", "run_tests.py", "tests/runtests.py")},
}
_FRAME = re.compile(r'(?<![^\s"])([^\s"]+\.py)(?:", line |:)\d+')
# A test that alters shared state for good can hide a regression from the tests that run beside it.
_ALTERS_SHARED_STATE = re.compile(
    r"(?<![\w.])setattr\(|sys\.modules|patch.{0,500}\.start\(\)|__dict__|__code__|\bvars\("
    r"|^(def (load_tests|setUpModule)|pytest_plugins)"
)


class Python(Language):
    suffixes = (".py",)
    module_suffixes = (".py",)
    package_files = ("__init__.py",)
    interpreters = (r"python[\d.]*",)
    recipe_files: Mapping[str, Sequence[str]] = {"tox": ("tox.ini",), "nox": ("noxfile.py",)}
    manifests = re.compile(
        r"(^|/)(pyproject\.toml|setup\.(py|cfg)|[\w-]{0,100}requirements[\w/-]{0,200}\.txt|(uv|poetry)\.lock)$"
    )
    download_variables = ("UV_PYTHON_INSTALL_DIR",)
    cache_variables = ("PIP_CACHE_DIR", "UV_CACHE_DIR", "POETRY_CACHE_DIR")
    project_files = project.MANIFESTS
    test_definition = r"^\s*(async )?def test"
    never_copied = re.compile(r"(^|/)(__pycache__|\.?venv)$|\.pyd$")
    install_records = re.compile(r"\.egg-info(/|$)")
    missing_module = re.compile(r"No module named '?([\w.]+)|No package metadata was found for (\S+)")
    missing_dependency = re.compile(r"pytest.{0,300}error: unrecognized arguments")
    missing_variable = re.compile(r"\A(?>[\s\S]*?environ\b)[\s\S]*KeyError: '[A-Z][A-Z0-9_]+'")
    load_error = re.compile(
        # Code that parses JSON, patterns or expressions raises SyntaxError too, so only a source file's counts.
        r'File "[^"\n]*\.py", line \d+$|^(E\s+)?(ImportError|ModuleNotFoundError)\b.*:'
        r"|No module named |cannot import name |does not have the attribute",
        re.M,
    )

    def detect_commands(self, base: Commit) -> list[str]:
        return _test_commands(base) if _test_modules(base) and _has_manifest(base) else []

    def guess_commands(self, base: Commit) -> list[str]:
        return _test_commands(base) if _test_modules(base) or _has_manifest(base) else []

    def changes_runner(self, base: Commit, head: Commit, path: str, command: Command) -> bool:
        return runner_settings.changed(base, head, path, command)

    def find_dependencies(self, context: SetupContext) -> list[InstallStep]:
        dependencies = context.dependencies
        found = project.PythonProject(context.base, context.command)
        dependencies.readable.append(PROBES)
        dependencies.import_roots = found.import_roots()
        if not found.is_used:
            return []
        if dependencies.build is None:
            dependencies.build = found.build_command()
        return interpreter.find_or_install(context, found)

    def steps_before(self, setup: Command) -> list[InstallStep]:
        needs_venv = setup.mentions("pip3?|poetry|pdm") and not setup.mentions("-m venv|uv venv|virtualenv")
        return [project.new_venv(with_pip=True)] if needs_venv else []

    def prepare_install(self, tree: Path, env: dict[str, str], indexes: Indexes) -> None:
        venv = tree / ".venv"
        env["PATH"] = os.pathsep.join([str(interpreter.programs(venv)), env["PATH"]])
        env["UV_PROJECT_ENVIRONMENT"] = str(venv)
        env["UV_LINK_MODE"] = "copy"
        env["UV_COMPILE_BYTECODE"] = "1"  # Tests cannot write there, and would compile it all on every run.
        if index := env.get("PIP_INDEX_URL"):  # uv does not read pip's settings.
            env.setdefault("UV_DEFAULT_INDEX", env.get("UV_INDEX_URL", index))
        if venv.exists():
            env["VIRTUAL_ENV"] = str(venv)

    def use_installed(self, context: SetupContext, tree: Path) -> None:
        if venvs := interpreter.venvs_in(tree, context.command):
            interpreter.use_venv(venvs[0], context.dependencies)

    def declared_packages(self, commit: Commit, command: Command) -> set[str]:
        found = project.PythonProject(commit, command.on(commit))
        return found.declared() if found.is_used else set()

    def add_packages(self, context: SetupContext, names: Sequence[str]) -> list[InstallStep]:
        return [interpreter.add_packages(context.dependencies, names)]

    def use_added(self, tree: Path, names: Sequence[str], dependencies: Dependencies) -> None:
        dependencies.readable.append(tree.parent / interpreter.ADDED)
        dependencies.import_roots.append(str(tree.parent / interpreter.ADDED))

    def link_into(self, tree: Path, dependencies: Dependencies) -> list[str]:
        if os.name != "posix" or "VIRTUAL_ENV" not in dependencies.env:
            return []
        venv = Path(dependencies.env["VIRTUAL_ENV"])
        if not untracked.is_free(tree, venv.name):
            return []
        (tree / venv.name).symlink_to(venv)
        return [venv.name]

    def environment(self, tree: Path, builds: Path, dependencies: Dependencies) -> dict[str, str]:
        return {
            "UV_NO_SYNC": "1",
            "PYTHONPATH": str(PROBES),
            "MENDLOOP_ROOTS": os.pathsep.join(str(tree / root) for root in dependencies.import_roots),
            "MENDLOOP_CHECKOUTS": os.pathsep.join(map(str, dependencies.other_checkouts)),
        }

    def prepare_run(self, launch: Launch) -> bool:
        probes = shlex.quote(str(PROBES)) if os.name == "posix" else str(PROBES)
        launch.line = re.sub(r"\bPYTHONPATH=", lambda match: f"{match[0]}{probes}{os.pathsep}", launch.line)
        if launch.command.files or launch.command.manifest_scripts:
            launch.keep_variable("PYTHONPATH", os.pathsep, _PROGRAMS)
        return True

    def read_results(self, launch: Launch, output: str) -> list[Result] | None:
        return launch.probe_results("python")

    def test_lacks_name(self, failure: str) -> bool:
        frames = _FRAME.findall(failure) if "AttributeError: module '" in failure else []
        return bool(frames) and is_test(frames[-1])

    def with_tests_of(self, code: str, tests: str) -> str:
        return syntax.with_doctests_of(code, tests)

    def only_adds_tests(self, before: str, after: str) -> bool:
        return syntax.only_adds_tests(before, after)

    def same_code(self, before: str, after: str, base: Commit) -> bool:
        added = syntax.definitions(after) - syntax.definitions(before)
        is_used = added and base.containing(rf"\b({'|'.join(added)})\b")
        return syntax.normalized(before) == syntax.normalized(after, leave_out=() if is_used else added)

    def affects_other_tests(self, base: Commit, head: Commit, modules: Sequence[str], support: Sequence[str]) -> bool:
        if any(path.endswith(".py") for path in support):
            return True
        own = [path for path in modules if path.endswith(".py")]
        edited = [path for path in own if path in base.files]
        if edited and base.containing(rf"^\s*(from|import) .*\b({import_names(edited)})\b", "*.py"):
            return True
        for path in own:
            lines = added_lines(base, head, [path])
            if any(map(_ALTERS_SHARED_STATE.search, lines)) or assigns_to_import(head.text(path), lines):
                return True
        return False

    def source_inspection(self, head: Commit, sources: Sequence[str]) -> re.Pattern[str]:
        defined = re.findall(r"\b(?:def|class) (\w+)", "".join(map(head.text, sources)))
        own = rf"(\w+\.)*({'|'.join([import_names(sources), *defined])})\b"
        return re.compile(rf"getsource\w{{0,20}}\({own}|open\({own}\.__file__|\b{own}\.(__file__\)\.read|__code__)")


def _test_modules(base: Commit) -> list[str]:
    return [path for path in base.files if path.endswith(".py") and is_test_module(path)]


def _has_manifest(base: Commit) -> bool:
    return any(name in base.files for name in (*project.MANIFESTS, "pytest.ini"))


def _test_commands(base: Commit) -> list[str]:
    """What the project says that it runs, then what its files suggest."""
    python = project.python_program()
    said = Recipes(base).commands()[:2]
    scripts = [line for path, line in _RUNNER_SCRIPTS.items() if path in base.files]
    own = [re.sub(r"\bpython\b", python, line, count=1) for line in (*said, *scripts)]
    linters = _unused_lint_plugins(base)
    return [
        line + linters if "-m pytest" in line else line for line in (*own, _by_its_tests(base, _test_modules(base)))
    ]


def _unused_lint_plugins(base: Commit) -> str:
    """The options that switch them off. They come with the developers' tools, and old ones crash a new pytest."""
    settings = ("*.toml", "*.cfg", "*.ini", "*requirements*.txt", "setup.py")
    found = base.matches(rf"(pytest-|--)({_LINT_PLUGINS})\b", *settings)
    names = sorted(word.removeprefix("pytest-") for word in found if word.startswith("pytest-"))
    return "".join(f" -p no:{name}" for name in names if f"--{name}" not in found)


def _by_its_tests(base: Commit, tests: list[str]) -> str:
    """unittest only where nothing speaks of pytest, since pytest runs both kinds."""
    python = project.python_program()
    is_discovered = all(posixpath.basename(path).startswith("test") for path in tests)
    plain = tests and is_discovered and set(tests) <= set(base.containing("unittest", "*.py"))
    if not plain or base.named("conftest.py") or base.containing("pytest", "*.py", "*.toml", "*.cfg", "*.ini", "*.txt"):
        return f"{python} -m pytest"
    line = f"{python} -m unittest discover"
    if top := posixpath.commonpath([posixpath.dirname(path) for path in tests]):
        line += f" -s {top}"
        if f"{top}/__init__.py" in base.files:
            line += " -t ."
    return line
