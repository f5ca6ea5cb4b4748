"""The test steps among a package's scripts, without the linters, audits and coverage around them."""

import re
from fnmatch import fnmatchcase

from mendloop.proof import ci, steps
from mendloop.proof.commit import Commit
from mendloop.proof.languages.node import packages

_QUIET = r"(?: (?:--silent|-s))?"
_SCRIPT_CALL = re.compile(
    rf"(?:npm|pnpm|yarn|node){_QUIET}(?: (?:run|run-script|--run))?{_QUIET} ([\w:.-]+){_QUIET}(?: --)?( .*)?"
)
_SEVERAL_SCRIPTS = re.compile(r"(?:npm-run-all2?|run-[sp]) (.+)")
_CHECK_SCRIPT = re.compile(
    r"lint|format|prettier|style|audit|type-?check|(^|[:-])(typ(es|ings)|flow|size|docs?|readme)$"
)
_COVERAGE = re.compile(
    r"(?<![\w-])(?:nyc|c8|istanbul cover) (?:(?:(?:-r|--reporter|-x|--exclude) \S{1,99}|-\S{1,99}) ){0,20}(?=\w)"
    r"| --coverage(?:[.=]\S{1,99})?(?= |$)"
)
_INSTALLED_RUNNER = re.compile(r"(?:jest|vitest|_?mocha|ava|tape?)(?: |$)")
_MOST_DEPTH = 6


def likely(base: Commit) -> list[str]:
    scripts = packages.scripts(base, "package.json")
    manager = packages.manager(base, ".")
    if "no test specified" in scripts.get("test", "no test specified"):
        named = [name for name in scripts if re.fullmatch(r"(tests?|unit)[:-]?(unit|node|ci|only)?", name)]
        in_ci = [step for step in ci.test_commands(base) if re.match(r"(npm|pnpm|yarn|npx) ", step)]
        starts = [*(f"npm run {name}" for name in named if name != "test"), *in_ci] if scripts else []
        own = [line for start in starts if (line := _test_steps(start, scripts))]
        return [*own[:2], *_for_workspaces(base, manager)]
    return list(filter(None, [_test_steps("npm test", scripts), f"{manager} test"]))


def _for_workspaces(base: Commit, manager: str) -> list[str]:
    if manager == "pnpm" and "pnpm-workspace.yaml" in base.files:
        return ["pnpm --recursive test"]
    return ["npm test --workspaces --if-present"] if base.value("package.json", "workspaces") else []


def _test_steps(line: str, scripts: dict[str, str]) -> str:
    return " && ".join(f"npx {step}" if _INSTALLED_RUNNER.match(step) else step for step in _expand(line, scripts, 0))


def _expand(line: str, scripts: dict[str, str], depth: int) -> list[str]:
    """The steps of a line, with those of each script that it calls in that call's place."""
    found = []
    for step in steps.split(line[:5000]):
        if steps.only_checks(step):
            continue
        step = re.sub(r"(?<![\w/.])(?:\./)?node_modules/\.bin/", "", _COVERAGE.sub("", step))
        names, arguments = _scripts_called(step, scripts)
        if not names or depth == _MOST_DEPTH:
            found.append(re.sub(rf"^(?:npx|(?:pnpm|yarn)(?: exec)?) (?={_INSTALLED_RUNNER.pattern})", "", step))
            continue
        for name in (name for name in names if not _CHECK_SCRIPT.search(name)):
            for script in (scripts.get(f"pre{name}", ""), scripts[name] + arguments, scripts.get(f"post{name}", "")):
                found += _expand(script, scripts, depth + 1)
    return found


def _scripts_called(step: str, scripts: dict[str, str]) -> tuple[list[str], str]:
    """Their names, and the arguments that they get."""
    if several := _SEVERAL_SCRIPTS.fullmatch(step):
        patterns = [word.strip("\"'") for word in several[1].split()]
        return [name for pattern in patterns for name in scripts if fnmatchcase(name, pattern)], ""
    call = _SCRIPT_CALL.fullmatch(step)
    if call and call[1] in scripts and not re.search(r" (--workspace|-ws?\b|--filter|--prefix|-r\b)", step):
        return [call[1]], call[2] or ""
    return [], ""
