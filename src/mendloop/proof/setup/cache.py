"""Set-up runs once, on the base commit. Its result is kept, and from then on only read."""

import json
from collections.abc import Sequence
from pathlib import Path

from mendloop.kernel import files, locks
from mendloop.kernel.home import Home, digest
from mendloop.process import child, indexes
from mendloop.proof import obstacles
from mendloop.proof.commit import Commit
from mendloop.proof.languages.registry import LANGUAGES
from mendloop.proof.results import CannotRunError, SetupError
from mendloop.proof.setup import untracked
from mendloop.proof.setup.model import InstallStep
from mendloop.proof.shell import Shell


def entry(home: Home, kind: str, key: object) -> Path:
    """The folder for a key, marked as used so that it does not expire."""
    folder = home.folder("cache", f"{kind} {digest(repr(key))[:16]}")
    folder.touch()
    return folder.resolve()


def installed(
    shell: Shell, base: Commit, steps: Sequence[InstallStep], key: object, timeout: float
) -> tuple[Path, list[str]]:
    """A checkout in which these steps have run, and the paths that they added to it."""
    home = shell.mirror.home
    folder = entry(home, "setup", (shell.mirror.path, steps, key))
    ready = folder / "ready.json"
    tree = folder / "work" / "tree"
    with locks.hold(home, folder.name):
        if not ready.exists():  # written last, so whatever a killed run left is thrown away
            shell.progress.say("Installing the project's dependencies")
            files.remove_tree(tree.parent)
            shell.mirror.checkout(base.id, tree)
            complete = all(_run_step(shell, step, tree, timeout) for step in steps)
            added = sorted(untracked.find(tree, base))
            if not complete:
                return tree, added  # it may work next time
            files.write_whole(ready, json.dumps(added).encode())
        return tree, json.loads(ready.read_bytes())


def download_folders(tree: Path) -> dict[str, str]:
    """The variables that say where the toolchains keep what they download for an installed tree."""
    variables = [variable for language in LANGUAGES for variable in language.download_variables]
    return {variable: str(tree.parent / variable.lower()) for variable in variables}


def _run_step(shell: Shell, step: InstallStep, tree: Path, timeout: float) -> bool:
    mirrors = indexes.configured()  # only set-up gets these, and it runs no code of the agent's
    shared = entry(shell.mirror.home, "downloads", shell.mirror.path)
    env = mirrors.env | download_folders(tree) | {"PATH": shell.sandbox.environment()["PATH"], "CI": "true"}
    env |= {name: str(shared / name.lower()) for language in LANGUAGES for name in language.cache_variables}
    for language in LANGUAGES:
        language.prepare_install(tree, env, mirrors)
    readable = [*mirrors.readable, *step.readable]
    for argv in (step.argv, *step.fallbacks):
        finished, log = shell.call(
            "setup",
            argv,
            cwd=tree / step.folder,
            env=env,
            timeout=timeout,
            writable=[tree.parent, shared],
            readable=readable,
            network=True,
            server=step.server,
        )
        if not finished.status:  # It worked, or was stopped.
            break
    if finished.excess:
        files.remove_tree(tree.parent)
        raise CannotRunError(
            f"Installing the dependencies was stopped because {finished.excess.reason}.", child.tail(log)
        )
    if finished.status != 0 and not (step.optional or step.may_fail):
        output = child.tail(log)
        how = "ran out of time" if finished.status is None else "failed"
        advice = obstacles.setup_remedy(output)
        raise SetupError(f"Installing the dependencies {how} (see {log.name}); {advice}.", output)
    return finished.status == 0 or step.may_fail
