"""What tox, nox, the Makefile and CI say of a Python project's tests: the command, the packages and the versions."""

import ast
import configparser
import re
import shlex
from contextlib import suppress
from functools import cached_property

from mendloop.proof import ci, steps
from mendloop.proof.commit import Commit
from mendloop.proof.languages.python.requirements import project_name
from mendloop.proof.languages.python.syntax import parse

_TOX_WORDS = {
    r"\{posargs:?([^{}]{0,200})\}": r"\1",
    r"\{envpython\}": "python",
    r"\{toxinidir\}": ".",
    r"\{envbindir\}/": "",
}
_REWRITES = {
    r"^[@-] ?": "",
    r"^(?:uv|poetry|pipenv|pdm|hatch) run (?:(?:--(?:group|extra|with|python) \S{1,99}|-\S{1,99}) ){0,9}": "",
    r"^python3? -m coverage ": "coverage ",
    r"^coverage run (?:(?:--(?:source|include|omit|rcfile) \S{1,200}|(?!-m )-\S{1,200}) ){0,9}": "python ",
    r"^py\.?test\b": "python -m pytest",
    r"^django-admin(?:\.py)?\b": "python -m django",
    r"^(?:\./)?([\w/]{1,99}\.py)\b": r"python \1",
    r"^python[\d.]{1,6} ": "python ",
    r" \./([\w/]{1,99}\.py)\b": r" \1",
    # These only shape the report, and need packages or places of their own.
    r" --(?:cov|cov-report|cov-config|junit-?xml|basetemp|testrunner)(?:[ =](?!-)\S{1,200})?(?= |$)": "",
    r" (?:--cov[\w=-]{1,40}|-v{1,3})(?= |$)": "",
}
_PLAIN_CALL = re.compile(r"python [^$`{}|<>]*")
_TOOLS = re.compile(
    r"(?:tox|nox|pip|uv|poetry|pdm|hatch|flit|wheel|build|twine|codecov|coveralls|flake8|pep8|pycodestyle|pyflakes|black"
    r"|isort|ruff|mypy|pyright|pylint|pre-commit|sphinx|virtualenv)(?:-.*)?"
)
_VERSION_LINE = re.compile(r"(?i)python[\w-]{0,9}:.*(?:\n\s*+-.*)*|env_?list ?=.*(?:\n[ \t]++.*)*|Python :: 3\.\d+")
_MINOR = re.compile(r"(?<![\d.])3\.(\d{1,2})(?!\d)|py[{,]?3(\d{1,2})|(?<=[{,])3(\d{1,2})(?=[,}])")


class Recipes:
    def __init__(self, base: Commit) -> None:
        self._base = base

    def commands(self) -> list[str]:
        """Each as a plain call of `python`, without coverage and reporting."""
        makefile = re.search(r"^tests?\s*:.*((?:\n\t.*)+)", self._base.text("Makefile"), re.M)
        given = [
            *self._tox_commands(),
            *(shlex.join(words) for words in self._nox_calls("run")),
            *ci.test_commands(self._base),
            *(steps.of_script(makefile[1]) if makefile else ()),
        ]
        plain = (line for line in map(_plain, given) if _PLAIN_CALL.fullmatch(line) and steps.runs_tests(line))
        return [self._tox_variables() + line for line in plain if "setup.py" not in line]

    def requirements(self) -> list[str]:
        """What they install for the tests, as pip takes it. Of a package in a matrix, any version will do."""
        in_tox = [_any_version(line) for line in self._tox("deps")]
        in_tox += map(str, self._tox_table("deps"))
        installs = [*self._nox_calls("install"), *map(_installed_by, self._ci_steps())]
        wanted = [*in_tox, *(word for words in installs for word in _joined_files(words))]
        return list(dict.fromkeys(need for need in wanted if self._is_for_tests(need)))

    def extras(self) -> list[str]:
        listed = [name for line in self._tox("extras") for name in line.split(",")]
        in_ci = re.findall(r"""pip install .{0,200}?\.\[([\w, -]{1,200})\]""", "\n".join(self._ci_steps()))
        names = [*listed, *map(str, self._tox_table("extras")), *",".join(in_ci).split(",")]
        return [name.strip() for name in names if re.fullmatch(r"[\w-]+", name.strip())]

    def versions(self) -> set[int]:
        """The minor versions of Python 3 that the project is tested on."""
        for paths in (ci.files(self._base), ("tox.ini",), ("pyproject.toml", "setup.py", "setup.cfg")):
            lines = "\n".join(line for path in paths for line in _VERSION_LINE.findall(self._base.text(path)))
            if found := {int("".join(groups)) for groups in _MINOR.findall(lines)}:
                return found
        return set()

    def _is_for_tests(self, need: str) -> bool:
        if need.startswith("-r"):
            path = need[2:].strip()
            return path in self._base.files and not re.search(r"lint|doc|typ|release|build|style", path)
        name = project_name(need)
        return bool(name) and not _TOOLS.fullmatch(name) and not re.search(r"[$@/{]", need)

    def _ci_steps(self) -> list[str]:
        return [step for job in ci.test_jobs(self._base) for step in job]

    def _tox_commands(self) -> list[str]:
        lists = (words for words in self._tox_table("commands") if isinstance(words, list))
        return [*self._tox("commands"), *(shlex.join(w for w in words if isinstance(w, str)) for words in lists)]

    def _tox_variables(self) -> str:
        """Django's tests do not start without theirs."""
        pairs = (re.fullmatch(r"(DJANGO_\w+) ?= ?([\w.]+)", line) for line in self._tox("setenv"))
        return "".join(f"{pair[1]}={pair[2]} " for pair in pairs if pair)

    def _tox(self, key: str) -> list[str]:
        text = self._tox_settings.get("testenv", key, fallback="").replace("\\\n", " ")
        for word, meaning in _TOX_WORDS.items():
            text = re.sub(word, meaning, text)
        return [line.strip() for line in text.splitlines() if line.strip()]

    def _tox_table(self, key: str) -> list[object]:
        found = self._base.value("pyproject.toml", "tool", "tox", "env_run_base", key)
        return found if isinstance(found, list) else []

    @cached_property
    def _tox_settings(self) -> configparser.RawConfigParser:
        parser = configparser.RawConfigParser(strict=False, inline_comment_prefixes=("#",))
        with suppress(configparser.Error):
            parser.read_string(self._base.text("tox.ini"))
        return parser

    def _nox_calls(self, method: str) -> list[list[str]]:
        """The literal arguments of `session.METHOD(...)` in the sessions that are named for tests."""
        module = parse(self._base.text("noxfile.py"))
        functions = [node for node in module.body if isinstance(node, ast.FunctionDef)] if module else []
        nodes = (
            node for function in functions if function.name.startswith(("test", "unit")) for node in ast.walk(function)
        )
        calls = (node for node in nodes if isinstance(node, ast.Call) and getattr(node.func, "attr", "") == method)
        return [[str(word.value) for word in call.args if isinstance(word, ast.Constant)] for call in calls]


def _plain(line: str) -> str:
    line = " ".join(line[:2000].split())
    for pattern, replacement in _REWRITES.items():
        line = re.sub(pattern, replacement, line)
    return line


def _any_version(line: str) -> str:
    """`dj42: Django~=4.2` holds only in some of tox's environments."""
    conditional = re.fullmatch(r"[\w!,{}.-]{1,200} ?: (.+)", line)
    return project_name(conditional[1]) if conditional else line


def _installed_by(step: str) -> list[str]:
    call = re.search(r"\bpip3? install (.+)", step)
    with suppress(ValueError):
        return shlex.split(call[1]) if call and "$" not in step else []
    return []


def _joined_files(words: list[str]) -> list[str]:
    """Make one word of `-r FILE`."""
    return re.sub(r"(?:-r|--requirement)\0", "-r", "\0".join(words)).split("\0")
