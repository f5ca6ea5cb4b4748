"""Reading a pull request's facts from its forge and from git, for both the monitor and `pr-lifecycle`."""

import time
from collections.abc import Collection, Sequence
from fnmatch import fnmatchcase

from msgspec import Struct

from mendloop.cases.lifecycle import ChecksState, Facts
from mendloop.fix import feedback, holds
from mendloop.fix.feedback import Feedback
from mendloop.fix.trust import Trust
from mendloop.forges.base import Forge
from mendloop.forges.model import Check, Protection, Pull, ci_state
from mendloop.git import merge
from mendloop.git.repo import Repo

# With no check this long after a push, the repository is taken to have none.
_CHECKS_EXPECTED_WITHIN = 3600


class History(Struct, frozen=True, kw_only=True):
    """What the forge's page does not say of a pull request. The mirror holds its commits."""

    head: str
    pushed_at: float
    base: str
    """The commit at which it leaves its base branch."""
    base_tip: str
    base_has_lost_commits: bool = False
    own_comments: Collection[str] = ()
    handled: Collection[str] = ()
    """The fingerprints of the feedback and the failed checks that have been dealt with."""
    heard_until: float = 0


class Reading(Struct, frozen=True):
    facts: Facts
    head: str
    checks: Sequence[Check]
    failures: list[Check]
    feedback: Feedback
    must_be_up_to_date: bool


def read_facts(forge: Forge, mirror: Repo, trust: Trust, pull: Pull, history: History) -> Reading:
    """Read the facts of an open pull request."""
    protection = forge.protection(pull.base_branch)
    checks = forge.checks(history.head)
    failures, mended_on_base = _own_failures(forge, checks, history)
    comments = feedback.plain_comments(forge, pull.number, history.own_comments)
    reader = feedback.Reader(trust, history.handled, history.heard_until)
    said = reader.read(forge, pull.number, history.head, comments)
    approved = said.approvals >= max(protection.required_approvals, 1)
    stale = not history.base_has_lost_commits and (
        mended_on_base or must_merge_base(mirror, history.head, history.base_tip, protection.up_to_date)
    )
    facts = Facts(
        draft=pull.draft,
        # Reading the whole conversation costs requests, so that is done only where it could stop a merge.
        hold=holds.anywhere(forge, trust, pull, comments) if approved else holds.on_pull(pull),
        stale=stale,
        ci=_checks_state(checks, protection, history.pushed_at),
        failures=len(failures),
        corrections=len(said.requests),
        changes_requested=said.changes_requested,
        approved=approved,
    )
    return Reading(facts, history.head, checks, failures, said, protection.up_to_date)


def must_merge_base(mirror: Repo, head: str, base_tip: str, must_be_up_to_date: bool) -> bool:
    """Whether the base must be merged in. Git is asked, since a forge's `mergeable` also means "still checking"."""
    if mirror.is_ancestor(base_tip, head):
        return False
    return must_be_up_to_date or not merge.merge(mirror, head, base_tip).clean


def fingerprint(head: str, check: Check) -> str:
    return f"{head[:12]} {check.name}"


def _checks_state(checks: Sequence[Check], protection: Protection, pushed_at: float) -> ChecksState:
    state = ci_state(checks)
    awaited = any(not any(fnmatchcase(c.name, name) for c in checks) for name in protection.required_checks)
    if state == "none" and (awaited or time.time() - pushed_at < _CHECKS_EXPECTED_WITHIN):
        return "not_yet"
    return "pending" if state == "passed" and awaited else state


def _own_failures(forge: Forge, checks: Sequence[Check], history: History) -> tuple[list[Check], bool]:
    """Return the failed checks that do not fail on the base, and whether merging the base in should mend one."""
    failed = [c for c in checks if c.state == "failed" and fingerprint(history.head, c) not in history.handled]
    if not failed:
        return [], False
    # The newest result of each check on the base branch counts. The checks of its tip may not have finished yet.
    then = _ended_jobs(forge, history.base)
    now = then if history.base_tip == history.base else then | _ended_jobs(forge, history.base_tip)
    own = [check for check in failed if now.get(_job(check)) != "failed"]
    return own, any(then.get(_job(check)) == "failed" for check in own)


def _ended_jobs(forge: Forge, commit: str) -> dict[str, str]:
    return {_job(check): check.state for check in forge.checks(commit) if check.state != "pending"}


def _job(check: Check) -> str:
    """Return a check's name without the event that Gitea Actions adds to it."""
    return check.name.removesuffix(" (pull_request)").removesuffix(" (push)")
