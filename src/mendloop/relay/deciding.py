"""A relay case at a gate: the question is posted on the issue, and the owner answers by setting a label."""

import re

from mendloop.cases.gate_kinds import GATE_KINDS
from mendloop.fix import decisions, prose, routes
from mendloop.forges.text import inert
from mendloop.kernel import gates
from mendloop.kernel.gates import Gate
from mendloop.relay import watching
from mendloop.relay.flow import SPEAKING
from mendloop.relay.markers import Marker
from mendloop.relay.step import RelayStep


def attend(relay: RelayStep) -> None:
    step = relay.step
    on_forge = relay.on_forge
    held = relay.round
    gate = gates.get(step.store, str(relay.case.gate))
    if watching.has_ended(relay):
        return
    settled = gate.status != "open" or decisions.is_granted(step.store, gate)
    ending = on_forge.ending(held.id)
    asked = ending is not None and ending.kind == "escalate"
    if held.id and on_forge.round == held.id:
        _before_the_move(relay, gate, settled, asked)
    elif not asked:
        _drop(relay)  # The issue moved on before anyone was asked.
    elif on_forge.state == "decide" and settled:
        if gate.answer:  # The other side must see it too.
            words = inert(step.get(gate.answer, str))
            step.send(step.forge.comment(relay.case.number, f"relay answer {gate.id}", words, marked=False))
        relay.move(held.back)
        step.wait("step", gate.question)
    elif on_forge.state in ("decide", None):
        relay.relabel("tidy", remove=on_forge.spent)
        held.asked = gate.id
        held.locked = False
        step.wait("gate", gate.question, on_forge.patience)
    elif settled:
        _go_on(relay, gate)
    elif (
        gate.scopes
        or on_forge.state != held.back
        or (GATE_KINDS[gate.kind].needs_explicit_yes and not _is_approved(relay, gate))
    ):
        _go_on(relay, gates.close(step.store, gate.id, "void"))  # A label never grants: the stage asks again.
    else:
        _go_on(relay, gates.close(step.store, gate.id, "approved", "label"))


def _before_the_move(relay: RelayStep, gate: Gate, settled: bool, asked: bool) -> None:
    step = relay.step
    if settled and not asked:
        decisions.attend(step)
        if gate.answer:
            step.go("watching")
    elif step.lacks(*SPEAKING):
        step.wait("gate", gate.question)
    elif relay.on_forge.goes_to and not asked:
        _drop(relay)  # Another runner has delivered.
    else:
        text = _question(relay, gate)
        relay.draft("question.md", f"{text}\n")
        step.send(relay.comment(Marker("escalate"), text))
        relay.move("decide")
        relay.round.asked = gate.id
        step.wait("step" if settled else "gate", gate.question)


def _question(relay: RelayStep, gate: Gate) -> str:
    asked = inert(prose.fit_to_store(re.sub(r"^@\S+, ", "", gate.question), 1500))
    swap = f"replace {relay.label('decide')} with {relay.label(relay.round.back)}"
    if gate.scopes:
        how = f"The operator of the {relay.side.role} can run `mendloop approve {gate.id}`; the label then returns."
    elif GATE_KINDS[gate.kind].needs_explicit_yes:
        how = f"To approve, reply `/mendloop approve` and {swap}. With any other reply, that label tries again."
    else:
        how = f"Reply here, then {swap}, or with the label of another state."
    return f"@{relay.side.owner} {asked}\n\n{how}"


def _is_approved(relay: RelayStep, gate: Gate) -> bool:
    for note in reversed(relay.on_forge.notes):
        if note.marker:
            break
        if reply := decisions.read_reply(relay.side.trust.words(note.comment), gate):
            return reply[0] == "approved"
    return False


def _drop(relay: RelayStep) -> None:
    decisions.leave(relay.step)
    relay.step.go("watching")


def _go_on(relay: RelayStep, gate: Gate) -> None:
    """Go on after a gate. Work in progress is kept if the issue is back where it was, with no hand-over meanwhile."""
    step = relay.step
    on_forge = relay.on_forge
    held = relay.round
    stage = relay.case.stage
    decisions.attend(step)
    again = gate.kind in ("leak", "question") or (gate.kind == "publish" and gate.status != "approved")
    same = (on_forge.state, on_forge.progress) == (held.state, held.progress) and stage not in ("watching", "claiming")
    step.go("watching")
    if not same or (again and (held.role == "planner" or not relay.case.attempt.head)):
        return
    relay.enter(held.state)
    held.resume = stage
    held.locked = False
    if again:
        routes.send_back(step, gate.question)
        held.resume = "fixing"
    step.go("claiming")
