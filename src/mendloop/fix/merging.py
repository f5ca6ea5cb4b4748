"""Merging a pull request, once `lifecycle.merge_obstacle` has found nothing in the way."""

from mendloop.fix import feedback, holds, preflight, repairs
from mendloop.fix.step_context import StepContext
from mendloop.forges.model import Pull
from mendloop.git import merge as git_merge
from mendloop.kernel import door
from mendloop.kernel.errors import RefusedError


def merge(step: StepContext, head: str) -> None:
    published = step.published
    step.go("monitoring")
    if doubts := open_doubts(step):
        question = f"{step.owner}, {published.url} is green and approved. {' '.join(doubts.values())}"
        step.ask("merge", f"{question} Close it, or approve to merge it all the same.", about="\n".join(doubts))
        return
    if _changed_meanwhile(step):
        return
    try:
        step.send(step.forge.merge(published.number, head, step.rules.merge_method))
    except RefusedError:
        # Not every forge shows that its base demands an up-to-date branch, until it refuses.
        if not step.case.errors or step.mirror.is_ancestor(published.base_tip, head):
            raise
        repairs.merge_base(step)


def open_doubts(step: StepContext) -> dict[str, str]:
    """Return the signs outside the pull request that its merge is not wanted, by the key that waives each."""
    case = step.case
    published = step.published
    mirror = step.mirror
    evidence = preflight.gather(step.tracker, step.trust, case.number)
    doubts = {each.key: each.reason for each in preflight.obstacles(evidence) if each.pull is None}
    opened_at = step.forge.pull(published.number).created_at
    since = [comment for comment in step.tracker.comments(case.number) if comment.created_at >= opened_at]
    for hold in holds.standing(since, [], step.trust):
        doubts[f"hold {hold.id}"] = f"Its issue has a hold in {holds.in_words(hold)}."
    # A forge that is cut off in a merge can move the base, and still show the pull request as open.
    tip = mirror.fetch(step.origin, f"refs/heads/{case.base_branch}")
    if (
        tip
        and tip != case.base
        and mirror.is_ancestor(case.base, tip)
        and git_merge.merge(mirror, tip, published.head).tree == mirror.tree(tip)
    ):
        doubts["empty"] = f"{case.base_branch} has this change already, so the merge would bring nothing."
    return {key: reason for key, reason in doubts.items() if key not in case.waived}


def record_own_merge(step: StepContext, pull: Pull) -> None:
    """Record a merge that we made if the process died before its receipt. The door finds it and writes the receipt."""
    effect = step.forge.merge(pull.number, step.published.head, step.rules.merge_method)
    if pull.state == "merged" and door.attempted(step.store, effect.key) and not step.lacks("merge"):
        step.send(effect)


def _changed_meanwhile(step: StepContext) -> bool:
    """Whether the base, the draft state or a hold has changed while we read. The forge itself guards only the head."""
    pull = step.forge.pull(step.published.number)
    comments = feedback.plain_comments(step.forge, pull.number, feedback.own_comments(step.store, step.case))
    if (
        pull.base_branch != step.case.base_branch
        or pull.draft
        or holds.anywhere(step.forge, step.trust, pull, comments)
    ):
        return True
    tip = step.mirror.fetch(step.origin, f"refs/heads/{pull.base_branch}")
    return tip is None or not step.mirror.is_ancestor(step.published.base_tip, tip)
