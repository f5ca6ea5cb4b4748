"""The stages between rounds: reading the labels, taking the lock, and posting the hand-over."""

import msgspec

from mendloop.cases import events
from mendloop.cases.model import OWN_AGENT, Remark, Task
from mendloop.fix import discovery, open_case, trust
from mendloop.forges.text import visible
from mendloop.kernel import door
from mendloop.kernel.words import one_line
from mendloop.relay.flow import FLOW, LOCKS
from mendloop.relay.settings import Label
from mendloop.relay.step import RelayStep, Round


def look(relay: RelayStep) -> None:
    """Finish what the last round left undone, then take the next one if it is ours."""
    step = relay.step
    on_forge = relay.on_forge
    held = relay.round
    if has_ended(relay):
        return
    last = held.handover
    held.handover = None
    relay.case.attempt.turn = None
    state = on_forge.state
    if state and FLOW[state].worker == relay.side.role:
        _take(relay, state, last.marker.kind if last and last.posted and held.id == on_forge.round else None)
        return
    _release(relay)
    if state and on_forge.trouble and relay.side.has_work(on_forge.issue):
        relay.enter(state)
        step.ask("trouble", on_forge.trouble.question)
    else:
        rest(relay)
        if state is None:
            wanted = f"{relay.label('pilot')} and a state's label, both set by someone with write access"
            step.wait("forge", wanted, on_forge.patience)


def has_ended(relay: RelayStep) -> bool:
    if not relay.on_forge.issue.open:
        relay.case.attempt.bundles = {}
        relay.step.finish("closed", "The issue was closed.")
    elif "pilot" not in relay.on_forge.shown:
        _release(relay)
        relay.step.finish("cancelled", f"The label {relay.label('pilot')} was taken off.")
    return relay.case.finished


def rest(relay: RelayStep) -> None:
    shown = {name.casefold() for name in relay.round.labels}
    states = [label for label in FLOW if relay.side.names[label].casefold() in shown]
    relay.step.wait("forge", f"the {FLOW[states[-1]].worker} ({relay.side.names[states[-1]]})" if states else "a label")


def _take(relay: RelayStep, state: Label, posted: str | None) -> None:
    step = relay.step
    on_forge = relay.on_forge
    lock = FLOW[state].lock
    if on_forge.goes_to and not step.lacks("label"):
        relay.move(on_forge.goes_to)
        step.go("watching")
    elif lacking := step.lacks(*FLOW[state].scopes):
        relay.enter(state)
        question = f"The {relay.side.role} needs the grant {' and '.join(lacking)}, which only its operator can give."
        step.ask("grant", question, scopes=tuple(lacking))
    elif on_forge.trouble:
        relay.enter(state)
        relay.round.back = on_forge.trouble.back
        step.ask("trouble", on_forge.trouble.question)
    elif posted == "error":
        _release(relay)
        step.wait("retry", f"the next tick, after {on_forge.errors} void round(s)", relay.settings.interval)
    elif posted:
        step.ask("trouble", "Our hand-over comment was changed or deleted. Should the round be done again?")
    elif lock and not relay.round.locked and (left := _lock_left(relay, lock)) > 0:
        step.wait("forge", f"another runner, which holds {relay.label(lock)}", left)
    else:
        if relay.round.locked:  # It is from a round that was overtaken.
            _release(relay)
        relay.round = Round(role=relay.side.role, labels=relay.round.labels, updated_at=relay.round.updated_at)
        relay.enter(state)
        step.go("claiming")


def _lock_left(relay: RelayStep, lock: Label) -> float:
    return relay.on_forge.set_at.get(lock, 0) + relay.settings.lock_minutes * 60 - relay.side.forge.now()


def _release(relay: RelayStep) -> None:
    lock = FLOW[relay.round.state].lock if relay.round.locked else None
    if not relay.step.lacks("label"):
        relay.relabel("release", remove=relay.on_forge.spent | ({lock} if lock else set()))
        relay.round.locked = False


def claim(relay: RelayStep) -> None:
    """Take the round's lock and begin. The lock only spares a second runner its turn; git settles who delivers."""
    step = relay.step
    held = relay.round
    case = relay.case
    if not relay.is_current():
        return
    lock = FLOW[held.state].lock
    taking = step.forge.set_labels(case.number, f"relay lock {held.runner}", [relay.side.names[lock or held.state]], [])
    if not (lock and door.attempted(step.store, taking.key)):
        if lock and _lock_left(relay, lock) > 0:
            step.go("watching")
            return
        # An expired lock comes off first, since a lock's age is that of its label.
        relay.relabel("clear", remove={*FLOW, *LOCKS} - {held.state})
    if lock:
        step.send(taking)
        held.locked = True
        held.labels = sorted({*held.labels, relay.side.names[lock]})
    case.login = step.forge.me()
    case.agent_id = OWN_AGENT
    case.host_until = 0
    if relay.side.host:
        open_case.hold(step, "host")
    if held.resume == "starting":
        case.task = Task(kind="fix", start="", parents=[], trailer=relay.trailer)
        case.attempt.head = None
        case.attempt.proof = None
        case.attempt.session = None
        case.plan = None
        case.attempt.bundles = {}
    step.task.trailer = relay.trailer
    step.note(events.RoundBegun(round=held.id, role=held.role))
    step.go(held.resume)
    _listen(relay)


def _listen(relay: RelayStep) -> None:
    """Gather the text that may reach the agent. What people wrote after the relay's first marker is guidance."""
    step = relay.step
    case = relay.case
    issue = relay.on_forge.issue
    heard = relay.trust
    own = heard.person(issue.author)
    approved = trust.approve(issue.title, issue.body) if own else trust.approve(f"Issue {issue.number}", "")
    if not own:
        step.notice(
            f"Withheld from the agent: the issue's title and text, since {issue.author} is not a trusted account."
        )
    remarks: list[Remark] = []
    question: str | None = None
    case.guidance = []
    for note in relay.on_forge.notes:
        if note.marker:
            asked = visible(note.comment.body).strip().partition("\n")[0]
            question = f"The question: {asked}\n\nThe answer: " if note.marker.kind == "escalate" else ""
        elif (words := heard.words(note.comment)) and question is None:
            remarks.append(Remark(note.comment.author, words))
        elif words:
            case.guidance.append(step.put(f"{question}{words}"))
    case.title = one_line(approved.title, 250)
    case.issue = step.put(msgspec.structs.replace(approved, remarks=tuple(remarks)))
    if not (own or remarks or case.guidance):
        question = "The issue's author is not a trusted account, so no agent may read it. What is the task?"
        step.ask("question", question)


def hand_over(relay: RelayStep) -> None:
    """Post the comment that ends the round. The labels follow from it, so any runner can finish the move."""
    step = relay.step
    handover = relay.handover
    comment = relay.comment(handover.marker, step.get(handover.text, str))
    # One that we posted just before dying is only found again, which completes its record.
    if relay.is_current() or (relay.on_forge.ending(relay.round.id) and door.attempted(step.store, comment.key)):
        step.send(comment)
        handover.posted = True
    step.note(events.HandedOver(outcome=handover.marker.outcome), once=f"{relay.round.id} {relay.round.runner}")
    discovery.promote(step)
    step.go("watching")
