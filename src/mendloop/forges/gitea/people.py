"""Who may write to a repository, as far as Gitea tells an account that is not its admin."""

from contextlib import suppress

from msgspec import Struct

from mendloop.forges import wire
from mendloop.forges.gitea.api import GiteaApi, Team
from mendloop.forges.model import RepoRef
from mendloop.forges.rest import same, segment
from mendloop.kernel.errors import ForbiddenError, NotFoundError, RefusedError

_WRITING = ("write", "admin", "owner")


class _Access(Struct):
    permission: str


class _Standing(Struct):
    is_owner: bool


def can_write(api: GiteaApi, repo: RepoRef, login: str) -> bool:
    """Whether a login has write access. False where Gitea leaves it in doubt."""
    path = f"/repos/{repo.slug}"
    who = segment(login)
    if not any(same(user.login, login) for user in api.whole(f"{path}/assignees", wire.User)):
        return False
    # Assignees are the writers and, in an organisation, the members of teams that only read.
    teams = _teams(api, path)
    if all(map(_writes, teams)):
        return True
    held = [(_writes(team), _holds(api, team, login)) for team in teams]
    if (True, True) in held or all(member is False for writes, member in held if not writes):
        return True
    with suppress(ForbiddenError, NotFoundError):
        if api.get(f"/users/{who}/orgs/{repo.owner}/permissions", _Standing).is_owner:
            return True
    with suppress(ForbiddenError, NotFoundError):  # this knows of collaborators, but not of what a team's units allow
        return api.get(f"{path}/collaborators/{who}/permission", _Access).permission in _WRITING
    return False


def only_writers_edit(api: GiteaApi, repo: RepoRef) -> bool:
    """Whether only writers can edit others' comments. A team that may write only issues or pull requests can too."""
    try:
        teams = _teams(api, f"/repos/{repo.slug}")
    except (ForbiddenError, NotFoundError):
        return False
    return all(_writes(team) or not (_writes(team, "repo.issues") or _writes(team, "repo.pulls")) for team in teams)


def team_members(api: GiteaApi, team: str) -> list[str] | None:
    organisation, _, name = team.partition("/")
    try:
        teams = api.each(f"/orgs/{segment(organisation)}/teams", Team)
        return next((_members(api, found) for found in teams if same(found.name, name)), None)
    except (ForbiddenError, NotFoundError):
        return None


def _teams(api: GiteaApi, path: str) -> list[Team]:
    try:
        return api.whole(f"{path}/teams", Team)
    except RefusedError as refusal:
        if refusal.status == 405:  # a person owns it
            return []
        raise


def _writes(team: Team, unit: str = "repo.code") -> bool:
    return team.permission in ("admin", "owner") or (team.units_map or {}).get(unit) in _WRITING


def _holds(api: GiteaApi, team: Team, login: str) -> bool | None:
    members = _members(api, team)
    return None if members is None else any(same(member, login) for member in members)


def _members(api: GiteaApi, team: Team) -> list[str] | None:
    try:
        return [user.login for user in api.each(f"/teams/{team.id}/members", wire.User)]
    except (ForbiddenError, NotFoundError):
        return None
