"""What is stored about a case. A field typed `Blob` holds the digest of text that is kept apart."""

import time
from typing import Literal

from msgspec import Struct, field

from mendloop.agents.base import Role, Session
from mendloop.cases.stages import StageName
from mendloop.forges.model import CiState, RepoRef
from mendloop.kernel import clock
from mendloop.proof.model import Proof

OWN_AGENT = "mendloop"
"""The id under which the turns that we start ourselves are taken."""

LONGEST_WAIT = 8 * 86_400
"""The longest wait that a case stores, in seconds. An agent's provider may ask for a week."""

HOLD_SECONDS = 3600
"""How long a case's turns stay reserved for a host agent that makes no further call."""

Blob = str
Route = Literal["fix_pr", "comment_only", "triage_only"]
Awaits = Literal[
    "step",  # nothing: it can go on at once
    "turn",  # an agent
    "gate",  # a person
    "forge",  # news of its pull request
    "retry",  # the end of our own back-off, which a person may cut short
    "time",  # a moment that someone else set, such as a rate limit's end
    "caller",  # the next report of whoever does the work
    "nothing",  # it is finished
]


class Options(Struct, frozen=True, omit_defaults=True):
    """The flags that a case remembers."""

    agent: str | None = None
    agent_command: str | None = None
    test_command: str | None = None
    repo_path: str | None = None


class Remark(Struct, frozen=True):
    author: str
    text: str


class Approved(Struct, frozen=True):
    """The issue as someone with write access approved it, cleaned of hidden text."""

    title: str
    body: str
    remarks: tuple[Remark, ...] = ()
    had_hidden_words: bool = False


class Cause(Struct, frozen=True, omit_defaults=True):
    """One reason to change a pull request: a failed check, a review, a comment."""

    fingerprint: str
    label: str
    text: Blob
    thread: str | None = None
    insists: bool = False
    """It comes with a request for changes, so leaving the code as it is needs a person."""


class Task(Struct, kw_only=True, omit_defaults=True):
    """One change on its way to the pull request. Its attempts are squashed into one commit."""

    kind: Literal["fix", "ci", "feedback", "merge", "adopt"]
    start: str
    """The commit from which the agent's own change is measured."""
    parents: list[str]
    causes: list[Cause] = []
    conflicts: list[str] = []
    trailer: str = ""
    """The text that ends its commit message."""
    attempts: int = 0
    failures: int = 0
    """Turns in a row that ended with no usable result."""
    outages: int = 0
    warned: list[str] = []
    """What the agent has been sent back for once already."""
    feedback: Blob | None = None
    result: Blob | None = None
    doubts: list[str] = []
    """What a person must accept before this is published."""
    pushed: list[str] = []
    """The files that it has changed in the pull request, and that no reply has named yet."""

    def build_on(self, commit: str) -> None:
        self.start = commit
        self.parents = [commit]
        self.conflicts = []


class PendingTurn(Struct, frozen=True):
    """A turn that has been handed out."""

    number: int
    role: Role
    prompt: Blob
    commit: str


class Published(Struct, kw_only=True, omit_defaults=True):
    """Our pull request, as we last saw it."""

    number: int
    url: str
    head: str
    opened_at: float
    head_at: float
    state: Literal["open", "merged", "closed"] = "open"
    ci: CiState = "none"
    ci_at: float = 0
    """When `ci` last changed."""
    unsettled: bool = True
    settling: bool = False
    """Its checks have changed, and have not been seen the same twice yet."""
    base_tip: str = ""
    their_heads: list[str] = []
    """Each head that someone else pushed to the branch."""
    former_bases: list[str] = []
    """Where the base stood before it was rewritten, or exchanged for another branch."""
    new_base: str = ""
    """The base's tip after the last such change. Until the head contains that, its proof is about another base."""
    strict: bool = False
    """The base branch demands that we keep up with it."""
    ready: bool = False
    """Green and approved: only the `merge` grant is missing."""
    must_hold: list[str] = []
    verdict: str = "proven"
    """The verdict with which its head was published."""
    unjudged: bool = False
    """Its head is someone else's, and `verdict` is still that of an earlier one."""
    handled: list[str] = []
    heard_until: float = 0
    """Feedback up to this moment was answered before we had a record of it."""
    rounds: int = 0
    body: str = ""
    """The digest of the description that we last wrote."""
    linked: bool = False
    """The forge has confirmed that merging it closes the issue."""
    merge_commit: str | None = None

    @property
    def proven(self) -> bool:
        return self.verdict == "proven" and not self.unjudged


class Acceptance(Struct, frozen=True, kw_only=True):
    """The acceptance report of a case whose pull request was merged or closed."""

    evidence: list[str]
    risks: list[str]
    next_step: str
    issue_closed: bool | None


class Attempt(Struct, kw_only=True, omit_defaults=True):
    """An agent's work on the case: its conversation, its latest commit, and what is known and said of that."""

    turn: PendingTurn | None = None
    session: Session | None = None
    head: str | None = None
    bundles: dict[str, Blob] = {}
    """Unpublished commits as git bundles, so that any machine can go on with the case."""
    files: list[str] = []
    left_out: list[str] = []
    proof: Proof | None = None
    excerpt: Blob | None = None
    draft: Blob | None = None
    """The agent's account of the fix."""
    text: Blob | None = None
    """The pull request's text, or the comment, exactly as it would be published."""


class Case(Struct, kw_only=True, omit_defaults=True):
    # Identity
    id: str
    goal: str
    title: str
    repo: RepoRef | None = None
    """Where the code is. None for an issue in a text file."""
    repo_id: int = 0
    """The forge's id for the repository, which outlasts a rename."""
    tracker: RepoRef | None = None
    """Where the issue is, if that is another repository."""
    number: int = 0
    driver: Literal["fix", "relay", "caller"] = "fix"
    """Who moves it on. No runner steps a `caller`'s case: it follows from what the step commands are told."""
    life: int = 1
    """Counts the case's fresh starts, so that an effect of an earlier life is never taken for one of this life."""
    version: int = 0
    created_at: float = 0
    updated_at: float = 0

    # Progress
    stage: StageName = "intake"
    awaits: Awaits = "step"
    detail: str = ""
    """What it waits for, or why it ended."""
    wake_at: float | None = None
    paused: bool = False
    host_until: float = 0
    """Until this time its turns are reserved for a host agent, and `run` starts none."""
    agent_id: str = OWN_AGENT
    """The registered agent that works on it."""
    gate: str | None = None
    asked_at: float = 0
    """When the gate opened, by the forge's clock. Zero if the forge could not be asked."""
    setback: str | None = None
    """The kind of its last gate, or `errors`. It is cleared once the base has been checked for a remedy."""
    errors: int = 0
    throttles: int = 0
    """Times in a row that the forge told us to wait."""
    todos: dict[str, str] = {}
    notices: list[str] = []
    """What a person should know although the case goes on: words withheld from the agent, a refused connection."""

    # What people have said
    options: Blob = ""
    issue: Blob = ""
    edited: bool = False
    """The issue may have changed after the label that approved it."""
    guidance: list[Blob] = []
    waived: list[str] = []
    """The keys of the obstacles and doubts that a person has accepted."""
    approved: list[str] = []
    """Each commit and text that a person has approved for publishing."""
    gate_replies: list[str] = []
    """The fingerprints of the comments that have decided a gate, and so do not count as feedback."""
    accepted: list[str] = []
    """Test files that a person accepted as known not to run."""
    packages: list[str] = []
    """What the patch adds to the dependencies, and a person has allowed to be installed."""

    # Git
    login: str = ""
    can_push: bool = True
    base_branch: str = ""
    base: str = ""
    branch: str | None = None
    head_repo: str = ""

    # The work
    route: Route | None = None
    task: Task | None = None
    turns: int = 0
    set_up_turns: int = 0
    proposal: Blob | None = None
    """The agent's `[tests]` settings, until a person has decided on them."""
    plan: Blob | None = None
    hints: Blob | None = None
    attempt: Attempt = field(default_factory=Attempt)
    pull: Published | None = None
    earlier_pull: int | None = None
    """The pull request of an earlier life. It is kept because an issue in another repository does not link to it."""
    report: Acceptance | None = None

    @property
    def seconds_left(self) -> float:
        """The time left of its wait. Zero if it began in the future or outlasts any of ours: a clock was wrong."""
        now = time.time()
        if self.wake_at is None or self.updated_at > now + clock.SLACK_SECONDS:
            return 0
        return 0 if clock.is_over(self.wake_at, LONGEST_WAIT) else self.wake_at - now

    @property
    def finished(self) -> bool:
        return self.awaits == "nothing"

    @property
    def held_by_host(self) -> bool:
        return not clock.is_over(self.host_until, HOLD_SECONDS)

    @property
    def url(self) -> str | None:
        repo = self.tracker or self.repo
        return f"{repo.url}/issues/{self.number}" if repo and self.number else None


class Text(Struct, frozen=True):
    title: str
    body: str
