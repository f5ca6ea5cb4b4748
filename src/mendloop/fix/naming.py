"""The names of cases."""

from pathlib import Path

from mendloop.fix import cases
from mendloop.fix.model import Case
from mendloop.forges import address
from mendloop.forges.model import RepoRef
from mendloop.kernel.records import Records
from mendloop.kernel.store import Store

_SERVERS = Records("repository_server", str)


def name(store: Store, repo: RepoRef) -> str:
    """`owner/name`, unless a repository on another server has that name here: the two must not share grants."""
    with store.transaction():
        server = _SERVERS.get(store, repo.slug.lower())
        if server is None:
            _SERVERS.put(store, repo.slug.lower(), repo.server)
    return repo.slug if server in (None, repo.server) else repo.url.split("://", 1)[1]


def locate(store: Store, text: str) -> Case:
    """The case that a person means by its name, its issue, its pull request or `#N`."""
    if case := cases.find(store, text):
        return case
    where = address.parse(text, Path.cwd())
    by_pull = cases.for_pull(store, where.repo.slug, where.number or 0)
    return by_pull or cases.load(store, f"{name(store, where.repo)}#{where.number}")
