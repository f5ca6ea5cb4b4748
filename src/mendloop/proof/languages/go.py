"""Go: `go test`, from its verbose output. GOFLAGS reaches it through any script."""

import re
import shlex
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from mendloop.kernel import files
from mendloop.proof import ci
from mendloop.proof.command import Command
from mendloop.proof.commit import Commit, added_lines, folder_of
from mendloop.proof.languages.base import CLikeLanguage
from mendloop.proof.languages.source import assigns_to_import
from mendloop.proof.launch import Launch, contents
from mendloop.proof.results import Outcome, Result
from mendloop.proof.setup.model import Dependencies, InstallStep, SetupContext

_FUNCTION = re.compile(r"^func ((?:Test|Example|Fuzz)\w*)\(", re.M)
_REQUIRED = re.compile(r"^[ \t]*+(?:require ++)?(\w[\w.~/-]{0,300}) (v[\w.+-]{1,100})[ \r]*+(?://.*)?$", re.M)
_SUITE_METHOD = re.compile(r"^func \([^)\n]*\) Test", re.M)
_EVENT = re.compile(r"=== (?:RUN|CONT|NAME) +(?P<began>\S+)|--- (?P<outcome>PASS|FAIL|SKIP): (?P<ended>\S+)")
_PACKAGE = re.compile(r"(?P<status>ok|FAIL|\?) *\t(?P<name>\S+)(?P<unbuilt> \[(build|setup) failed\])?")
_OUTCOMES: dict[str, Outcome] = {"PASS": "passed", "FAIL": "failed", "SKIP": "skipped"}


class Go(CLikeLanguage):
    suffixes = (".go",)
    toolchain = "go"
    project_files = ("go.mod",)
    test_definition = r"^func Test[^M]"
    manifests = re.compile(r"(^|/)go\.(mod|sum|work)$")
    download_variables = ("GOMODCACHE",)
    missing_module = re.compile(r"no required module provides package ([^\s;]+)")
    missing_dependency = re.compile(r"lookup disabled by GOPROXY")
    old_toolchain = re.compile(r"requires go >= \d|toolchain not available")
    load_error = re.compile(r"\[build failed\]")

    def detect_commands(self, base: Commit) -> list[str]:
        if "go.mod" not in base.files:
            return []
        tags = re.search(r"go test .{0,200}?-tags[ =]([\w,]+)", "\n".join(ci.test_commands(base)))
        return [*([f"go test -tags {tags[1]} ./..."] if tags else []), "go test ./..."]

    def find_dependencies(self, context: SetupContext) -> list[InstallStep]:
        command = context.command
        if command.nearest("go.mod", "go.work"):
            context.dependencies.keeps_builds = True
        module = command.nearest("go.mod") if command.mentions("go|GO") else None
        if module and "require" in context.base.text(module) and not command.nearest("vendor/modules.txt"):
            return [InstallStep(["go", "mod", "download"], folder_of(module))]
        return []

    def declared_packages(self, commit: Commit, command: Command) -> set[str]:
        module = command.nearest("go.mod") if command.mentions("go|GO") else None
        return {f"{path}@{version}" for path, version in _REQUIRED.findall(commit.text(module or ""))}

    def add_packages(self, context: SetupContext, names: Sequence[str]) -> list[InstallStep]:
        folder = folder_of(context.command.nearest("go.mod") or ".")
        return [*self.find_dependencies(context), InstallStep(["go", "mod", "download", *names], folder)]

    def environment(self, tree: Path, builds: Path, dependencies: Dependencies) -> dict[str, str]:
        return {"GOPROXY": "off", "GOCACHE": str(builds / "go")}

    def prepare_run(self, launch: Launch) -> bool:
        flags = [launch.env.get("GOFLAGS", ""), "-v", "-count=1"]
        texts = list(launch.focused_texts("_test.go"))
        # A suite's methods run under a function in some other file, so they cannot be picked by name.
        if launch.focus is not None and not any(map(_SUITE_METHOD.search, texts)):
            names = [name for text in texts for name in _FUNCTION.findall(text)]
            unwanted = {name.rpartition(".")[2] for name in launch.left_out if "/" not in name.rpartition(".")[2]}
            picked = [name for name in names if name not in unwanted or names.count(name) > 1]
            flags.append(f"-run=^({'|'.join(picked)})$")
            launch.line = _only_focused_packages(launch)
        launch.env["GOFLAGS"] = " ".join(flags).strip()
        if launch.command.mentions("go test"):
            launch.line = re.sub(r" -(json|failfast)\b", "", launch.line)
        return True

    def read_results(self, launch: Launch, output: str) -> list[Result] | None:
        if not launch.command.nearest("go.mod", "go.work") and not launch.command.mentions("go test"):
            return None
        packages: list[list[Result]] = []
        lines: list[str] = []
        for line in output.splitlines():
            if package := _PACKAGE.match(line):
                packages.append(_package_results(package, lines, output))
                lines = []
            else:
                lines.append(line)
        by_name = _files_by_test(launch.tree) if packages else {}
        return [_with_file(test, by_name) for tests in packages for test in tests] if packages else None

    def affects_other_tests(self, base: Commit, head: Commit, modules: Sequence[str], support: Sequence[str]) -> bool:
        return any(_alters_shared_state(base, head, path) for path in modules if path.endswith(".go"))


def _only_focused_packages(launch: Launch) -> str:
    """Each further package would be linked and vetted, only to run no test."""
    folders = {folder_of(path) for path in launch.focus or ()}
    in_one_module = not any(
        launch.has_file(f"{above}/go.mod") for path in launch.focus or () for above in Path(path).parents[:-1]
    )
    if not (folders and in_one_module and re.fullmatch(r"go test [^&;|]*\./\.\.\.", launch.line)):
        return launch.line
    return launch.line.removesuffix("./...") + shlex.join(f"./{folder}" for folder in sorted(folders))


def _files_by_test(tree: Path) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for folder, folders, names in files.walk(tree):
        folders[:] = [name for name in folders if name not in (".git", "vendor", "testdata")]
        for path in (folder / name for name in names if name.endswith("_test.go")):
            for name in _FUNCTION.findall(contents(path).decode(errors="replace")):
                found.setdefault(name, []).append(path.relative_to(tree).as_posix())
    return found


def _with_file(test: Result, by_name: dict[str, list[str]]) -> Result:
    """Add the file: of those that define the test's function, the one in its package's folder."""
    parts = re.match(r"(.*?)\.((?:Test|Example|Fuzz)\w*)(?:/|$)", test.name)
    if not parts:
        return test
    paths = by_name.get(parts[2], [])

    def fit(path: str) -> int:
        folders = Path(path).parts[:-1]
        return len(folders) + 1 if parts[1].endswith("".join(f"/{name}" for name in folders)) else 0

    return replace(test, file=max(paths, key=fit, default=""))


def _alters_shared_state(base: Commit, head: Commit, path: str) -> bool:
    lines = added_lines(base, head, [path])
    runs_first = any(line.startswith(("func init(", "func TestMain(")) for line in lines)
    return runs_first or assigns_to_import(head.text(path), lines)


def _package_results(summary: re.Match[str], lines: list[str], output: str) -> list[Result]:
    if summary["unbuilt"]:
        return [Result(summary["name"], "broken", "", output)]
    tests = _tests(summary["name"], lines)
    if summary["status"] == "FAIL" and not any(test.bad for test in tests):
        tests.append(Result(summary["name"], "broken", "", "\n".join(lines)))
    return tests


def _tests(package: str, lines: list[str]) -> list[Result]:
    outcomes: dict[str, Outcome] = {}
    printed: dict[str, list[str]] = {}
    current = ""
    for line in lines:
        if event := _EVENT.search(line):
            current = event["began"] or event["ended"]
            outcomes[current] = _OUTCOMES.get(event["outcome"], "failed")  # failed, unless it is seen to end
        printed.setdefault(current, []).append(line)
    return [Result(f"{package}.{name}", outcome, "", "\n".join(printed[name])) for name, outcome in outcomes.items()]
