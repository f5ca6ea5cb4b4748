"""The kinds of gate, and how each can be decided: in the terminal, on the board, on a forge or in a chat."""

from typing import Literal

from msgspec import Struct

GateName = Literal[
    "intake",
    "question",
    "publish",
    "grant",
    "sandbox",
    "leak",
    "environment",
    "test_settings",
    "packages",
    "agent",
    "attempts",
    "budget",
    "errors",
    "rounds",
    "declined",
    "adopted",
    "rewritten",
    "merge",
    "trouble",
    "deploy",
]


class GateKind(Struct, frozen=True):
    title: str
    approvable: bool = True
    """Whether it can be approved. False where a plain yes means nothing."""
    takes_words: bool = True
    """Whether it can be answered in words. False where it asks only for a grant."""
    grants_for_goal: bool = False
    """What an approval grants holds for the whole goal."""
    any_comment_answers: bool = False
    """A comment by someone with write access is the answer, even without `/mendloop answer`."""
    answer_starts_turn: bool = True
    """Whether an answer starts a turn. If not, it is only kept for later turns."""
    about_the_machine: bool = False
    """It is about a fault of the machine. Running `fix` again means that this is mended, and closes the gate."""
    needs_explicit_yes: bool = False
    """Approving lets work through, so a relay's label alone is not taken for an approval."""


GATE_KINDS: dict[str, GateKind] = {
    "intake": GateKind("Still wanted?"),
    "question": GateKind("Question", approvable=False, any_comment_answers=True),
    "publish": GateKind("Ready to publish", needs_explicit_yes=True),
    "grant": GateKind("Permission", takes_words=False),
    "sandbox": GateKind("No sandbox", takes_words=False, grants_for_goal=True, about_the_machine=True),
    "leak": GateKind("Secret blocked", approvable=False),
    "environment": GateKind("Tests cannot run", about_the_machine=True, needs_explicit_yes=True),
    "test_settings": GateKind("Run the tests this way?", needs_explicit_yes=True),
    "packages": GateKind("New dependency", needs_explicit_yes=True),
    "agent": GateKind("Agent stopped", about_the_machine=True),
    "attempts": GateKind("Out of tries"),
    "budget": GateKind("Out of budget", answer_starts_turn=False),
    "errors": GateKind("Keeps failing", answer_starts_turn=False, about_the_machine=True),
    "rounds": GateKind("Out of repairs", answer_starts_turn=False),
    "declined": GateKind("Feedback declined", any_comment_answers=True),
    "adopted": GateKind("Commits were added"),
    "rewritten": GateKind("Base rewritten", answer_starts_turn=False),
    "merge": GateKind("Merge anyway?", answer_starts_turn=False),
    "deploy": GateKind("Not deployed"),
    "trouble": GateKind("Relay is stuck"),
}
