"""What a forge tells us, in one form for every forge. Times are seconds since the epoch."""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

CheckState = Literal["pending", "passed", "failed"]
CiState = Literal["none", "pending", "passed", "failed"]


class RepoRef(Struct, frozen=True):
    kind: Literal["gitea", "github"]
    server: str
    """The address of its pages, sub-path included, with no trailing slash."""
    owner: str
    name: str

    @property
    def slug(self) -> str:
        return f"{self.owner}/{self.name}"

    @property
    def url(self) -> str:
        return f"{self.server}/{self.slug}"

    def pull_url(self, number: int) -> str:
        return f"{self.url}/{'pulls' if self.kind == 'gitea' else 'pull'}/{number}"


class Identity(Struct, frozen=True):
    """A repository's id, which survives a rename, and its present name."""

    id: int
    ref: RepoRef


class Repository(Struct, frozen=True, kw_only=True):
    ref: RepoRef
    """Its name as the forge spells it at present, which differs from the one asked for after a rename."""
    default_branch: str
    can_push: bool
    private: bool = False
    archived: bool = False
    empty: bool = False


class Issue(Struct, frozen=True, kw_only=True):
    number: int
    title: str
    body: str
    open: bool
    author: str
    url: str
    labels: tuple[str, ...] = ()
    is_pull: bool = False
    created_at: float = 0
    updated_at: float = 0
    closed_at: float | None = None


class Comment(Struct, frozen=True, kw_only=True):
    id: str
    author: str
    body: str
    url: str = ""
    created_at: float = 0
    updated_at: float = 0
    authentic: bool = True
    """False if someone other than its author edited it, or if it was edited and the forge does not say by whom."""
    editors: tuple[str, ...] | None = None
    """Who besides its author edited it, where the forge says."""
    minimised: bool = False
    bot: bool = False


class Pull(Struct, frozen=True, kw_only=True):
    number: int
    url: str
    title: str
    body: str
    state: Literal["open", "merged", "closed"]
    author: str
    head_repo: str
    """`owner/name`, or empty if that repository is gone."""
    head_branch: str
    head: str
    base_branch: str
    draft: bool = False
    labels: tuple[str, ...] = ()
    mergeable: bool | None = None
    """The forge's guess at whether it merges cleanly. Confirm a conflict with git."""
    merge_commit: str | None = None
    """Set only once merged."""
    requested_reviewers: tuple[str, ...] = ()
    """Logins, and teams as `org/team`."""
    created_at: float = 0
    updated_at: float = 0
    closed_at: float | None = None


class Mention(Struct, frozen=True):
    """A pull request into this repository that refers to an issue."""

    pull: Pull
    closes: bool


class Check(Struct, frozen=True, kw_only=True):
    """The newest run of one check or status."""

    name: str
    state: CheckState
    id: str = ""
    summary: str = ""
    url: str | None = None


class Review(Struct, frozen=True, kw_only=True):
    """A submitted review."""

    comment: Comment
    state: Literal["approved", "changes_requested", "commented"]
    commit: str


class Thread(Struct, frozen=True, kw_only=True):
    """A conversation on a line of the diff, oldest comment first."""

    id: str
    path: str
    line: int | None
    resolved: bool
    comments: tuple[Comment, ...]


class LabelEvent(Struct, frozen=True, kw_only=True):
    label: str
    actor: str
    added: bool
    at: float
    bot: bool = False


class Protection(Struct, frozen=True, kw_only=True):
    required_checks: tuple[str, ...] = ()
    """Names, or glob patterns where the forge allows them."""
    required_approvals: int = 0
    up_to_date: bool = False
    """A branch must contain the base before it is merged."""


class Watch(Struct, frozen=True):
    """What we last saw of a pull request."""

    number: int
    head: str
    ci: CiState
    unsettled: bool
    """Its checks may still change, which is worth a request of its own on a forge that needs one."""


class Sweep(Struct, frozen=True):
    cursor: str
    """Opaque; give it to the next sweep."""
    changed: frozenset[int]
    """The watched pull requests that may have changed. It may hold too many, never too few."""
    tips: dict[str, str]
    """The head commit of each base branch that the sweep happened to see."""


class PastReview(Struct, frozen=True, kw_only=True):
    """Who reviewed a merged pull request."""

    number: int
    url: str
    author: str
    reviewers: tuple[str, ...]
    merge_commit: str
    merged_at: float


class Stock(Struct, frozen=True, kw_only=True):
    open_issues: int
    open_pulls: int
    closed_issues: int
    closed_pulls: int
    """The count includes merged ones."""
    merged_pulls: int | None = None


def ci_state(checks: Sequence[Check]) -> CiState:
    states = {check.state for check in checks}
    return next((state for state in ("failed", "pending", "passed") if state in states), "none")
