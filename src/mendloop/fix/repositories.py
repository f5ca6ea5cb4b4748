"""Knowing a repository by the forge's id, so that neither a rename nor a reused name mixes up cases and grants."""

import contextlib

from msgspec import Struct

from mendloop.cases import queries
from mendloop.cases import store as cases
from mendloop.cases.model import Case
from mendloop.forges.base import Forge
from mendloop.forges.connect import connect
from mendloop.forges.model import Identity, RepoRef
from mendloop.kernel import goals, grants
from mendloop.kernel.errors import DamagedRecordError, NotFoundError, RefusedError, StaleError, UnavailableError
from mendloop.kernel.records import Records
from mendloop.kernel.store import Store


class _Known(Struct, frozen=True):
    name: str
    slug: str


_KNOWN = Records("repository", _Known)


def name(store: Store, forge: Forge) -> str:
    """Return mendloop's name for the repository. The forge is asked only about a slug that is new to us."""
    known = goals.known_name(store, forge.repo.slug, forge.repo.server)
    if known:
        return known
    ref = identify(store, forge).ref
    return goals.repository_name(store, ref.slug, ref.server, reserve=False)


def identify(store: Store, forge: Forge) -> Identity:
    """Ask the forge which repository this is. From then on `goals.repository_name` knows it by any of its slugs."""
    found = forge.identity()
    if _KNOWN.get(store, _key(found)) is None:
        _identify_those_with_cases(store, found.ref.server)
    _record(store, found, asked=forge.repo)
    return found


def connect_case(store: Store, case: Case) -> Forge:
    """Connect to a case's forge. If the repository was renamed, update the case and raise `StaleError` to restart."""
    assert case.repo, "a case from a text file has no forge"
    forge = connect(case.repo)
    try:
        found: Identity | None = identify(store, forge)
    except NotFoundError:  # Not every old name redirects.
        if not case.repo_id:
            raise
        found = None
    if found is None or case.repo_id not in (0, found.id):
        found = _find_by_id(store, forge, case)
    if found.ref.slug.lower() != case.repo.slug.lower():
        _move(store, case.id, found)
        raise StaleError(f"{case.repo.slug} is now {found.ref.slug}; run the command again.")
    case.repo_id = found.id
    return forge


def _find_by_id(store: Store, forge: Forge, case: Case) -> Identity:
    found = forge.identity_of(case.repo_id)
    if found is None:
        raise NotFoundError(f"The repository of {case.id} is gone or hidden from us; restore it, or cancel the case.")
    _record(store, found, asked=found.ref)
    return found


def _identify_those_with_cases(store: Store, server: str) -> None:
    """Record the ids of repositories that have cases but no id yet. One that seems new may be one of them, renamed."""
    identified = {known.name.lower() for known in _KNOWN.all(store).values()}
    for key in queries.first_in_each_repository(store):
        with contextlib.suppress(RefusedError, UnavailableError, DamagedRecordError):
            repo = cases.load(store, key).repo
            if repo is None or repo.server != server:
                continue
            if goals.repository_name(store, repo.slug, server, reserve=False).lower() not in identified:
                _record(store, connect(repo).identity(), asked=repo, first_slug=repo.slug)


def _record(store: Store, found: Identity, asked: RepoRef, first_slug: str | None = None) -> None:
    slug = found.ref.slug
    server = found.ref.server
    known = _KNOWN.get(store, _key(found))
    names_now = {goals.known_name(store, each, server) for each in (slug, asked.slug)}
    if known and known.slug == slug and names_now == {known.name}:
        return
    with store.transaction():
        known = _KNOWN.get(store, _key(found)) or _name_anew(store, found, first_slug or slug)
        if known.slug.lower() != slug.lower():
            _rename(store, known, found.ref)
        _KNOWN.put(store, _key(found), _Known(known.name, slug))
        goals.set_known_name(store, slug, server, known.name)
        goals.set_known_name(store, asked.slug, server, known.name)


def _name_anew(store: Store, found: Identity, slug: str) -> _Known:
    """Name a repository that is new to us. If it took over another's slug, it inherits none of its cases and grants."""
    wanted = goals.repository_name(store, slug, found.ref.server, reserve=True)
    taken = any(known.name.lower() == wanted.lower() for known in _KNOWN.all(store).values())
    return _Known(f"{slug}@{found.id}" if taken else wanted, slug)


def _rename(store: Store, known: _Known, now: RepoRef) -> None:
    goal = goals.find(store, known.name)
    if goal and goal.repo == known.slug.lower() and not goal.other_repos:
        goals.update(store, goal.id, repo=now.slug)
    if goals.known_name(store, now.slug, now.server) is None:
        # What the operator granted under the new name, before we knew it, was meant for this repository.
        holder = goals.repository_name(store, now.slug, now.server, reserve=False)
        grants.give(store, known.name, grants.revoke(store, holder, grants.SCOPES))


def _move(store: Store, case_id: str, found: Identity) -> None:
    with store.transaction():
        case = cases.load(store, case_id)
        if case.repo and case.head_repo.lower() == case.repo.slug.lower():
            case.head_repo = found.ref.slug
        if case.pull:
            case.pull.url = found.ref.pull_url(case.pull.number)
        case.repo = found.ref
        case.repo_id = found.id
        cases.save(store, case)


def _key(found: Identity) -> str:
    return f"{found.ref.server} {found.id}"
