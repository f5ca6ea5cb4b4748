"""Giving a project's tests its submodules."""

from pathlib import Path
from urllib.parse import urljoin

from mendloop.git.repo import Repo
from mendloop.proof.commit import Commit
from mendloop.proof.setup import cache
from mendloop.proof.setup.model import InstallStep, SetupContext


def add(context: SetupContext, origin: str, timeout: float) -> None:
    """Take each from the user's checkout where that has the right commit, else from where it is published."""
    dependencies = context.dependencies
    for path in context.base.submodules:
        source = context.checkout / path if context.checkout else None
        wanted = context.base.files[path].split()[2]
        if not (source and (source / ".git").exists() and Repo(source).resolve("HEAD") == wanted):
            source = _fetch(context, path, wanted, origin, timeout)
        if any(entry.name != ".git" for entry in source.iterdir()):
            dependencies.copied[path] = source
        else:
            dependencies.empty_submodules.append(path)
            dependencies.notes.append(f"The submodule `{path}` could not be fetched, and was empty on both sides.")


def _fetch(context: SetupContext, path: str, commit: str, origin: str, timeout: float) -> Path:
    options = [
        word for key, url in _relative_urls(context.base).items() for word in ("-c", f"{key}={_joined(origin, url)}")
    ]
    argv = ["git", *(options if origin else ()), "submodule", "update", "--init", "--recursive", "--", path]
    tree, _ = cache.installed(
        context.shell, context.base, [InstallStep(argv, optional=True, server=origin)], commit, timeout
    )
    return tree / path


def _relative_urls(base: Commit) -> dict[str, str]:
    """By their keys in git's configuration. Git would resolve them against a remote, and our checkout has none."""
    listed = base.mirror.attempt("config", "-z", "--blob", f"{base.id}:.gitmodules", "--get-regexp", r"\.url$").stdout
    entries = (entry.partition("\n") for entry in listed.decode(errors="replace").split("\0"))
    return {key: url for key, _, url in entries if url.startswith(("./", "../"))}


def _joined(origin: str, relative: str) -> str:
    return urljoin(f"{origin.rstrip('/')}/", relative)
