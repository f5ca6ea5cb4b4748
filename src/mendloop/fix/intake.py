"""Intake: pin the base commit, gather the approved text, and look for work that makes ours pointless."""

import time
from collections.abc import Sequence
from pathlib import Path

import msgspec

from mendloop.cases import events
from mendloop.cases import store as cases
from mendloop.cases.model import Approved, Attempt, Published, Remark, Task
from mendloop.fix import ancestry, branches, preflight, trust
from mendloop.fix.preflight import Obstacle
from mendloop.fix.step_context import StepContext
from mendloop.forges.model import Issue, Pull
from mendloop.git.repo import Repo
from mendloop.kernel.errors import MendloopError
from mendloop.kernel.home import digest
from mendloop.kernel.words import one_line

_EDITED = "The issue may have been edited after it was labelled, so its text as it is now needs approval."


def take_in(step: StepContext) -> None:
    case = step.case
    if case.repo is None:
        _pin_local(step)
    elif not _admit(step):
        return
    case.task = Task(kind="fix", start=case.base, parents=[case.base])
    step.note(events.Admitted(base=case.base))
    step.go("baseline")


def survey(step: StepContext) -> tuple[list[Obstacle], Sequence[Remark], list[Pull]]:
    """Return the obstacles that are not waived, the maintainers' remarks, and our earlier pull requests."""
    case = step.case
    evidence = preflight.gather(step.tracker, step.trust, case.number)
    ours = [mention.pull for mention in evidence.mentions if branches.is_ours(step, mention.pull)]
    if case.tracker and case.earlier_pull and (earlier := step.forge.pull(case.earlier_pull)).state == "open":
        ours.append(earlier)
    reported = cases.reported(step.store, case.id).preflight
    found = preflight.obstacles(evidence, ours, reported.candidates if reported else ())
    if case.edited and (edit := _as_edited(step, evidence.issue)).key not in case.waived:
        found = [*(obstacle for obstacle in found if obstacle.action != "adopt"), edit]
    return [obstacle for obstacle in found if obstacle.key not in case.waived], evidence.remarks, ours


def halt(step: StepContext, found: Sequence[Obstacle]) -> None:
    """Follow our own pull request, end the case at the first obstacle, or put all of them to a person."""
    first = found[0]
    if first.action == "adopt" and first.pull:
        _adopt(step, first.pull)
    elif first.action == "stop":
        step.case.route = "triage_only"
        anyway = " `mendloop fix --again` goes on regardless." if first.pull else ""
        step.finish("triaged", first.reason + anyway)
    else:
        question = " ".join([*(obstacle.reason for obstacle in found), "Should mendloop fix it all the same?"])
        step.ask("intake", question, about="\n".join(obstacle.key for obstacle in found))


def pin(step: StepContext, branch: str) -> None:
    """Take the branch's tip on the forge as the base commit."""
    if step.options.repo_path:
        step.mirror.borrow(Repo(Path(step.options.repo_path)))
    base = step.mirror.fetch(step.origin, f"refs/heads/{branch}")
    if base is None:
        raise MendloopError(f"{step.origin.url} has no branch `{branch}`; push the code first.")
    step.case.base_branch = branch
    step.case.base = base


def start_over(step: StepContext) -> None:
    """Drop the unpublished commits, and any approval of them."""
    case = step.case
    case.attempt = Attempt()
    case.head_repo = ""
    step.withdraw_approval()
    step.go("intake")


def _admit(step: StepContext) -> bool:
    case = step.case
    repository = step.forge.repository()
    if repository.archived:
        halt(step, [preflight.ARCHIVED])
        return False
    case.login = step.forge.me()
    case.can_push = repository.can_push
    found, remarks, earlier = survey(step)
    case.issue = step.put(msgspec.structs.replace(step.get(case.issue, Approved), remarks=tuple(remarks)))
    if found:
        halt(step, found)
    else:
        case.edited = False
        pin(step, repository.default_branch)
        taken = {*step.mirror.branches(step.origin), *(pull.head_branch for pull in earlier)}
        case.branch = branches.free_name(step, taken)
    return not found


def _as_edited(step: StepContext, issue: Issue) -> Obstacle:
    """Store the issue's present text, and return the obstacle that asks to approve it. Another edit asks again."""
    text = trust.approve(issue.title, issue.body)
    step.case.issue = step.put(text)
    step.case.title = one_line(text.title, 250)
    return Obstacle("ask", f"edited {digest(step.case.issue)[:12]}", _EDITED)


def _adopt(step: StepContext, pull: Pull) -> None:
    """Follow a pull request that we opened and have no record of. The monitor proves its head again."""
    case = step.case
    start_over(step)
    pin(step, pull.base_branch)
    case.route = "fix_pr"
    case.branch = pull.head_branch
    case.head_repo = pull.head_repo
    case.pull = Published(
        number=pull.number, url=pull.url, head=case.base, opened_at=pull.created_at, head_at=time.time()
    )
    said = [*step.forge.comments(pull.number), *(c for t in step.forge.threads(pull.number) for c in t.comments)]
    case.pull.unjudged = True
    ancestry.remember_original_base(step)
    case.pull.heard_until = max((c.created_at for c in said if step.trust.is_ours(c)), default=0)
    step.note(events.PullAdopted(url=pull.url))
    step.go("monitoring")


def _pin_local(step: StepContext) -> None:
    checkout = Repo(Path(str(step.options.repo_path)))
    base = checkout.resolve("HEAD")
    if base is None:
        raise MendloopError(f"{checkout.path} has no commit yet; commit the code first.")
    if checkout.attempt("diff", "--quiet", "--no-ext-diff", "HEAD").returncode:
        step.progress.say("starting from the last commit; your uncommitted changes are left as they are")
    step.mirror.fetch(step.origin, base)
    step.case.base = base
    step.case.branch = branches.free_name(step, step.mirror.branches(step.origin))
