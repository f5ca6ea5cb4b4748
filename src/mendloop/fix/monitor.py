"""The stage that follows a pull request: read its present state, decide by the table, act."""

import random
import time
from collections.abc import Sequence
from fnmatch import fnmatchcase

from mendloop.fix import aids, closeout, feedback, lifecycle, repairs
from mendloop.fix.lifecycle import Facts
from mendloop.fix.model import Cause
from mendloop.fix.results import FixResult
from mendloop.fix.work import Work
from mendloop.forges.base import Forge
from mendloop.forges.model import Check, Protection, Pull, ci_state
from mendloop.forges.text import visible
from mendloop.git import merge
from mendloop.kernel import door
from mendloop.kernel.errors import RefusedError, UnavailableError
from mendloop.proof.excerpt import around_failure

# With no check this long after a push, the repository is taken to have none.
_CHECKS_EXPECTED_WITHIN = 3600
# A quick check can end before a slow one has reported at all, so a second look follows each change.
_SECOND_LOOK = 300
# A sweep cannot see everything, so a full look recurs.
_SLOW_LOOK = (2 * 3600, 4 * 3600)
_LONGEST_LOG = 8000


def look(work: Work) -> None:
    case, forge, published = work.case, work.forge, work.published
    case.task, case.turn = None, None
    pull = forge.pull(published.number)
    if pull.state != "open":
        _record_own_merge(work, pull)
        closeout.close(work, pull)
        return
    head = published.head if pull.head == published.head else _true_head(work)
    case.base_branch = pull.base_branch
    protection = forge.protection(pull.base_branch)
    published.strict = protection.up_to_date
    published.base_tip = work.mirror.fetch(work.origin, f"refs/heads/{pull.base_branch}") or case.base
    checks = forge.checks(head)
    failures, mended_on_base = _failures(work, head, checks)
    said = feedback.read(work, head)
    facts = Facts(
        draft=pull.draft,
        moved=head != published.head or published.unjudged,
        stale=mended_on_base or is_stale(work, published.base_tip),
        ci=_ci(work, checks, protection),  # type: ignore[arg-type]
        failures=len(failures),
        corrections=len(said.causes),
        changes_requested=said.changes_requested,
        approved=said.approvals >= max(protection.required_approvals, 1),
        proven=published.verdict == "proven",
        rounds_left=published.rounds < work.rules.rounds,
        may_merge=not work.lacks("merge"),
    )
    case.bundles = {}
    _record(work, facts, checks, said)
    _read_back_link(work)
    decision = lifecycle.decide(facts)
    match decision.action:
        case "take_in":
            repairs.adopt(work, head)
        case "ask":
            work.ask(
                "rounds", f"{work.owner}, {pull.url} needs more than {published.rounds} repairs. Approve for more."
            )
        case "merge_base":
            repairs.merge_base(work)
        case "repair_ci":
            repairs.begin(work, "ci", [_explain(work, head, check) for check in failures[:10]])
        case "correct":
            repairs.begin(work, "feedback", said.causes)
        case "merge":
            _merge(work, head)
        case _:
            _wait(work, pull, decision.reason)


def is_stale(work: Work, base_tip: str) -> bool:
    """Git's own answer, since a forge's `mergeable` also means "still checking"."""
    head = work.published.head
    if base_tip == work.case.base or work.mirror.is_ancestor(base_tip, head):
        return False
    return work.published.strict or not merge.merge(work.mirror, head, base_tip).clean


def _true_head(work: Work) -> str:
    """A forge can lag behind a push, ours included."""
    head = work.mirror.fetch(work.destination, f"refs/heads/{work.case.branch}")
    if head is None:
        raise UnavailableError(f"The branch {work.case.branch} is gone from the forge; restore it, or cancel the case.")
    return head


def _ci(work: Work, checks: Sequence[Check], protection: Protection) -> str:
    state = ci_state(checks)
    awaited = any(not any(fnmatchcase(c.name, name) for c in checks) for name in protection.required_checks)
    if state == "none" and (awaited or time.time() - work.published.head_at < _CHECKS_EXPECTED_WITHIN):
        return "not_yet"
    return "pending" if state == "passed" and awaited else state


def _failures(work: Work, head: str, checks: Sequence[Check]) -> tuple[list[Check], bool]:
    """The failed checks that are ours to repair, and whether merging the base in should mend another."""
    published = work.published
    failed = [c for c in checks if c.state == "failed" and _fingerprint(head, c) not in published.handled]
    if not failed:
        return [], False
    # The newest word on each check of the base branch counts. Its tip may not have finished yet.
    then = ended(work.forge, work.case.base)
    now = then if published.base_tip == work.case.base else then | ended(work.forge, published.base_tip)
    ours = [check for check in failed if now.get(job(check)) != "failed"]
    return ours, any(then.get(job(check)) == "failed" for check in ours)


def ended(forge: Forge, commit: str) -> dict[str, str]:
    """How each job that has finished on a commit came out."""
    return {job(check): check.state for check in forge.checks(commit) if check.state != "pending"}


def job(check: Check) -> str:
    """Gitea Actions adds the event to a job's name."""
    return check.name.removesuffix(" (pull_request)").removesuffix(" (push)")


def _fingerprint(head: str, check: Check) -> str:
    return f"{head[:12]} {check.name}"


def _explain(work: Work, head: str, check: Check) -> Cause:
    try:
        log = work.forge.check_log(check)
    except (RefusedError, UnavailableError):
        log = None
    parts = [visible(check.summary)[:2000], around_failure(log, _LONGEST_LOG) if log else "No log is available."]
    return Cause(
        _fingerprint(head, check), f"the failed check {check.name}", work.put("\n\n".join(parts)), insists=True
    )


def _record(work: Work, facts: Facts, checks: Sequence[Check], said: feedback.Feedback) -> None:
    published, state = work.published, ci_state(checks)
    published.settling = state != published.ci
    if published.settling:
        published.ci_at = time.time()
    published.ci, published.ready = state, facts.mergeable
    published.unsettled = facts.ci in ("not_yet", "pending") or any(check.state == "pending" for check in checks)
    if state in ("passed", "failed") and not facts.moved:
        work.note("ci", key=f"{published.head} {state}", head=published.head, state=state)
    if said.approvals or said.changes_requested or said.causes:
        work.note("first_review", key="once")


def _read_back_link(work: Work) -> None:
    """Whether the forge took our `Fixes #N` as meant. It can be slow to, so this is asked until it has."""
    case, published = work.case, work.published
    if not (published.linked or case.tracker) and case.draft and work.get(case.draft, FixResult).complete:
        published.linked = case.number in work.forge.closing_issues(published.number)
        work.note("issue_link", key=str(published.linked), state="closes" if published.linked else "missing")


def _merge(work: Work, head: str) -> None:
    published = work.published
    try:
        work.send(work.forge.merge(published.number, head, work.rules.merge_method))
    except RefusedError:
        # Not every forge shows that its base demands an up-to-date branch, until it refuses.
        if work.case.errors and not work.mirror.is_ancestor(published.base_tip, head):
            repairs.merge_base(work)
            return
        raise
    work.go("monitoring")


def _record_own_merge(work: Work, pull: Pull) -> None:
    """If we died before its receipt, the door finds the merge and records it."""
    effect = work.forge.merge(pull.number, work.published.head, work.rules.merge_method)
    if pull.state == "merged" and door.attempted(work.store, effect.key) and not work.lacks("merge"):
        work.send(effect)


def _wait(work: Work, pull: Pull, reason: str) -> None:
    until_second_look = work.published.ci_at + _SECOND_LOOK - time.time()
    seconds = until_second_look + 1 if until_second_look > 0 else random.uniform(*_SLOW_LOOK)
    if due_at := None if pull.draft else aids.attend_reviewer(work, pull):
        seconds = min(seconds, max(due_at - time.time(), 1))
    work.wait("forge", reason, seconds)
