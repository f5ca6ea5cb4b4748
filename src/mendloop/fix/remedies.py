"""After a setback, a case moves onto the newest base, so that a remedy which was committed there takes effect."""

import re
from collections.abc import Callable
from pathlib import Path

from mendloop.cases import events
from mendloop.fix import ancestry, commits, repairs
from mendloop.fix.results import FixResult
from mendloop.fix.step_context import StepContext
from mendloop.git import merge
from mendloop.git.repo import Repo
from mendloop.kernel.gates import Gate
from mendloop.kernel.settings import REPOSITORY_FILE

# Where a project says how it is built and tested: at its top, or in a list of dependencies.
_SET_UP_FILE = re.compile(r"^[^/]*+(?<!\.md)(?<!\.rst)$|requirements|(?:package\.json|\.toml|conftest\.py)$")


def on_newest_base(stage: Callable[[StepContext], None]) -> Callable[[StepContext], None]:
    def run(step: StepContext) -> None:
        case = step.case
        if case.setback and case.attempt.turn is None:
            tip = _newer_base(step) if _can_move(step) else None
            case.setback = None
            if tip and not _move(step, tip):
                return
        stage(step)

    return run


def is_committed(step: StepContext, gate: Gate) -> bool:
    """Whether the base has gained a commit that may settle this gate, so that nobody need answer it."""
    case = step.case
    about_settings = gate.kind == "attempts" or (gate.kind == "publish" and bool(case.task and case.task.doubts))
    if case.driver != "fix" or not (gate.kind == "environment" or (about_settings and not case.pull)):
        return False
    tip = _newer_base(step)
    paths = [change.path for change in step.mirror.changes(case.base, tip)] if tip else []
    if about_settings:
        return REPOSITORY_FILE in paths
    return any(_SET_UP_FILE.search(path) or path in gate.about.splitlines() for path in paths)


def _can_move(step: StepContext) -> bool:
    """Whether the case may move to a newer base.

    In an open pull request that costs the repair under way, so it is done only where the tests could not run.
    """
    case = step.case
    return case.pull is None or (case.stage == "proving" and case.setback in ("environment", "errors"))


def _newer_base(step: StepContext) -> str | None:
    case = step.case
    mirror = step.mirror
    if case.pull:
        ancestry.follow_base(step, case.base_branch)
        tip = None if ancestry.strays(step, case.pull.head) else case.pull.base_tip
    elif case.repo:
        tip = mirror.fetch(step.origin, f"refs/heads/{case.base_branch}")
    else:
        checked_out = Repo(Path(step.origin.url)).resolve("HEAD")
        tip = mirror.fetch(step.origin, checked_out) if checked_out else None
    if tip is None or tip == case.base:
        return None
    # A commit of ours cannot be carried over to another history, and a user's clone may be on another branch by now.
    must_descend = case.attempt.head is not None or case.repo is None
    return None if must_descend and not mirror.is_ancestor(case.base, tip) else tip


def _move(step: StepContext, tip: str) -> bool:
    """Move the case onto `tip`, and return whether the stage can go on in this same step."""
    case = step.case
    task = step.task
    step.progress.say(f"the base has moved to {tip[:7]}, so the case goes on from there")
    step.note(events.BaseMoved(base=tip))
    if case.pull:
        repairs.merge_base(step)
        return False
    case.base = tip
    task.build_on(tip)
    if case.attempt.head is None:
        return True
    merged = merge.merge(step.mirror, case.attempt.head, tip)
    task.conflicts = merged.conflicts
    commits.make(step, merged.tree, step.get(task.result, FixResult) if task.result else None)
    step.go(case.stage if merged.clean else "fixing")
    return False
