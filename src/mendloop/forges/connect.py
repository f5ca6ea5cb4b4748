"""The adapter for a repository. Each finds its own credentials, and only the one in use is imported."""

from mendloop.forges.base import Forge
from mendloop.forges.model import RepoRef


def connect(repo: RepoRef) -> Forge:
    if repo.kind == "gitea":
        from mendloop.forges.gitea.forge import Gitea

        return Gitea(repo)
    from mendloop.forges.github.forge import GitHub

    return GitHub(repo)
