"""The names of cases."""

from pathlib import Path

from mendloop.cases import store as cases
from mendloop.cases.model import Case
from mendloop.cases.reported import REPORTED_PULLS, pull_key
from mendloop.forges import address
from mendloop.forges.model import RepoRef
from mendloop.kernel import goals
from mendloop.kernel.store import Store


def name(store: Store, repo: RepoRef) -> str:
    """Return the name that a repository's cases begin with, which is also its goal's name."""
    return goals.repository_name(store, repo.slug, repo.server, reserve=True)


def branch(case_id: str, prefix: str) -> str:
    """Return the preferred name for a case's branch, which may turn out to be taken."""
    return f"{prefix}issue-{case_id.rpartition('#')[2]}"


def starting_todo(case_id: str) -> str:
    """Return the key of the todo that asks for this case to be opened."""
    return f"start {case_id.lower()}"


def locate(store: Store, text: str) -> Case:
    """Find the case that a person means by its name, its issue, its pull request or `#N`."""
    if case := cases.find(store, text):
        return case
    where = address.parse(text, Path.cwd())
    known = goals.repository_name(store, where.repo.slug, where.repo.server, reserve=False)
    number = where.number or 0
    found = cases.find(store, f"{known}#{number}") or cases.for_pull(store, where.repo, number)
    return found or cases.load(store, REPORTED_PULLS.get(store, pull_key(known, number)) or text)
