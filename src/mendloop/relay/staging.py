"""Everything that the planner puts on staging goes through the `landing` stage, as one commit on its tip."""

from mendloop.fix import commits
from mendloop.git import merge
from mendloop.git.mirror import Mirror
from mendloop.relay import accepting
from mendloop.relay.leg import Leg
from mendloop.relay.markers import Marker

_MOST_BUILDS = 5
_SUBJECTS = {"plan": "Add the brief for issue", "fail": "Add a fix order for issue", "pass": "Accept the work on issue"}


def land(leg: Leg) -> None:
    work, mirror, parcel = leg.work, leg.work.mirror, leg.parcel
    there = mirror.fetch(work.origin, f"refs/heads/{leg.settings.staging}")
    tip = there or leg.case.base
    if parcel.commit and mirror.is_ancestor(parcel.commit, tip):
        _landed(leg, parcel.commit)
    elif leg.is_beaten(tip):
        return
    elif parcel.commit and mirror.resolve(f"{parcel.commit}^") == tip:
        _push(leg, parcel.commit, tip)
    elif parcel.builds < _MOST_BUILDS:
        _build(leg, tip)
    else:
        leg.void(f"`{leg.settings.staging}` moved {_MOST_BUILDS} times while this was being made ready.")


def with_document(mirror: Mirror, tree: str, path: str, text: str) -> str:
    entry = "100644 blob " + mirror.text("hash-object", "-w", "--stdin", stdin=text.encode(errors="replace"))
    for name in reversed(path.split("/")):
        holder = mirror.text("mktree", "-z", stdin=f"{entry}\t{name}\0".encode())
        entry = f"040000 tree {holder}"
    return mirror.overlay(tree, holder, [path])


def _build(leg: Leg, tip: str) -> None:
    work, case, mirror, parcel = leg.work, leg.case, leg.work.mirror, leg.parcel
    tree, parents, trailer = mirror.tree(tip), [tip], leg.trailer
    if accepted := parcel.marker.outcome == "pass":
        merged = merge.merge(mirror, tip, leg.round.sha)
        if not merged.clean:
            accepting.reject(leg, f"It conflicts with {leg.settings.staging} in {', '.join(merged.conflicts[:20])}.")
            return
        tree, parents, trailer = merged.tree, [tip, leg.round.sha], f"{trailer}\n{accepting.ACCEPTED}{leg.round.sha}"
    if parcel.document:
        tree = with_document(mirror, tree, parcel.path, work.get(parcel.document, str))
    message = f"{_SUBJECTS[parcel.marker.outcome]} {case.number}\n\n{trailer}\n"
    parcel.commit = work.keep(mirror.commit(tree, parents, message, commits.author(work)))
    parcel.builds += 1
    work.go("landing")
    if accepted and tip != case.base:
        case.base, case.head, work.task.start = tip, parcel.commit, tip
        work.go("proving")


def _push(leg: Leg, commit: str, tip: str) -> None:
    accepted = leg.parcel.marker.outcome == "pass"
    if not leg.is_current() or (accepted and not accepting.may_land(leg)):
        return
    leg.work.go("landing")
    if leg.push(commit, leg.settings.staging, tip, [tip, leg.round.sha] if accepted else [tip]):
        _landed(leg, commit)


def _landed(leg: Leg, commit: str) -> None:
    marker = leg.parcel.marker
    named = {name: commit for name in ("base", "staging") if name in marker.fields}
    leg.parcel.marker = Marker(marker.kind, marker.fields | named)
    leg.work.go("handing_over")
