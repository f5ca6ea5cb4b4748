"""C and C++: CMake's projects through CTest. Others are read from JUnit XML, TAP or the exit status."""

import os
import re
from collections.abc import Collection
from pathlib import Path

from mendloop.kernel.paths import is_test
from mendloop.proof.commit import Commit, added_lines, name_of
from mendloop.proof.languages.base import CLikeLanguage
from mendloop.proof.launch import Launch
from mendloop.proof.results import Outcome, Result
from mendloop.proof.setup.model import Dependencies, InstallStep, SetupContext

_LISTS = "CMakeLists.txt"
_HAS_TESTS = re.compile(r"\b(enable_testing|add_test|\w+_discover_tests)\s*\(|include\s*\(\s*CTest", re.I)
_OPTION_THAT_IS_OFF = re.compile(r"""\boption\s*\(\s*(\w+)\s+"[^"]{0,500}"\s*+(?:OFF|FALSE)?\s*+\)""", re.I)
_NOT_FOR_A_PLAIN_RUN = re.compile(
    r"VALGRIND|SANIT|[AMT]SAN|FUZZ|COVERAGE|BENCH|WITHOUT|DISABLE|SKIP|(^|_)NO_|INSTALL", re.I
)
_EXECUTABLE = re.compile(r"\badd_executable\s*\(\s*(\S{0,200}test[^\s)]{0,200})([^)]{0,5000})\)", re.I)
_RESULT = re.compile(
    r"^ *+\d+/\d+ +Test +#\d+: (\S.{0,1000}?) \.++ *+(?:\*\*\*)?(Not Run(?: \(Disabled\))?|\w+).*$", re.M
)
_OUTCOMES: dict[str, Outcome] = {
    "Passed": "passed",
    "Skipped": "skipped",
    "Not Run (Disabled)": "skipped",
    "Not Run": "broken",
}


class CFamily(CLikeLanguage):
    suffixes = (".c", ".h", ".cc", ".cpp", ".cxx", ".hpp")
    project_files = (_LISTS,)
    never_copied = re.compile(r"\.(so|dylib|dll|o|a)$")
    missing_dependency = re.compile(r"cannot open shared object file|Could NOT find \w+|package configuration file")
    load_error = re.compile(r"undefined reference to|^\S+:\d+:\d+: (fatal )?error|^CMake Error", re.M)

    def detect_commands(self, base: Commit) -> list[str]:
        if _LISTS not in base.files or not any(_HAS_TESTS.search(base.text(path)) for path in base.named(_LISTS)):
            return []
        folder = "_build" if "build" in base.folders else "build"
        options = "".join(f" -D{name}=ON" for name in _options_for_tests(base))
        return [f"cmake -S . -B {folder}{options} && cmake --build {folder} && ctest --test-dir {folder}"]

    def find_dependencies(self, context: SetupContext) -> list[InstallStep]:
        folder = re.match(r"cmake -S \. -B (\w+)", context.command.line)
        if folder:
            context.dependencies.keeps_builds = True
            context.dependencies.build_folders.append(folder[1])
            context.dependencies.versions.append(context.base.files.get(_LISTS, ""))  # CMake caches its options.
        return []

    def environment(self, tree: Path, builds: Path, dependencies: Dependencies) -> dict[str, str]:
        return {
            "CTEST_OUTPUT_ON_FAILURE": "1",
            "CMAKE_BUILD_PARALLEL_LEVEL": str(os.cpu_count() or 1),
            "CMAKE_POLICY_VERSION_MINIMUM": "3.5",  # CMake 4 refuses older projects without it.
        }

    def read_results(self, launch: Launch, output: str) -> list[Result] | None:
        _, *parts = _RESULT.split(output)
        tests = zip(parts[::3], parts[1::3], parts[2::3], strict=True)
        return [
            Result(name, _OUTCOMES.get(word, "failed"), "", f"***{word}{text}") for name, word, text in tests
        ] or None

    def test_files(self, base: Commit, head: Commit, changed: Collection[str]) -> set[str]:
        """The sources of programs that are named for tests, and a list of CMake's whose new lines name a test."""
        sources = " ".join(text for path in head.named(_LISTS) for _, text in _EXECUTABLE.findall(head.text(path)))
        names = {name_of(word) for word in sources.split() if "test" in name_of(word).lower()}
        tests = {path for path in changed if name_of(path) in names}
        stems = {Path(path).stem for path in changed if path in tests or (is_test(path) and path not in base.files)}
        lists = (path for path in changed if name_of(path) == _LISTS and stems)
        return tests | {
            path for path in lists if stems & set(re.findall(r"[\w-]+", " ".join(added_lines(base, head, [path]))))
        }


def _options_for_tests(base: Commit) -> list[str]:
    """Those that are off, and are named for tests or decide in a folder of tests what is built."""
    lists = base.named(_LISTS)
    conditions = " ".join(
        re.findall(r"(?i)\bif\s*\(([^)]{0,500})", "".join(base.text(path) for path in lists if is_test(path)))
    )
    guarding = set(re.findall(r"(?<!NOT )\b\w+", conditions))
    off = _OPTION_THAT_IS_OFF.findall(base.text(_LISTS))
    return [
        name for name in off if ("TEST" in name.upper() or name in guarding) and not _NOT_FOR_A_PLAIN_RUN.search(name)
    ]
