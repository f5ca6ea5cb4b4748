"""What can happen to a case. Each Struct is the data of one kind of event, which its tag names."""

from msgspec import Struct


class Opened(Struct, tag="opened"):
    by: str = ""


class Admitted(Struct, tag="admitted"):
    base: str


class TurnEnded(Struct, tag="turn"):
    number: int = 0
    role: str = ""
    status: str = ""
    seconds: float = 0
    tokens: int | None = None
    cost: float | None = None


class Recovered(Struct, tag="recovered"):
    """mendloop's process died during this turn, so the turn starts over."""

    turn: int = 0


class Failed(Struct, tag="error", tag_field="kind"):
    stage: str = ""
    type: str = ""


class Routed(Struct, tag="route"):
    route: str
    reproduced: str | None


class Judged(Struct, tag="proof"):
    verdict: str = ""
    head: str = ""
    seconds: float = 0
    full_runs: int = 0


class Reviewed(Struct, tag="review"):
    """An agent reviewed a commit."""

    verdict: str
    head: str


class PullOpened(Struct, tag="pull_opened"):
    url: str | None = None
    verdict: str = ""


class PullAdopted(Struct, tag="pull_adopted"):
    url: str | None = None


class ChecksEnded(Struct, tag="ci"):
    head: str = ""
    state: str = ""


class FirstReview(Struct, tag="first_review"):
    """A person reviewed the pull request for the first time."""


class IssueLinked(Struct, tag="issue_link"):
    state: str


class RepairBegun(Struct, tag="repair"):
    cause: str = ""
    head: str = ""


class RepairPushed(Struct, tag="repair_pushed"):
    head: str
    cause: str


class CommitsTakenIn(Struct, tag="commits_taken_in"):
    head: str = ""


class Stranded(Struct, tag="stranded"):
    """A commit of ours will not be published."""

    head: str


class BaseMoved(Struct, tag="base_moved"):
    base: str


class BaseRewritten(Struct, tag="base_changed"):
    branch: str
    base: str


class Paused(Struct, tag="paused"):
    pass


class Resumed(Struct, tag="resumed"):
    pass


class RoundBegun(Struct, tag="round"):
    round: str
    role: str


class HandedOver(Struct, tag="handed_over"):
    outcome: str = ""


class Finished(Struct, tag="finished"):
    stage: str = ""
    route: str | None = None
    issue_closed: bool | None = None
