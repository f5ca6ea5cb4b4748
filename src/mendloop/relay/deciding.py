"""A relay case at a gate: the question goes on the issue, and the owner's label brings the answer back."""

import re

from mendloop.fix import gating, prose, routes
from mendloop.forges.text import inert
from mendloop.kernel import gates
from mendloop.kernel.gates import Gate
from mendloop.relay import watching
from mendloop.relay.flow import SPEAKING
from mendloop.relay.leg import Leg
from mendloop.relay.markers import Marker

# A yes to these lets something through, so a label that came back with a "no" must not be taken for one.
_WEIGHTY = ("publish", "environment")


def attend(leg: Leg) -> None:
    work, place, held = leg.work, leg.place, leg.round
    gate = gates.get(work.store, str(leg.case.gate))
    if watching.has_ended(leg):
        return
    settled = gate.status != "open" or gating.is_granted(work.store, gate)
    ending = place.ending(held.id)
    asked = ending is not None and ending.kind == "escalate"
    if held.id and place.round == held.id:
        _before_the_move(leg, gate, settled, asked)
    elif not asked:
        _drop(leg)  # The issue moved on before anyone was asked.
    elif place.state == "decide" and settled:
        if gate.answer:  # The other side must hear it too.
            words = inert(work.get(gate.answer, str))
            work.send(work.forge.comment(leg.case.number, f"relay answer {gate.id}", words, marked=False))
        leg.move(held.back)
        work.wait("step", gate.question)
    elif place.state in ("decide", None):
        leg.relabel("tidy", remove=place.spent)
        held.asked, held.locked = gate.id, False
        work.wait("gate", gate.question, place.patience)
    elif settled:
        _go_on(leg, gate)
    elif gate.scopes or place.state != held.back or (gate.kind in _WEIGHTY and not _is_approved(leg, gate)):
        _go_on(leg, gates.close(work.store, gate.id, "void"))  # A label never grants: the stage asks again.
    else:
        _go_on(leg, gates.close(work.store, gate.id, "approved", "label"))


def _before_the_move(leg: Leg, gate: Gate, settled: bool, asked: bool) -> None:
    work = leg.work
    if settled and not asked:
        gating.attend(work)
        if gate.answer:
            work.go("watching")
    elif work.lacks(*SPEAKING):
        work.wait("gate", gate.question)
    elif leg.place.goes_to and not asked:
        _drop(leg)  # Another runner has delivered.
    else:
        text = _question(leg, gate)
        leg.draft("question.md", f"{text}\n")
        work.send(leg.comment(Marker("escalate"), text))
        leg.move("decide")
        leg.round.asked = gate.id
        work.wait("step" if settled else "gate", gate.question)


def _question(leg: Leg, gate: Gate) -> str:
    asked = inert(prose.fit_to_store(re.sub(r"^@\S+, ", "", gate.question), 1500))
    swap = f"replace {leg.label('decide')} with {leg.label(leg.round.back)}"
    if gate.scopes:
        how = f"The operator of the {leg.side.role} can run `mendloop approve {gate.id}`; the label then returns."
    elif gate.kind in _WEIGHTY:
        how = f"To approve, reply `/mendloop approve` and {swap}. With any other reply, that label tries again."
    else:
        how = f"Reply here, then {swap}, or with the label of another state."
    return f"@{leg.side.owner} {asked}\n\n{how}"


def _is_approved(leg: Leg, gate: Gate) -> bool:
    for note in reversed(leg.place.notes):
        if note.marker:
            break
        if reply := gating.read_reply(leg.side.trust.words(note.comment), gate):
            return reply[0] == "approved"
    return False


def _drop(leg: Leg) -> None:
    gating.leave(leg.work)
    leg.work.go("watching")


def _go_on(leg: Leg, gate: Gate) -> None:
    """Work in progress is kept if the issue came back to where it was, and nothing was handed over meanwhile."""
    work, place, held, stage = leg.work, leg.place, leg.round, leg.case.stage
    gating.attend(work)
    again = gate.kind in ("leak", "question") or (gate.kind == "publish" and gate.status != "approved")
    same = (place.state, place.progress) == (held.state, held.progress) and stage not in ("watching", "claiming")
    work.go("watching")
    if not same or (again and (held.role == "planner" or not leg.case.head)):
        return
    leg.enter(held.state)
    held.resume, held.locked = stage, False
    if again:
        routes.send_back(work, gate.question)
        held.resume = "fixing"
    work.go("claiming")
