"""Taking a turn back from a host agent. From there on, the case meets the same checks as after any other turn."""

import msgspec

from mendloop.cases.model import Case
from mendloop.fix import results, turns
from mendloop.kernel import words
from mendloop.kernel.errors import UsageError
from mendloop.kernel.progress import Progress
from mendloop.kernel.store import Store
from mendloop.relay import tick
from mendloop.relay.side import Side
from mendloop.relay.step import ROUNDS, RelayStep

_NEEDED = {"plan": ("brief", "question"), "review": ("verdict",)}


def report(store: Store, case: Case, turn: int, parts: dict[str, str], progress: Progress) -> tuple[Side, Case]:
    """Hand in a host's turn, and advance the case. Doing so again changes nothing, since that turn has ended."""
    held = ROUNDS.get(store, case.id.lower())
    if case.driver != tick.DRIVER or not (held and case.repo) or turn > case.turns:
        raise UsageError(f"{case.id} has no turn {turn} in a relay; `mendloop relay next` says what is due.")
    side = Side(store, case.repo, held.role, host=True)
    if case.attempt.turn and case.attempt.turn.number == turn:
        result = _result(case.attempt.turn.role, parts)

        def hand_in(relay: RelayStep) -> None:
            turns.hand_in_for_host(relay.step, turn, result)

        case = tick.act(side, case, progress, hand_in)
    return side, tick.drive(side, case, progress) if case.awaits in ("step", "turn") else case


def _result(role: str, parts: dict[str, str]) -> msgspec.Struct:
    shape = results.BY_ROLE[role]
    if strays := parts.keys() - set(shape.__struct_fields__):
        raise UsageError(f"A {role} turn takes no --{min(strays)}; leave it out.")
    given = {name: words.text(value, f"--{name}", required=False) for name, value in parts.items()}
    if role in _NEEDED and not any(map(given.get, _NEEDED[role])):
        raise UsageError(f"A {role} turn needs --{' or --'.join(_NEEDED[role])}; give it and report again.")
    return msgspec.convert(given, shape)
