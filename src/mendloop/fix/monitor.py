"""The stage that follows a pull request: read its present state, decide by the table, act."""

import random
import time

from msgspec.structs import replace

from mendloop.cases import events, lifecycle
from mendloop.cases.model import Cause
from mendloop.fix import ancestry, closeout, facts, feedback, integrations, merging, repairs
from mendloop.fix.facts import Reading
from mendloop.fix.results import FixResult
from mendloop.fix.step_context import StepContext
from mendloop.forges.model import Check, Pull, ci_state
from mendloop.forges.text import visible
from mendloop.kernel.errors import RefusedError, UnavailableError
from mendloop.kernel.home import digest
from mendloop.proof.excerpt import around_failure

# A quick check can end before a slow one has reported at all, so a second poll follows each change.
_SECOND_LOOK = 300
# A sweep cannot see everything, so the pull request is read in full at random intervals in this range.
_SLOW_LOOK = (2 * 3600, 4 * 3600)
_LONGEST_LOG = 8000


def look(step: StepContext) -> None:
    case = step.case
    forge = step.forge
    published = step.published
    case.task = None
    case.attempt.turn = None
    pull = forge.pull(published.number)
    if pull.state != "open":
        merging.record_own_merge(step, pull)
        closeout.close(step, pull)
        return
    reading = read(step, pull)
    head = reading.head
    case.attempt.bundles = {}
    _record(step, reading)
    _read_back_link(step)
    decision = lifecycle.decide(reading.facts)
    match decision.action:
        case "ask_about_base":
            _ask_about_base(step, head, ancestry.strays(step, head))
        case "take_in":
            repairs.adopt(step, head)
        case "ask":
            step.ask(
                "rounds", f"{step.owner}, {pull.url} needs more than {published.rounds} repairs. Approve for more."
            )
        case "merge_base":
            repairs.merge_base(step)
        case "repair_ci":
            repairs.begin(step, "ci", [_explain(step, head, check) for check in reading.failures[:10]])
        case "correct":
            causes = [_as_cause(step, request) for request in reading.feedback.requests]
            repairs.begin(step, "feedback", causes + feedback.relayed(step.store, case))
        case "merge":
            merging.merge(step, head)
        case _:
            _wait(step, pull, decision.reason)


def read(step: StepContext, pull: Pull) -> Reading:
    """Read the open pull request's facts, and add what only its case knows: our commits, the caps and the grants."""
    case = step.case
    published = step.published
    head = published.head if pull.head == published.head else _true_head(step)
    ancestry.follow_base(step, pull.base_branch)
    ancestry.notice_rebase(step, head)
    strays = ancestry.strays(step, head)
    history = facts.History(
        head=head,
        pushed_at=published.head_at,
        base=case.base,
        base_tip=published.base_tip,
        base_has_lost_commits=bool(strays),
        own_comments=feedback.own_comments(step.store, case),
        handled={*published.handled, *case.gate_replies},
        heard_until=published.heard_until,
    )
    reading = facts.read_facts(step.forge, step.mirror, step.trust, pull, history)
    published.strict = reading.must_be_up_to_date
    seen = reading.facts
    with_case = replace(
        seen,
        unvouched=seen.approved and bool(ancestry.unvouched(step, head)),
        moved=head != published.head or published.unjudged,
        brings_back=bool(strays) and _key(strays) not in case.waived,
        stale=seen.stale or (not strays and ancestry.lacks_new_base(step, head)),
        corrections=seen.corrections + len(feedback.relayed(step.store, case)),
        proven=published.proven,
        rounds_left=published.rounds < step.rules.rounds,
        may_merge=not step.lacks("merge"),
    )
    return replace(reading, facts=with_case)


def is_stale(step: StepContext, base_tip: str) -> bool:
    head = step.published.head
    return ancestry.lacks_new_base(step, head) or facts.must_merge_base(
        step.mirror, head, base_tip, step.published.strict
    )


def _ask_about_base(step: StepContext, head: str, strays: set[str]) -> None:
    """Ask a person about stray commits. We never force a push, so only a person can take them off the branch."""
    case = step.case
    published = step.published
    if head != published.head:
        repairs.note_their_head(step, head)
    names = ", ".join(commit[:7] for commit in sorted(strays)[:5])
    newest = next(
        commit
        for commit in step.mirror.text("rev-list", "--topo-order", head, f"^{published.base_tip}", "--").split()
        if commit in strays
    )
    question = (
        f"{step.owner}, merging {published.url} would bring {len(strays)} commit(s) into {case.base_branch} that are "
        f"not part of the fix ({names}): its base was rewritten or changed, or another branch was merged in. To take "
        f"them off, run `git rebase --onto origin/{case.base_branch} {newest[:12]}` on {case.branch} and push that; it "
        "then goes on by itself. Approve only to have it followed as it is; mendloop will not merge it."
    )
    step.ask("rewritten", question, about=_key(strays))


def _key(strays: set[str]) -> str:
    return f"dropped {digest(' '.join(sorted(strays)))[:12]}"


def _true_head(step: StepContext) -> str:
    """Fetch the branch's head with git, since the forge's API can lag behind a push, ours included."""
    head = step.mirror.fetch(step.destination, f"refs/heads/{step.case.branch}")
    if head is None:
        raise UnavailableError(f"The branch {step.case.branch} is gone from the forge; restore it, or cancel the case.")
    return head


def _as_cause(step: StepContext, request: feedback.Request) -> Cause:
    return Cause(request.fingerprint, request.label, step.put(request.text), request.thread, request.insists)


def _explain(step: StepContext, head: str, check: Check) -> Cause:
    try:
        log = step.forge.check_log(check)
    except (RefusedError, UnavailableError):
        log = None
    parts = [visible(check.summary)[:2000], around_failure(log, _LONGEST_LOG) if log else "No log is available."]
    return Cause(
        facts.fingerprint(head, check), f"the failed check {check.name}", step.put("\n\n".join(parts)), insists=True
    )


def _record(step: StepContext, reading: Reading) -> None:
    published = step.published
    seen = reading.facts
    state = ci_state(reading.checks)
    published.settling = state != published.ci
    if published.settling:
        published.ci_at = time.time()
    published.ci = state
    published.ready = seen.mergeable
    published.unsettled = seen.ci in ("not_yet", "pending") or any(c.state == "pending" for c in reading.checks)
    if state in ("passed", "failed") and not seen.moved:
        step.note(events.ChecksEnded(head=published.head, state=state), once=f"{published.head} {state}")
    if reading.feedback.approvals or seen.changes_requested or seen.corrections:
        step.note(events.FirstReview(), once="once")


def _read_back_link(step: StepContext) -> None:
    """Check that the forge has linked our `Fixes #N` to the issue. It can be slow, so this repeats until it has."""
    case = step.case
    published = step.published
    if (
        not (published.linked or case.tracker)
        and case.attempt.draft
        and step.get(case.attempt.draft, FixResult).complete
    ):
        published.linked = case.number in step.forge.closing_issues(published.number)
        step.note(events.IssueLinked(state="closes" if published.linked else "missing"), once=str(published.linked))


def _wait(step: StepContext, pull: Pull, reason: str) -> None:
    until_second_look = step.published.ci_at + _SECOND_LOOK - time.time()
    seconds = min(until_second_look, _SECOND_LOOK) + 1 if until_second_look > 0 else random.uniform(*_SLOW_LOOK)
    if due_at := None if pull.draft else integrations.attend_reviewer(step, pull):
        seconds = min(seconds, max(due_at - time.time(), 1))
    step.wait("forge", reason, seconds)
