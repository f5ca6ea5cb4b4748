"""The variables that hold the forges' tokens."""

import os

from mendloop.forges import address
from mendloop.forges.model import RepoRef

GITEA = "GITEA_TOKEN"
GITHUB = ("GH_TOKEN", "GITHUB_TOKEN")
GITHUB_ENTERPRISE = ("GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN")
APP_ID = "GITHUB_APP_ID"
APP_KEY = "GITHUB_APP_PRIVATE_KEY"


def variable(name: str) -> str:
    return os.environ.get(name, "").strip().strip("\"'\ufeff")


def may_exist(repo: RepoRef) -> bool:
    """Whether there may be a token for this forge. A sure no spares a quick command loading an adapter."""
    if repo.kind == "gitea":
        return bool(variable(GITEA))
    import shutil

    in_variable = any(map(variable, github_variables(repo.server)))
    return in_variable or has_app(repo.server) or shutil.which("gh") is not None


def github_variables(server: str) -> tuple[str, ...]:
    """Name a server's token variables. As in `gh`, with an Enterprise token the general ones are for github.com."""
    named = _named_github()
    if named != address.GITHUB and any(map(variable, GITHUB_ENTERPRISE)):
        return {named: GITHUB_ENTERPRISE, address.GITHUB: GITHUB}.get(server, ())
    return GITHUB if server == named else ()


def has_app(server: str) -> bool:
    return server == _named_github() and bool(variable(APP_ID) or variable(APP_KEY))


def _named_github() -> str:
    return address.configured("GH_HOST") or address.GITHUB
