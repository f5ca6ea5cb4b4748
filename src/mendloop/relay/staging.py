"""Everything that the planner puts on staging goes through the `landing` stage, as one commit on its tip."""

from mendloop.fix import commits
from mendloop.git import merge
from mendloop.git.mirror import Mirror
from mendloop.relay import accepting
from mendloop.relay.markers import Marker
from mendloop.relay.step import RelayStep

_MOST_BUILDS = 5
_SUBJECTS = {"plan": "Add the brief for issue", "fail": "Add a fix order for issue", "pass": "Accept the work on issue"}


def land(relay: RelayStep) -> None:
    step = relay.step
    mirror = relay.step.mirror
    handover = relay.handover
    there = mirror.fetch(step.origin, f"refs/heads/{relay.settings.staging}")
    tip = there or relay.case.base
    if handover.commit and mirror.is_ancestor(handover.commit, tip):
        _landed(relay, handover.commit)
    elif relay.is_beaten(tip):
        return
    elif handover.commit and mirror.resolve(f"{handover.commit}^") == tip:
        _push(relay, handover.commit, tip)
    elif handover.builds < _MOST_BUILDS:
        _build(relay, tip)
    else:
        relay.void(f"`{relay.settings.staging}` moved {_MOST_BUILDS} times while this was being made ready.")


def with_document(mirror: Mirror, tree: str, path: str, text: str) -> str:
    entry = "100644 blob " + mirror.text("hash-object", "-w", "--stdin", stdin=text.encode(errors="replace"))
    for name in reversed(path.split("/")):
        holder = mirror.text("mktree", "-z", stdin=f"{entry}\t{name}\0".encode())
        entry = f"040000 tree {holder}"
    return mirror.overlay(tree, holder, [path])


def _build(relay: RelayStep, tip: str) -> None:
    step = relay.step
    case = relay.case
    mirror = relay.step.mirror
    handover = relay.handover
    tree = mirror.tree(tip)
    parents = [tip]
    trailer = relay.trailer
    if accepted := handover.marker.outcome == "pass":
        merged = merge.merge(mirror, tip, relay.round.sha)
        if not merged.clean:
            accepting.reject(
                relay, f"It conflicts with {relay.settings.staging} in {', '.join(merged.conflicts[:20])}."
            )
            return
        tree = merged.tree
        parents = [tip, relay.round.sha]
        trailer = f"{trailer}\n{accepting.ACCEPTED}{relay.round.sha}"
    if handover.document:
        tree = with_document(mirror, tree, handover.path, step.get(handover.document, str))
    message = f"{_SUBJECTS[handover.marker.outcome]} {case.number}\n\n{trailer}\n"
    handover.commit = step.keep(mirror.commit(tree, parents, message, commits.author(step)))
    handover.builds += 1
    step.go("landing")
    if accepted and tip != case.base:
        case.base = tip
        case.attempt.head = handover.commit
        step.task.start = tip
        step.go("proving")


def _push(relay: RelayStep, commit: str, tip: str) -> None:
    accepted = relay.handover.marker.outcome == "pass"
    if not relay.is_current() or (accepted and not accepting.may_land(relay)):
        return
    relay.step.go("landing")
    if relay.push(commit, relay.settings.staging, tip, [tip, relay.round.sha] if accepted else [tip]):
        _landed(relay, commit)


def _landed(relay: RelayStep, commit: str) -> None:
    marker = relay.handover.marker
    named = {name: commit for name in ("base", "staging") if name in marker.fields}
    relay.handover.marker = Marker(marker.kind, marker.fields | named)
    relay.step.go("handing_over")
