"""The JSON that GitHub and Gitea send alike. Every shape has required fields, so an error body fits none."""

from datetime import UTC, datetime
from typing import Literal

from msgspec import Struct

from mendloop.forges import model


class User(Struct):
    login: str
    type: str = "User"


class Team(Struct):
    name: str
    slug: str | None = None


class Label(Struct):
    id: int
    name: str


class RepoName(Struct):
    full_name: str


class Permissions(Struct):
    push: bool = False


class Created(Struct):
    id: int


class Repository(RepoName, kw_only=True):
    id: int
    default_branch: str
    private: bool
    archived: bool = False
    empty: bool = False
    permissions: Permissions | None = None


class Posted(Struct, kw_only=True):
    user: User | None
    body: str | None = None
    created_at: datetime
    updated_at: datetime
    original_author: str = ""

    @property
    def author(self) -> str:
        """The author's login, or `ghost` for a post migrated from another forge: Gitea shows the migrator's account."""
        return login(None if self.original_author else self.user)


class Comment(Posted, kw_only=True):
    id: int

    def model(self, page: str) -> model.Comment:
        """Convert it to our model. `page` is its URL up to its id. REST does not say who edited a comment."""
        return model.Comment(
            id=str(self.id),
            author=self.author,
            body=self.body or "",
            url=f"{page}{self.id}",
            created_at=self.created_at.timestamp(),
            updated_at=self.updated_at.timestamp(),
            authentic=self.updated_at == self.created_at,
            bot=self.user is not None and self.user.type == "Bot",
        )


class Numbered(Posted, kw_only=True):
    number: int
    title: str
    state: Literal["open", "closed"]
    closed_at: datetime | None = None
    labels: list[Label] | None = None

    @property
    def label_names(self) -> tuple[str, ...]:
        return tuple(label.name for label in self.labels or ())


class PullLink(Struct):
    merged_at: datetime | None = None


class Issue(Numbered, kw_only=True):
    pull_request: PullLink | None = None
    repository: RepoName | None = None

    def model(self, repo: model.RepoRef) -> model.Issue:
        return model.Issue(
            number=self.number,
            title=self.title,
            body=self.body or "",
            open=self.state == "open",
            author=self.author,
            url=f"{repo.url}/issues/{self.number}",
            labels=self.label_names,
            is_pull=self.pull_request is not None,
            created_at=self.created_at.timestamp(),
            updated_at=self.updated_at.timestamp(),
            closed_at=seconds(self.closed_at),
        )


class Side(Struct):
    label: str | None
    ref: str
    sha: str
    repo: RepoName | None = None


class Pull(Numbered, kw_only=True):
    head: Side
    base: Side
    draft: bool = False
    mergeable: bool | None = None
    merged_at: datetime | None = None
    merge_commit_sha: str | None = None
    requested_reviewers: list[User] | None = None
    requested_teams: list[Team] | None = None
    requested_reviewers_teams: list[Team] | None = None
    """Gitea's name for `requested_teams`."""

    def model(self, repo: model.RepoRef) -> model.Pull:
        teams = self.requested_teams or self.requested_reviewers_teams or ()
        return model.Pull(
            number=self.number,
            url=repo.pull_url(self.number),
            title=self.title,
            body=self.body or "",
            state="merged" if self.merged_at else self.state,
            author=self.author,
            head_repo=self.head.repo.full_name if self.head.repo else "",
            # Once the branch is deleted, Gitea keeps its name only in the label.
            head_branch=(repo.kind == "gitea" and self.head.label) or self.head.ref,
            head=self.head.sha,
            base_branch=self.base.ref,
            draft=self.draft,
            labels=self.label_names,
            mergeable=self.mergeable,
            merge_commit=self.merge_commit_sha if self.merged_at else None,
            requested_reviewers=(
                *(user.login for user in self.requested_reviewers or ()),
                *(f"{repo.owner}/{team.slug or team.name}" for team in teams),
            ),
            created_at=self.created_at.timestamp(),
            updated_at=self.updated_at.timestamp(),
            closed_at=seconds(self.closed_at),
        )


class Commit(Struct):
    sha: str
    author: User | None = None


def login(user: User | None) -> str:
    return user.login if user else "ghost"


def seconds(moment: datetime | None) -> float | None:
    return moment.timestamp() if moment else None


def stamp(moment: float) -> str:
    return datetime.fromtimestamp(moment, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
