"""Finding reasons not to fix an issue. The decision is made from complete evidence, or not at all."""

import re
import time
from collections.abc import Sequence
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from mendloop.cases.model import Remark
from mendloop.cases.reported import Candidate, Preflight
from mendloop.fix.trust import Trust
from mendloop.forges.base import Forge
from mendloop.forges.model import Comment, Issue, Mention, Pull
from mendloop.kernel.home import digest

_DECLINED_LABEL = re.compile(r"(.*[/:] ?)?(won'?t.?fix|invalid|duplicate|by.design|not.planned)", re.IGNORECASE)
_OBJECTION = re.compile(
    r"won['’]?t.?fix|(will|should) not (be )?(fix|chang)|not going to (fix|change)|by design|not a bug"
    r"|(work(s|ing)|is) as (intended|designed)|(intended|expected) behaviou?r,? (so|and|not)"
    r"|this is (intended|intentional)|duplicate of"
    r"|(do not|don['’]t) ((fix|change|touch|work on) (this|it)|(open|send|submit) an? (PR|pull))"
    r"|no (PRs|pull requests)|I(['’]m| am) (already )?working on (this|it)|不(要|用|需要|会)修|不是\s*bug|设计如此",
    re.IGNORECASE,
)


class Obstacle(Struct, frozen=True):
    action: Literal["stop", "ask", "adopt"]
    key: str
    """A person who has waived this key is not asked about it again."""
    reason: str
    pull: Pull | None = None


ARCHIVED = Obstacle("stop", "archived", "The repository is archived.")


class IssueEvidence(Struct, frozen=True, kw_only=True):
    issue: Issue
    archived: bool = False
    mentions: Sequence[Mention] = ()
    remarks: Sequence[Remark] = ()
    """What maintainers have said."""
    comments: Sequence[Candidate] = ()
    """The same comments, by name and revision."""


def gather(forge: Forge, trust: Trust, number: int) -> IssueEvidence:
    issue = forge.issue(number)
    heard = [(comment, words) for comment in forge.comments(number) if (words := trust.words(comment))]
    return IssueEvidence(
        issue=issue,
        mentions=forge.mentions(number),
        remarks=[Remark(comment.author, words) for comment, words in heard],
        comments=[_as_candidate(comment) for comment, _ in heard],
    )


def obstacles(
    evidence: IssueEvidence, ours: Sequence[Pull] = (), resolutions: Sequence[Candidate] = ()
) -> list[Obstacle]:
    """List the obstacles, most decisive first. `ours` are our pull requests. A caller's `resolutions` only add more."""
    issue = evidence.issue
    mentions = evidence.mentions
    if evidence.archived:
        return [ARCHIVED]
    if not issue.open:
        return [Obstacle("stop", "closed", "The issue is closed.")]
    if live := next((pull for pull in ours if pull.state == "open"), None):
        return [Obstacle("adopt", "ours", f"Our pull request {live.url} is open.", live)]
    rivals = [m.pull for m in mentions if m.closes and m.pull.state != "closed" and m.pull not in ours]
    found = [Obstacle("stop", "rival", f"{pull.url} ({pull.state}) already fixes it.", pull) for pull in rivals]
    found += [Obstacle("ask", f"pull {p.number}", f"Our earlier pull request {p.url} was {p.state}.", p) for p in ours]
    found += [
        Obstacle("ask", f"label {label}", f"The issue is labelled `{label}`.")
        for label in issue.labels
        if _DECLINED_LABEL.fullmatch(label)
    ]
    for remark in evidence.remarks:
        if said := _OBJECTION.search(remark.text):
            reason = f'A comment by {remark.author} reads like an objection ("{said[0]}").'
            found.append(Obstacle("ask", f"comment {digest(remark.text)[:12]}", reason))
    for said_of in resolutions:
        if said_of.outcome in ("skip", "comment_only", "implementation"):
            reason = f"A caller of `workflow-plan` has resolved {said_of.ref} as `{said_of.outcome}`."
            found.append(Obstacle("ask", f"resolved {said_of.ref} {said_of.revision}", reason))
    return found


def assess(evidence: IssueEvidence, resolutions: Sequence[Candidate]) -> Preflight:
    """Run the preflight for a caller, which must itself read and resolve each pull request and comment."""
    found = obstacles(replace(evidence, remarks=()))
    if found and found[0].action == "stop":
        return Preflight("terminal", "reuse_existing_pr" if found[0].pull else "skip", found[0].reason)
    pulls = [
        Candidate("closed_pr" if m.pull.state == "closed" else "pr_revision", f"pull_{m.pull.number}", m.pull.head)
        for m in evidence.mentions
    ]
    labels = [Candidate("maintainer_comment", obstacle.key, "present") for obstacle in found]
    return settle(list(dict.fromkeys([*pulls, *evidence.comments, *labels])), resolutions)


def settle(found: Sequence[Candidate], resolutions: Sequence[Candidate]) -> Preflight:
    """Decide the preflight from the candidates and resolutions. A resolution counts only for the revision it names."""
    said = {(one.kind, one.ref, one.revision): one for one in resolutions if one.outcome}
    candidates = tuple(said.get((one.kind, one.ref, one.revision), one) for one in found)
    by_outcome = {one.outcome: one for one in candidates}
    if one := by_outcome.get("implementation"):
        return Preflight("terminal", "reuse_existing_pr", f"{one.ref} already fixes it.", candidates)
    if one := by_outcome.get("skip"):
        return Preflight("terminal", "skip", f"{one.ref} rules a fix out.", candidates)
    if None in by_outcome:
        reason = "Read each of `pending`, and give its outcome with --candidate-resolution-json."
        return Preflight("verification_required", None, reason, candidates)
    if one := by_outcome.get("comment_only"):
        return Preflight("admitted", "comment_only", f"{one.ref} leaves room only for a comment.", candidates)
    return Preflight("admitted", "proceed", "Nothing stands in the way.", candidates)


def _as_candidate(comment: Comment) -> Candidate:
    edited = time.gmtime(comment.updated_at or comment.created_at)
    return Candidate("maintainer_comment", comment.url or comment.id, time.strftime("%Y-%m-%dT%H:%M:%SZ", edited))
