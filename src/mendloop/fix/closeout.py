"""The end of a case whose pull request was merged or closed: one report, and whatever waited for it is woken."""

import time
from collections.abc import Callable

from mendloop.cases import events
from mendloop.cases.model import Acceptance
from mendloop.fix import ancestry, integrations, prose
from mendloop.fix.results import FixResult
from mendloop.fix.step_context import StepContext
from mendloop.forges.model import Pull
from mendloop.kernel import todos
from mendloop.kernel.errors import RefusedError, UnavailableError


def unless_ended(stage: Callable[[StepContext], None]) -> Callable[[StepContext], None]:
    """Wrap a stage so that it closes the case, and hands out no turn, if the pull request has ended."""

    def run(step: StepContext) -> None:
        pull = step.forge.pull(step.case.pull.number) if step.case.pull and not step.case.attempt.turn else None
        if pull and pull.state != "open":
            close(step, pull)
        else:
            stage(step)

    return run


def close(step: StepContext, pull: Pull) -> None:
    case = step.case
    published = step.published
    merged = pull.state == "merged"
    published.state = pull.state
    published.merge_commit = pull.merge_commit
    draft = step.get(case.attempt.draft, FixResult) if case.attempt.draft else FixResult()
    stranded = _stranded(step, pull)
    issue_closed = _issue_closed(step, expected=merged and draft.complete)
    follow_up = _follow_up(step, draft, stranded, issue_closed)
    risks = [prose.fit_to_store(risk) for risk in (draft.risks, draft.not_covered) if risk.strip()]
    risks += case.attempt.proof.notes if case.attempt.proof else []
    if pull.head != published.head:  # A head of our own had its proof before it was pushed.
        published.unjudged = pull.head not in ancestry.pushed_by_us(step)
    if merged and published.unjudged:
        risks.append(f"It was merged at {pull.head[:7]}, with commits that mendloop had not proven.")
    if cards := integrations.learn(step, pull.state, pull.merge_commit, pull.url):
        risks.append(f"Earlier fixes went the same way, so the cause may lie deeper: cards {', '.join(cards)}.")
    case.report = Acceptance(
        evidence=_evidence(step, stranded),
        risks=risks,
        next_step=follow_up or ("None, as the fix is merged." if merged else "None, as it was closed unmerged."),
        issue_closed=issue_closed,
    )
    integrations.observe_ending(step, pull)
    if follow_up:
        key = f"{case.id}:{case.life}:follow-up"
        step.later(lambda: todos.add(step.store, case.goal, f"{case.id}: {follow_up}", key=key, role="user"))
    if merged:
        step.later(lambda: todos.announce_merge(step.store, case.goal, step.forge.repo.slug, pull.number))
    if not stranded:
        case.attempt.bundles = {}
    case.task = None
    step.finish("merged" if merged else "closed", f"{pull.url} was {pull.state}.")


def _stranded(step: StepContext, pull: Pull) -> str | None:
    """Return our commit that the ended pull request lacks, if any. Its ref stops moving then; its branch may not."""
    case = step.case
    if not case.attempt.head or case.attempt.head == pull.head:
        return None
    last = step.mirror.fetch(step.origin, f"refs/pull/{pull.number}/head")
    if last and step.mirror.is_ancestor(case.attempt.head, last):
        return None
    if case.attempt.head not in case.attempt.bundles and not (
        last and step.mirror.is_ancestor(last, case.attempt.head)
    ):
        return None  # It was published, and a person chose to rewrite it.
    step.note(events.Stranded(head=case.attempt.head))
    return case.attempt.head


def _issue_closed(step: StepContext, expected: bool) -> bool | None:
    """Return whether the issue is closed, or None if unknown. If `expected`, wait: a forge closes it a moment late."""
    pauses = (0.5, 1.0) if expected else ()
    try:
        for pause in pauses:
            if not step.tracker.issue(step.case.number).open:
                return True
            time.sleep(pause)
        return not step.tracker.issue(step.case.number).open
    except (RefusedError, UnavailableError):
        return None


def _follow_up(step: StepContext, draft: FixResult, stranded: str | None, issue_closed: bool | None) -> str | None:
    if step.published.state != "merged":
        return None
    if stranded:
        return f"Commit {stranded[:12]} was stranded by the merge; `mendloop show` has its diff, if it is still wanted."
    if not draft.complete:
        return "The fix was partial; decide what is left of the issue."
    return None if issue_closed else "The issue was not seen to close; close it if the fix is complete."


def _evidence(step: StepContext, stranded: str | None) -> list[str]:
    published = step.published
    proof = step.case.attempt.proof
    verdict = "not yet judged" if published.unjudged else published.verdict
    evidence = [f"Published as {verdict} at {published.head[:7]}; checks when last seen: {published.ci}."]
    if published.must_hold:
        evidence.append(f"Red before and green after: {', '.join(published.must_hold[:10])}.")
    if published.merge_commit:
        evidence.append(f"Merged as {published.merge_commit[:7]}.")
    if stranded:
        evidence.append(
            f"Stranded: {stranded[:12]}" + (f" ({proof.verdict})." if proof and proof.head == stranded else ".")
        )
    return evidence
