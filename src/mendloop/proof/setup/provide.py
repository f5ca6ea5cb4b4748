"""Deciding where a project's dependencies come from, and giving them to each fresh checkout."""

import copy
import os
import re
import shutil
from collections.abc import Mapping
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from mendloop.process import child
from mendloop.process.named import named_paths, named_toolchains
from mendloop.proof import report, scripts
from mendloop.proof.command import Command
from mendloop.proof.commit import Commit
from mendloop.proof.languages.base import Language
from mendloop.proof.languages.registry import LANGUAGES, is_install_record, is_manifest
from mendloop.proof.results import CannotRunError, SetupError
from mendloop.proof.settings import TestSettings
from mendloop.proof.setup import cache, submodules, untracked
from mendloop.proof.setup.model import Dependencies, InstallStep, SetupContext
from mendloop.proof.shell import Shell

_BUILD_FOLDER = re.compile(r"(^|/)(build|dist|target|out)$")


class Sources(Struct, frozen=True):
    """Where a project's dependencies can come from, besides its package registries."""

    checkout: Path | None = None
    """The user's clone, which is only read."""
    origin: str = ""
    """The URL of the repository, against which those of its submodules are resolved."""


def provide(
    shell: Shell,
    base: Commit,
    command: Command,
    settings: TestSettings,
    from_repository: TestSettings,
    sources: Sources,
) -> Dependencies:
    """Find the dependencies in the user's checkout or on PATH, or else install them.

    `from_repository` is the part of `settings` that the operator did not write.
    """
    checkout = sources.checkout
    path = shell.sandbox.environment()["PATH"].split(os.pathsep)
    readable = _opened_by(from_repository, settings, "command", command.line)
    readable += _opened_by(from_repository, settings, "build", settings.build)
    dependencies = Dependencies(path, readable, settings.build)
    if checkout:
        checkout = checkout.resolve()
        dependencies.other_checkouts.append(checkout)
    context = SetupContext(shell, base, command, checkout, dependencies)

    steps: list[InstallStep] = []
    for part in command.parts:
        wanted = (step for language in LANGUAGES for step in language.find_dependencies(replace(context, command=part)))
        steps += [step for step in wanted if step not in steps]
    if settings.setup:
        setup = scripts.follow(settings.setup, base)
        named = _opened_by(from_repository, settings, "setup", settings.setup)
        steps = [step for language in LANGUAGES for step in language.steps_before(setup)]
        steps.append(InstallStep(child.shell(settings.setup), readable=named))
    if steps:
        _install(context, steps, settings)
    submodules.add(context, sources.origin, settings.timeout)
    for folder, source in dependencies.package_folders.items():
        dependencies.readable.append(source / folder)
        dependencies.versions.append(str((source / folder).stat().st_mtime_ns))
    if any("filter=lfs" in base.text(name) for name in base.named(".gitattributes")):
        dependencies.lfs_pointers = base.containing("^version https://git-lfs")
    return dependencies


def declared_packages(commit: Commit, command: Command) -> dict[str, Language]:
    """Each package that the project asks for, with the language that installs it."""
    asked = ((language, language.declared_packages(commit, part)) for language in LANGUAGES for part in command.parts)
    return {package: language for language, packages in asked for package in packages}


def with_packages(context: SetupContext, packages: Mapping[str, Language], timeout: float) -> Dependencies:
    """Install packages that a patch adds, by name and on the base commit, so that nothing of the patch runs online."""
    dependencies = copy.deepcopy(context.dependencies)
    for language in LANGUAGES:
        if own := sorted(package for package, its in packages.items() if its is language):
            steps = language.add_packages(context, own)
            try:
                tree, _ = cache.installed(context.shell, context.base, steps, dependencies.versions, timeout)
            except SetupError as error:
                message = f"{report.some(own)}, which the patch adds, could not be installed; check name and version."
                raise CannotRunError(message, error.output) from None
            _use_downloads(tree, dependencies)
            language.use_added(tree, own, dependencies)
    return dependencies


def prepare_tree(tree: Path, builds: Path, dependencies: Dependencies) -> dict[str, str]:
    """Put links and copies in a fresh checkout, and return the variables for its tests."""
    for name, source in dependencies.copied.items():
        untracked.copy(source, tree, name)
    added = list(dependencies.copied)
    path = [*dict.fromkeys(str(tree / folder) for folder in dependencies.programs), *dependencies.path]
    env = dependencies.env | {"PATH": os.pathsep.join(path), "MENDLOOP_TREE": str(tree)}
    for language in LANGUAGES:
        added += language.link_into(tree, dependencies)
        env |= language.environment(tree, builds, dependencies)
    (tree / ".git/info").mkdir(exist_ok=True)
    (tree / ".git/info/exclude").write_bytes(os.fsencode("".join(f"/{name}\n" for name in added)))
    return env


def _opened_by(from_repository: TestSettings, settings: TestSettings, setting: str, line: str | None) -> list[Path]:
    """A line that was detected in the repository opens nothing, and one from its settings file only toolchains."""
    given = getattr(settings, setting)
    if not (line and given):
        return []
    return named_toolchains(line) if given == getattr(from_repository, setting) else named_paths(line)


def _install(context: SetupContext, steps: list[InstallStep], settings: TestSettings) -> None:
    dependencies = context.dependencies
    setup_files = scripts.follow(settings.setup or "", context.base).files
    sources = {path: blob for path, blob in context.base.files.items() if path in setup_files or is_manifest(path)}
    toolchains = [shutil.which(language.toolchain) for language in LANGUAGES if language.toolchain]
    key = (sources, dependencies.versions[:1], toolchains)
    tree, added = cache.installed(context.shell, context.base, steps, key, settings.timeout)
    _use_downloads(tree, dependencies)
    dependencies.other_checkouts.append(tree)
    copied = {path: tree / path for path in added if _may_be_copied(path)}
    dependencies.copied |= copied
    for language in LANGUAGES:
        language.use_installed(context, tree)
    if settings.setup and not dependencies.build and not all(map(is_install_record, copied)):
        dependencies.notes.append("Files that `[tests] setup` made on the base commit were used on both sides.")


def _use_downloads(tree: Path, dependencies: Dependencies) -> None:
    downloads = {name: folder for name, folder in cache.download_folders(tree).items() if os.path.isdir(folder)}
    dependencies.env |= downloads
    dependencies.readable += map(Path, downloads.values())


def _may_be_copied(path: str) -> bool:
    """A copy of build output would have one side test the other's code."""
    return not _BUILD_FOLDER.search(path) and not any(language.never_copied.search(path) for language in LANGUAGES)
