"""What the rest of mendloop knows of an agent: a turn goes in, an outcome comes out."""

from pathlib import Path
from typing import TYPE_CHECKING, Generic, Literal, Protocol, TypeVar

from msgspec import Struct

if TYPE_CHECKING:
    from mendloop.kernel.home import Home
    from mendloop.kernel.progress import Progress
    from mendloop.process.sandbox import Sandbox

R = TypeVar("R")

Role = Literal["setup", "plan", "fix", "review"]
Status = Literal["done", "denied", "broken_result", "api_error", "unavailable", "timed_out", "over_limit", "crashed"]

LOG = "agent.log"
"""The agent's live output, in the turn's folder."""
ERROR_LOG = "agent-errors.log"


class Usage(Struct, frozen=True):
    """What a turn consumed. A field is None where the agent does not report it, which does not mean free."""

    tokens: int | None = None
    cost: float | None = None
    """In US dollars."""


class Session(Struct, frozen=True):
    """A conversation that a later turn, in the same role and at the same tree path, can resume."""

    id: str
    agent: str
    total: Usage = Usage()


class Turn(Struct, Generic[R]):
    role: Role
    prompt: str
    """The whole prompt. It must stand on its own, because the conversation may be gone."""
    result: type[R]
    """The Struct that the answer must fit. The agent is told its schema, descriptions included."""
    tree: Path
    folder: Path
    """The run folder, for logs. The agent cannot see it."""
    timeout: float
    session: Session | None = None
    budget: float | None = None
    """The most it may spend, in US dollars, for an agent that can stop itself at a limit."""
    env: dict[str, str] = {}
    readable: list[Path] = []
    writable: list[Path] = []


class Outcome(Struct, Generic[R]):
    status: Status
    """`unavailable` is a provider's rate limit or outage: a wait, not a failed attempt."""
    result: R | None = None
    """The parsed answer. With `done`, it is None only from the command agent, in the roles fix and plan."""
    text: str = ""
    """The agent's last message, cut to a limit."""
    detail: str = ""
    """One sentence for a person."""
    session: Session | None = None
    usage: Usage = Usage()
    """The usage of this turn alone, not of the whole conversation."""
    seconds: float = 0
    retry_after: float | None = None


class Health(Struct, frozen=True):
    name: str
    installed: bool
    version: str | None = None
    logged_in: bool | None = None
    """Whether there is a key or a login; the provider is not asked. None where we cannot tell."""
    remedy: str | None = None
    """What a person should do to make it work. None if nothing is wrong."""


class Agent(Protocol):
    name: str

    def take(self, turn: Turn[R], sandbox: "Sandbox", home: "Home", progress: "Progress") -> Outcome[R]: ...

    def health(self, home: "Home") -> Health: ...

    def remember_secrets(self, home: "Home") -> None:
        """Tell `kernel.secrets` the agent's key and login tokens, so that the content scan knows them by value."""
