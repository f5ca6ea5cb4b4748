"""Node projects: installing, and a `node_modules` whose workspace packages are the tree's own."""

import os
import posixpath
import re
import shlex
import shutil
from collections.abc import Sequence
from pathlib import Path

from mendloop.kernel.paths import is_test
from mendloop.process import child
from mendloop.proof.command import Command
from mendloop.proof.commit import Commit, folder_of
from mendloop.proof.setup.model import InstallStep

TOOLS = "NODE_TOOLS"
"""Names the folder for a package manager that this machine lacks."""
ADDED = "added-node"

_LOCKS = {"pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn", "package-lock.json": "npm", "npm-shrinkwrap.json": "npm"}
_PNPM_BY_LOCK = {"5": "7", "6": "8"}
_NPM_INSTALL = ("install", "--no-audit", "--no-fund")
_KINDS = ("dependencies", "devDependencies", "optionalDependencies")
_NAME = r"(?:@[\w.-]{1,214}/)?\w[\w.-]{0,214}"
_LOADED_UNNAMED = re.compile(r"^(@types/|ts[-x])|babel|swc|typescript|jest|vite|mocha|tap|dom|react|vue")
_CACHES = (".cache", ".vite", ".vite-temp", ".vitest")


def is_used(command: Command) -> bool:
    programs = "npm|npx|pnpm|yarn|node|jest|vitest|mocha|ava|tape?|tsx"
    return command.mentions(programs) and bool(command.nearest("package.json"))


def manager(base: Commit, folder: str) -> str:
    locks = (name for lock, name in _LOCKS.items() if posixpath.normpath(f"{folder}/{lock}") in base.files)
    named = str(base.value(posixpath.normpath(f"{folder}/package.json"), "packageManager")).partition("@")[0]
    return named if named in _LOCKS.values() else next(locks, "npm")


def scripts(commit: Commit, manifest: str) -> dict[str, str]:
    found = commit.value(manifest, "scripts")
    return {name: str(script) for name, script in found.items()} if isinstance(found, dict) else {}


def install_steps(base: Commit, command: Command) -> list[InstallStep]:
    """With the project's own package manager. If that fails, npm tries, and then again with less."""
    lock = command.nearest(*_LOCKS)
    folder = folder_of(lock or command.nearest("package.json") or ".")
    project = base.within(folder)
    if not any(project.values("package.json", (*_KINDS, "workspaces"))) and "pnpm-workspace.yaml" not in project.files:
        return []
    npm = shutil.which("npm") or "npm"
    lenient = [npm, *_NPM_INSTALL, "--legacy-peer-deps", "--prefer-offline"]
    fallbacks = [lenient, *_without_unused(project, command, lenient), [*lenient, "--ignore-scripts"]]
    name = manager(project, ".")
    if name == "npm":
        argv = [npm, "ci", *_NPM_INSTALL[1:]] if lock else [npm, *_NPM_INSTALL, "--no-package-lock"]
        return [InstallStep(argv, folder, fallbacks=fallbacks)]
    is_modern_yarn = "__metadata:" in project.text("yarn.lock")
    frozen = ["--immutable"] if is_modern_yarn else ["--frozen-lockfile"]
    install = InstallStep([name, "install", *(frozen if lock else ())], folder, fallbacks=fallbacks)
    package = _manager_package(project, name, is_modern_yarn)
    return [InstallStep([npm, *_NPM_INSTALL, "--prefix", f"../{TOOLS.lower()}", package], may_fail=True), install]


def _without_unused(project: Commit, command: Command, install: list[str]) -> list[list[str]]:
    """The installation without the unused tools, one of which may be all that is amiss."""
    unused = [f"devDependencies[{name}]" for name in _unused_tools(project, "package.json", command)]
    if not unused:
        return []
    return [child.shell(f"{shlex.join([install[0], 'pkg', 'delete', *unused])} && {shlex.join(install)}")]


def _unused_tools(commit: Commit, manifest: str, command: Command) -> list[str]:
    """The development dependencies that neither the command nor any code names, such as linters."""
    wanted = commit.value(manifest, "devDependencies")
    names = [name for name in wanted if re.fullmatch(_NAME, name)] if isinstance(wanted, dict) else []
    code = ("*js", "*ts", "*sx", "*rc", "*rc.*", "*.opts", ":!*eslint*")
    named = {match[1:-1] for match in commit.matches(f"""['"]({"|".join(names)})['"/]""", *code)} if names else set()
    named |= set(re.findall(_NAME, command.text))
    return [name for name in names if name not in named and not _LOADED_UNNAMED.search(name)]


def _manager_package(project: Commit, name: str, is_modern_yarn: bool) -> str:
    """The version that the project pins, or else one that reads its lock file."""
    pinned = re.match(rf"{name}@(\d+\.\d+\.\d+)", str(project.value("package.json", "packageManager")))
    if name == "pnpm":
        lock_version = re.search(r"lockfileVersion: '?(\d+)", project.text("pnpm-lock.yaml"))
        return f"pnpm@{pinned[1] if pinned else _PNPM_BY_LOCK.get(lock_version[1] if lock_version else '', '10')}"
    version = pinned[1] if pinned else {True: "4", False: "1"}[is_modern_yarn]
    return f"yarn@{version}" if version.partition(".")[0] == "1" else f"@yarnpkg/cli-dist@{version}"


def declared(commit: Commit, command: Command) -> set[str]:
    """What the tests may need, each as `name@range`."""
    manifests = [path for path in commit.named("package.json") if not is_test(path)]
    own = {commit.value(manifest, "name") for manifest in manifests if isinstance(commit.value(manifest, "name"), str)}
    wanted: list[str] = []
    for manifest in manifests:
        left_out = {*own, *_unused_tools(commit, manifest, command)}
        tables = [table for table in commit.values(manifest, _KINDS) if isinstance(table, dict)]
        wanted += [f"{name}@{versions}" for table in tables for name, versions in table.items() if name not in left_out]
    return {package for package in wanted if re.fullmatch(rf"{_NAME}@[\w^~<>=*][\w^~<>=*|. -]*", package)}


def add_packages(packages: Sequence[str]) -> InstallStep:
    npm = shutil.which("npm") or "npm"
    return InstallStep([npm, *_NPM_INSTALL, "--legacy-peer-deps", "--prefix", f"../{ADDED}", *packages])


def installed_in(checkout: Path, base: Commit) -> dict[str, Path]:
    paths = (posixpath.join(posixpath.dirname(manifest), "node_modules") for manifest in base.named("package.json"))
    return {path: checkout for path in paths if (checkout / path).is_dir()}


def build_command(base: Commit, command: Command) -> str | None:
    """A package whose entry point is not in the repository must be built before it can be imported."""
    own_build = scripts(base, "package.json").get("build")
    if any(name == "build" for _, name in command.manifest_scripts) or (own_build and own_build in command.line):
        return None
    for manifest in base.named("package.json"):
        main = base.value(manifest, "main")
        entry = posixpath.normpath(posixpath.join(folder_of(manifest), main)) if isinstance(main, str) else None
        generated = entry and "/" in entry and folder_of(entry) not in base.folders
        if generated and not is_test(manifest) and "build" in scripts(base, manifest) and _is_imported(base, manifest):
            whole = "build" in scripts(base, "package.json")
            return "npm run build" if whole else "npm run build --workspaces --if-present"
    return None


def _is_imported(base: Commit, manifest: str) -> bool:
    """Whether any code asks for the package as it is published, and not only for its sources."""
    name = re.sub(r"[^\w@/-]", ".", str(base.value(manifest, "name")))
    entry = re.sub(r"\W", ".", posixpath.normpath(str(base.value(manifest, "main"))).partition("/")[0])
    asking = rf"""(require\(|from |import\()['"]({name}['"/]|(\.\./?)+['"]|[./]*/{entry}['"/])"""
    found = base.containing(asking, "*js", "*ts", "*sx")
    return any(is_test(path) or not path.startswith(f"{folder_of(manifest)}/".removeprefix("./")) for path in found)


def link(checkout: Path, path: str, tree: Path) -> None:
    """Link each package, not the folder: a link to the other checkout's own code must lead to the tree's."""
    (tree / path).mkdir(exist_ok=True)
    for entry in os.scandir(checkout / path):
        if entry.name in _CACHES or (tree / path / entry.name).is_symlink():
            continue
        if (entry.name.startswith("@") or entry.name == ".bin") and not entry.is_symlink():
            link(checkout, f"{path}/{entry.name}", tree)
            continue
        target = Path(os.path.realpath(entry)) if entry.is_symlink() else Path(entry)
        if target.is_relative_to(checkout) and "node_modules" not in target.relative_to(checkout).parts:
            target = tree / target.relative_to(checkout)
        (tree / path / entry.name).symlink_to(target, entry.is_dir())
