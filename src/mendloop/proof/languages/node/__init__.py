"""JavaScript and TypeScript: Jest, Vitest, Mocha, AVA, tape, tap and node:test, read through a probe."""

import json
import os
import re
from collections.abc import Sequence
from pathlib import Path

from mendloop.kernel.paths import is_test
from mendloop.process.indexes import Indexes
from mendloop.proof import tap
from mendloop.proof.command import Command
from mendloop.proof.commit import Commit, name_of
from mendloop.proof.languages.base import CLikeLanguage
from mendloop.proof.languages.node import commands, jest, packages
from mendloop.proof.languages.source import without_comments as without_comments
from mendloop.proof.launch import Launch
from mendloop.proof.results import Result
from mendloop.proof.setup import untracked
from mendloop.proof.setup.model import Dependencies, InstallStep, SetupContext

_PROBES = Path(__file__).resolve().parent / "probes"
_RUNNER_FILES = re.compile(
    r"(^|/)((jest\.config|vitest\.(config|workspace))\.[\w.]+|\.mocharc\.\w+|\.npmrc|\.yarnrc(\.yml)?"
    r"|ava\.config\.\w+|\.taprc|mocha\.opts|node\.config\.json|node_modules(/.*)?)$"
)
_REPORTER_OPTION = re.compile(r" --test-reporter(?:-destination)?[ =][\w./@:-]{1,200}")
_NO_SUCH_FUNCTION = re.compile(
    r"is not a (?:function|constructor)\s++at (?:.{0,300}\()?(?:file://)?([^\s:]{1,1000}+):\d+"
)


class Node(CLikeLanguage):
    suffixes = (".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".cts", ".tsx")
    project_files = ("package.json",)
    test_definition = r"^\s*(\w+\.)?(it|test|describe)(\.\w+)*\("
    interpreters = ("node", "tsx")
    toolchain = "node"
    manifests = re.compile(r"(^|/)(package(-lock)?\.json|npm-shrinkwrap\.json|yarn\.lock|pnpm-(lock|workspace)\.yaml)$")
    download_variables = ("COREPACK_HOME", "PNPM_HOME", packages.TOOLS)
    cache_variables = ("npm_config_cache", "YARN_CACHE_FOLDER")
    never_copied = re.compile(r"(^|/)node_modules$|\.(node|tsbuildinfo)$")
    missing_module = re.compile(r"Cannot find (?:module|package) '([\w@][^']*)'")
    old_toolchain = re.compile(r"ERR_UNKNOWN_FILE_EXTENSION\W+Unknown file extension \"\.[cm]?ts|\bnode: bad option")
    load_error = re.compile(
        r"at (wrapSafe|internalCompileFunction|compileSourceTextModule) |Cannot find (module|package) '"
        r"|does not provide an export named|ERR_MODULE_NOT_FOUND|error TS\d+"
    )

    def detect_commands(self, base: Commit) -> list[str]:
        return commands.likely(base)

    def guess_commands(self, base: Commit) -> list[str]:
        return ["node --test"] if base.containing("node:test", "*js", "*.ts") else []

    def manifest_scripts(self, base: Commit, text: str) -> dict[tuple[str, str], str]:
        if not re.search(r"\b(npm|pnpm|yarn|bun|turbo|lerna|run-[sp]|node --run)\b", text):
            return {}
        words = {"test" if word == "t" else word for word in re.findall(r"[\w:.-]+", text)}
        return {
            (manifest, name): script
            for manifest in base.named("package.json")
            for name, script in packages.scripts(base, manifest).items()
            if _main_script(name) in words
        }

    def changes_runner(self, base: Commit, head: Commit, path: str, command: Command) -> bool:
        if _RUNNER_FILES.search(path):
            return True
        if name_of(path) == "package.json":
            return _runner_settings(base, path, command) != _runner_settings(head, path, command)
        return name_of(path).startswith("vite.config.") and command.mentions("vitest")

    def find_dependencies(self, context: SetupContext) -> list[InstallStep]:
        dependencies = context.dependencies
        dependencies.readable.append(_PROBES)
        if not packages.is_used(context.command):
            return []
        dependencies.programs += [f"{folder}/node_modules/.bin" for folder in (context.command.folder, ".")]
        if dependencies.build is None:
            dependencies.build = packages.build_command(context.base, context.command)
        if context.checkout:
            dependencies.package_folders = packages.installed_in(context.checkout, context.base)
        return [] if dependencies.package_folders else packages.install_steps(context.base, context.command)

    def prepare_install(self, tree: Path, env: dict[str, str], indexes: Indexes) -> None:
        env["PATH"] = os.pathsep.join([os.path.join(env[packages.TOOLS], "node_modules", ".bin"), env["PATH"]])
        env["YARN_NODE_LINKER"] = "node-modules"
        env["HUSKY"] = "0"
        if registry := env.get("NPM_CONFIG_REGISTRY"):  # Yarn does not read npm's settings.
            env.setdefault("YARN_NPM_REGISTRY_SERVER", registry)

    def declared_packages(self, commit: Commit, command: Command) -> set[str]:
        return packages.declared(commit, command) if packages.is_used(command) else set()

    def add_packages(self, context: SetupContext, names: Sequence[str]) -> list[InstallStep]:
        return [packages.add_packages(names)]

    def use_added(self, tree: Path, names: Sequence[str], dependencies: Dependencies) -> None:
        folder = tree.parent / packages.ADDED
        dependencies.readable.append(folder)
        paths = (f"node_modules/{package.rpartition('@')[0]}" for package in names)
        dependencies.added_packages |= {path: folder / path for path in paths}

    def use_installed(self, context: SetupContext, tree: Path) -> None:
        if installed := packages.installed_in(tree, context.base):
            context.dependencies.package_folders = installed
        if tools := context.dependencies.env.get(packages.TOOLS):
            context.dependencies.path.insert(0, os.path.join(tools, "node_modules", ".bin"))

    def link_into(self, tree: Path, dependencies: Dependencies) -> list[str]:
        free = [path for path in {"node_modules", *dependencies.package_folders} if untracked.is_free(tree, path)]
        added = dependencies.added_packages if "node_modules" in free else {}
        for path, source in added.items():
            (tree / path).parent.mkdir(parents=True, exist_ok=True)
            (tree / path).symlink_to(source, target_is_directory=True)
        for path in dependencies.package_folders.keys() & free:
            packages.link(dependencies.package_folders[path], path, tree)
        return [*dependencies.package_folders, *added]

    def environment(self, tree: Path, builds: Path, dependencies: Dependencies) -> dict[str, str]:
        return {
            "npm_config_update_notifier": "false",
            "pnpm_config_verify_deps_before_run": "false",
            "YARN_NODE_LINKER": "node-modules",
        }

    def prepare_run(self, launch: Launch) -> bool:
        options = [f"--require={json.dumps(str(_PROBES / 'preload.cjs'), ensure_ascii=False)}"]
        if launch.command.mentions("node|tsx"):
            launch.line = _REPORTER_OPTION.sub("", launch.line)  # One set of options must suit each of its steps.
            options += _reporter_options(launch.command.text.removeprefix(launch.command.line))
        launch.env["NODE_OPTIONS"] = " ".join([*options, launch.env.get("NODE_OPTIONS", "")]).strip()
        # npx takes longer to start than many a test does to run, and would look for what it lacks online.
        launch.line = re.sub(r"(?<![\w-])npx (?=jest|vitest|_?mocha|ava|tap)", "", launch.line)
        if launch.command.mentions("pnpm"):
            launch.line = re.sub(r"\bpnpm (-r|--recursive) ", r"\g<0>--no-bail ", launch.line)
            launch.env["npm_config_manage_package_manager_versions"] = "false"
        launch.keep_variable("NODE_OPTIONS", " ", ["node"])
        return True

    def read_results(self, launch: Launch, output: str) -> list[Result] | None:
        printed = tap.read(output, launch.has_file) if launch.has_report("tap") else None
        reports = [found for found in (launch.probe_results("node"), jest.read(launch), printed) if found is not None]
        return [result for report in reports for result in report] if reports else None

    def test_lacks_name(self, failure: str) -> bool:
        return any(map(is_test, _NO_SUCH_FUNCTION.findall(failure)))

    def affects_other_tests(self, base: Commit, head: Commit, modules: Sequence[str], support: Sequence[str]) -> bool:
        return any("__mocks__" in path for path in support)


def _main_script(name: str) -> str:
    """npm runs `pretest` and `posttest` with `test`."""
    return re.sub("^(pre|post)", "", name)


def _runner_settings(commit: Commit, manifest: str, command: Command) -> list[object]:
    scripts = packages.scripts(commit, manifest)
    used = {name for _, name in command.manifest_scripts}
    if packages.is_used(command) and not used:  # Its steps were taken from this script.
        used = {"test"}
    started = {name: script for name, script in scripts.items() if name in used or _main_script(name) in used}
    return [started, *commit.values(manifest, ("jest", "mocha", "ava", "tap"))]


def _reporter_options(scripts: str) -> list[str]:
    theirs = len(re.findall(r"--test-reporter[ =]", scripts))
    ours = [(_PROBES / "reporter.mjs").as_uri()]
    if not theirs:
        ours.append("spec")
    # Node insists on as many destinations as reporters, the command's own included.
    lacking = len(ours) + theirs - scripts.count("--test-reporter-destination")
    return [f"--test-reporter={reporter}" for reporter in ours] + ["--test-reporter-destination=stdout"] * lacking
