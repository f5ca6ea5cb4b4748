"""Java and Kotlin under Maven, from Surefire's reports."""

import re
import shlex
from pathlib import Path

from msgspec.structs import replace

from mendloop.kernel import files
from mendloop.process.indexes import Indexes
from mendloop.proof import junit
from mendloop.proof.command import Command
from mendloop.proof.commit import Commit, folder_of, name_of
from mendloop.proof.languages.base import CLikeLanguage
from mendloop.proof.launch import Launch
from mendloop.proof.results import Result
from mendloop.proof.setup.model import InstallStep, SetupContext

_REPOSITORY = "MAVEN_REPOSITORY"
_CALL = re.compile(r"(?<![\w./-])mvn(?= )")
_SUREFIRE = re.compile(
    r"<artifactId>maven-surefire-plugin</artifactId>.{0,20000}?</plugin>|<(?:skipTests|maven\.test\.\w+)>[^<]*", re.S
)
_GO_ON = "-Dmaven.test.failure.ignore=true"


class Maven(CLikeLanguage):
    suffixes = (".java", ".kt")
    project_files = ("pom.xml",)
    test_definition = r"^\s*@(Parameterized)?Test\b"
    toolchain = "mvn"
    manifests = re.compile(r"(^|/)pom\.xml$")
    download_variables = (_REPOSITORY,)
    never_copied = re.compile(r"\.class$")
    missing_dependency = re.compile(r"in offline mode and the artifact")
    load_error = re.compile(r"COMPILATION ERROR|\bNoSuchMethodError\b")

    def detect_commands(self, base: Commit) -> list[str]:
        return ["mvn test"] if "pom.xml" in base.files else []

    def changes_runner(self, base: Commit, head: Commit, path: str, command: Command) -> bool:
        if name_of(path) == "pom.xml":
            return _SUREFIRE.findall(base.text(path)) != _SUREFIRE.findall(head.text(path))
        return path.startswith(".mvn/")

    def find_dependencies(self, context: SetupContext) -> list[InstallStep]:
        """Surefire fetches the provider for a test framework only once it runs a test, so set-up runs them."""
        pom = context.command.nearest("pom.xml") if context.command.mentions("mvn") else None
        if pom is None:
            return []
        return [InstallStep(["mvn", "--batch-mode", "--quiet", "test", _GO_ON], folder_of(pom))]

    def prepare_install(self, tree: Path, env: dict[str, str], indexes: Indexes) -> None:
        home = Path(env[_REPOSITORY])
        env["MAVEN_OPTS"] = _options(home)
        if indexes.maven_settings and (tree / "pom.xml").exists():
            (home / ".m2").mkdir(parents=True, exist_ok=True)
            files.write_whole(home / ".m2/settings.xml", indexes.maven_settings.encode())

    def prepare_run(self, launch: Launch) -> bool:
        if _REPOSITORY in launch.env:
            launch.env["MAVEN_OPTS"] = f"{_options(Path(launch.env[_REPOSITORY]))} -XX:TieredStopAtLevel=1"
        options = ["--batch-mode", "--offline", _GO_ON]
        if launch.focus is not None:
            classes = ",".join(Path(path).stem for path in sorted(launch.focus)) or "NoSuchTest"
            options += [f"-Dtest={classes}", "-DfailIfNoTests=false", "-Dsurefire.failIfNoSpecifiedTests=false"]
        launch.line, calls = _CALL.subn(lambda call: shlex.join([call[0], *options]), launch.line)
        return bool(calls)

    def read_results(self, launch: Launch, output: str) -> list[Result] | None:
        if not launch.command.mentions("mvn"):
            return None
        if "COMPILATION ERROR" in output:
            return [Result("mvn compile", "broken", "", output)]
        sources = _test_sources(launch.tree)
        tests = junit.read(launch.tree, launch.old_reports)
        return tests and [replace(test, file=_source_of(test.name, sources)) for test in tests]


def _options(home: Path) -> str:
    """Maven keeps its settings and its repository under the user's home folder."""
    return f"-Duser.home={home}"


def _test_sources(tree: Path) -> dict[str, str]:
    """By the full name of the class."""
    found = {}
    for folder, _, names in files.walk(tree):
        for path in ((folder / name).relative_to(tree).as_posix() for name in names):
            if source := re.search(r"src/test/\w+/(.{1,1000})\.(java|kt)$", path):
                found[source[1].replace("/", ".")] = path
    return found


def _source_of(test: str, sources: dict[str, str]) -> str:
    prefixes = (test[: end.start()] for end in re.finditer(r"[.$]", test))
    return next((sources[name] for name in prefixes if name in sources), "")
