"""Starting a change to a pull request that is open. Each builds on top: nothing is ever forced."""

import time
from collections.abc import Sequence
from typing import Literal

from mendloop.cases import events
from mendloop.cases.model import Cause, Task
from mendloop.fix import ancestry, commits, integrations
from mendloop.fix.step_context import StepContext
from mendloop.git import merge


def begin(step: StepContext, kind: Literal["ci", "feedback", "merge"], causes: Sequence[Cause] = ()) -> None:
    case = step.case
    published = step.published
    case.task = Task(kind=kind, start=published.head, parents=[published.head], causes=list(causes))
    case.attempt.head = published.head
    published.rounds += 1
    step.note(events.RepairBegun(cause=kind, head=published.head))
    step.progress.say(f"addressing {', '.join(cause.label for cause in causes)}" if causes else "updating the branch")
    step.go("fixing")


def merge_base(step: StepContext) -> None:
    begin(step, "merge")
    step.case.base = step.published.base_tip
    _merge_in(step, step.published.base_tip)
    if not step.task.conflicts:
        step.published.rounds -= 1  # It costs no turn, and a busy base must not use up the repairs.


def adopt(step: StepContext, head: str) -> None:
    """Take in commits that someone else pushed, and prove the result."""
    case = step.case
    case.base = _see(step, head)
    case.task = Task(kind="adopt", start=head, parents=[head])
    case.attempt.bundles = {}
    step.set_head(head)
    step.go("proving")


def catch_up(step: StepContext, tip: str) -> None:
    """Take in a branch that moved while we were repairing it."""
    if step.mirror.is_ancestor(step.published.head, tip):
        _merge_in(step, tip)
        if step.mirror.is_ancestor(step.case.base, fork_point := _see(step, tip)):
            step.case.base = fork_point
    else:  # Its history was rewritten, and a merge would bring back what they dropped.
        step.note(events.Stranded(head=step.head))
        adopt(step, tip)


def note_their_head(step: StepContext, head: str) -> None:
    published = step.published
    published.head = head
    published.head_at = time.time()
    published.unsettled = True
    published.unjudged = True
    published.ready = False
    published.their_heads.append(head)
    integrations.withdraw_reviewer_message(step)
    step.note(events.CommitsTakenIn(head=head))


def _see(step: StepContext, head: str) -> str:
    """Record someone else's head, and return where it leaves the base branch: they may have merged that or rebased."""
    ancestry.follow_base(step, step.case.base_branch)
    ancestry.notice_rebase(step, head)
    note_their_head(step, head)
    if not step.mirror.is_ancestor(step.case.base, step.published.base_tip):
        ancestry.remember_bases(step, [step.case.base])
    return step.mirror.merge_base(step.published.base_tip, head)


def _merge_in(step: StepContext, other: str) -> None:
    task = step.task
    merged = merge.merge(step.mirror, step.head, other)
    task.parents = [step.head, other]
    task.conflicts = merged.conflicts
    task.attempts = 0
    commits.make(step, merged.tree)
    task.start = step.head
    step.go("proving" if merged.clean else "fixing")
