"""Rust: `cargo test`, from the output of its own test harness."""

import re
from collections.abc import Sequence
from pathlib import Path

from mendloop.kernel import files
from mendloop.process.indexes import Indexes
from mendloop.proof import ci
from mendloop.proof.command import Command
from mendloop.proof.commit import Commit, folder_of, name_of
from mendloop.proof.languages.base import CLikeLanguage
from mendloop.proof.languages.rust import syntax
from mendloop.proof.languages.source import without_comments as without_comments
from mendloop.proof.launch import Launch
from mendloop.proof.results import Outcome, Result
from mendloop.proof.setup.model import Dependencies, InstallStep, SetupContext

_RUNNER_FILES = re.compile(r"(^|/)(\.cargo/config(\.toml)?|\.config/nextest\.toml)$")
_RUNNER_KEYS = ("lib/test", "lib/doctest", "lib/harness", "package/autotests", "profile/test")
_CALL = re.compile(r"(\bcargo(?: \+\S+)? test)\b([^;&|)<>]*)")
# Attributes that no function follows match too, without a name, so that they are read only once.
_FUNCTION = re.compile(r"#\[[\w:]{0,80}test\b(?:[^{;]*?\bfn\s++(\w+)|[^{;]*+)")
_TARGET = re.compile(
    r"^ +(?:Running (?:unittests )?(\S+) \(.*?(?<![\w-])([\w-]+)-\w++(?:\.exe)?\)|Doc-tests (\S+))$", re.M
)
_TEST = re.compile(r"^test (.+?)(?: - should panic)? \.\.\. (ok|FAILED|ignored)?", re.M)
_PRINTED = re.compile(r"^---- ([^\n]+?) stdout ----$(.*?)(?=^---- |^failures:|\Z)", re.M | re.S)
_OUTCOMES: dict[str, Outcome] = {"ok": "passed", "ignored": "skipped"}


class Rust(CLikeLanguage):
    suffixes = (".rs",)
    tests_in_source = True
    toolchain = "cargo"
    project_files = ("Cargo.toml",)
    manifests = re.compile(r"(^|/)Cargo\.(toml|lock)$")
    download_variables = ("CARGO_HOME",)
    missing_module = re.compile(r"no matching package named `([^`]+)`")
    missing_dependency = re.compile(r"--offline was specified")
    old_toolchain = re.compile(r"requires rustc \d|feature `edition\d+` is required")
    load_error = re.compile(r"^error\[E\d+\]", re.M)

    def detect_commands(self, base: Commit) -> list[str]:
        if "Cargo.toml" not in base.files:
            return []
        needs_features = any(re.fullmatch(r"cargo test.* --all-features.*", step) for step in ci.test_commands(base))
        return [*(["cargo test --workspace --all-features"] if needs_features else []), "cargo test --workspace"]

    def changes_runner(self, base: Commit, head: Commit, path: str, command: Command) -> bool:
        if name_of(path) == "Cargo.toml":
            return base.values(path, _RUNNER_KEYS) != head.values(path, _RUNNER_KEYS)
        return bool(_RUNNER_FILES.search(path))

    def find_dependencies(self, context: SetupContext) -> list[InstallStep]:
        crate = context.command.nearest("Cargo.toml")
        if crate is None:
            return []
        context.dependencies.keeps_builds = True
        manifests = map(context.base.text, context.base.named("Cargo.toml"))
        if context.command.mentions("cargo|CARGO") and any("dependencies" in text for text in manifests):
            return [InstallStep(["cargo", "fetch"], folder_of(crate))]
        return []

    def declared_packages(self, commit: Commit, command: Command) -> set[str]:
        kinds = ("dependencies", "dev-dependencies", "workspace/dependencies")
        manifests = commit.named("Cargo.toml") if command.mentions("cargo") else []
        tables = [table for path in manifests for table in commit.values(path, kinds) if isinstance(table, dict)]
        wanted = (f"{name}@{_registry_version(entry)}" for table in tables for name, entry in table.items())
        return {package for package in wanted if re.fullmatch(r"\w[\w-]*@[\w^~<>=*., -]+", package)}

    def add_packages(self, context: SetupContext, names: Sequence[str]) -> list[InstallStep]:
        """Through a crate of our own, since the project's may be a workspace."""
        added = "../added-rust"
        return [
            *self.find_dependencies(context),
            InstallStep(["cargo", "init", "--lib", "--vcs", "none", "--name", "added", added]),
            *(InstallStep(["cargo", "add", name], added) for name in names),
            InstallStep(["cargo", "fetch"], added),
        ]

    def prepare_install(self, tree: Path, env: dict[str, str], indexes: Indexes) -> None:
        if indexes.cargo_config:
            home = Path(env["CARGO_HOME"])
            home.mkdir(exist_ok=True)
            files.write_whole(home / "config.toml", indexes.cargo_config.encode())

    def environment(self, tree: Path, builds: Path, dependencies: Dependencies) -> dict[str, str]:
        return {"CARGO_NET_OFFLINE": "true", "CARGO_TARGET_DIR": str(builds / "cargo")}

    def prepare_run(self, launch: Launch) -> bool:
        """Only a direct call can be made to name every test, go on after a failure, and take filters."""
        call = _CALL.search(launch.line)
        if not call:
            return False
        words = [word for word in call[2].split() if word not in ("-q", "--quiet", "--no-fail-fast", "--nocapture")]
        if launch.focus is not None:
            names = [name for text in launch.focused_texts(".rs") for name in _FUNCTION.findall(text) if name]
            if "--" not in words:
                words.append("--")
            words += names or ["no-such-test"]
        launch.line = " ".join([launch.line[: call.end(1)], "--no-fail-fast", *words, launch.line[call.end() :]])
        return True

    def read_results(self, launch: Launch, output: str) -> list[Result] | None:
        if not launch.command.mentions(r"cargo|CARGO"):
            return None
        if "error: could not compile" in output:
            return [Result("cargo build", "broken", "", output)]
        _, *parts = _TARGET.split(output)
        results = []
        for index in range(0, len(parts), 4):
            source, crate, documented, text = parts[index : index + 4]
            target = f"{documented} doc" if documented else f"{crate} {source}"
            printed = dict(_PRINTED.findall(text))
            for name, word in _TEST.findall(text):
                steady = re.sub(r" \(line \d+\)", "", name)  # a doctest is named by its line, which any edit moves
                results.append(Result(f"{target} {steady}", _OUTCOMES.get(word, "failed"), "", printed.get(name, "")))
        return results if parts else None

    def with_tests_of(self, code: str, tests: str) -> str:
        return syntax.with_tests_of(code, tests)

    def same_code(self, before: str, after: str, base: Commit) -> bool:
        return super().same_code(syntax.with_tests_of(before, ""), syntax.with_tests_of(after, ""), base)


def _registry_version(entry: object) -> str:
    """Empty for a dependency on a path, on git or under another name."""
    if isinstance(entry, dict):
        return "" if entry.keys() & {"path", "git", "package", "registry"} else str(entry.get("version", ""))
    return str(entry)
