"""The stages that write: the push, the pull request, and the comment of the `comment_only` route."""

import time
from pathlib import Path

import msgspec

from mendloop.cases import events
from mendloop.cases.model import Approved, Published, Text
from mendloop.fix import ancestry, branches, closeout, discovery, intake, integrations, proving, pull_text, repairs
from mendloop.fix.step_context import StepContext
from mendloop.git import push
from mendloop.git.repo import Repo, legible
from mendloop.kernel import door, grants
from mendloop.kernel.effect import Content, Effect
from mendloop.kernel.errors import UnavailableError
from mendloop.kernel.home import digest

_CI_WARNING = "A pushed branch runs in the repository's CI, with whatever secrets that has."
_REACH = "An approval covers this commit and this text, and later repairs of this one pull request."


def publish(step: StepContext) -> None:
    case = step.case
    if proving.proof_of_head(step) is None:  # The test command was changed after the proof.
        step.go("proving")
        return
    text = pull_text.compose(step)
    step.inspect(push.push(step.mirror, step.origin, step.head, str(case.branch), step.public))
    step.inspect(_as_effect(step, text))
    case.attempt.text = step.put(text)
    if case.repo is None:
        if _cleared(step, ()):
            _deliver_locally(step)
    elif case.pull:
        _update(step, text)
    elif _cleared(step, ("push", "pull_request")):
        _open(step, text)


def comment(step: StepContext) -> None:
    case = step.case
    body = step.get(str(case.attempt.text), Text).body
    if case.repo is None:
        step.finish("commented", "The agent wrote a comment in place of a fix.")
        return
    effect = step.tracker.comment(case.number, f"diagnosis {case.life}", body)
    step.inspect(effect)
    _lapse_unless_approved(step, str(case.attempt.text))
    if step.lacks("comment"):
        step.ask("publish", f"Publish this comment on {case.id}?", scopes=("comment",), about=str(case.attempt.text))
    else:
        url = step.send(effect).url
        discovery.promote(step)
        integrations.learn(step, "commented", case.base, url)
        step.finish("commented", f"A comment stands in place of a fix: {url}")


def _cleared(step: StepContext, scopes: tuple[str, ...]) -> bool:
    """Return whether this commit and text may be published. If not, open one gate with every open question."""
    case = step.case
    about = f"{step.head} {case.attempt.text}"
    if not case.pull:
        _lapse_unless_approved(step, about)
    lacking = tuple(step.lacks(*scopes))
    doubts = [] if about in case.approved else step.task.doubts
    if lacking or doubts:
        action = f"Push {step.head[:7]} to {case.branch}" + ("" if case.pull else " and open this pull request")
        question = f"{action}?" if case.repo else f"Keep {step.head[:7]} as the branch {case.branch}?"
        needs = [f"That needs the grant {' and '.join(lacking)}.", _CI_WARNING, _REACH] if lacking else []
        step.ask("publish", " ".join([*doubts, question, *needs]), scopes=lacking, about=about)
    return not (lacking or doubts)


def _lapse_unless_approved(step: StepContext, about: str) -> None:
    """Withdraw the grants of an approval that was not about this commit and text, since nobody was shown these."""
    if about not in step.case.approved:
        grants.lapse(step.store, step.case.id)


def _is_still_wanted(step: StepContext) -> bool:
    """Check again for obstacles, and halt at any, since a gate can have waited for days."""
    found, remarks, _ = intake.survey(step)
    if found:
        intake.halt(step, found)
    heard = step.get(step.case.issue, Approved).remarks
    for remark in remarks:
        if remark not in heard:
            step.notice(f"Withheld from the agent: a comment by {remark.author}, since it came after the work began.")
    return not found


def _is_still_on_base(step: StepContext) -> bool:
    """Check that the base branch still has our base, or start over: our commit could bring back a removed secret."""
    case = step.case
    tip = step.mirror.fetch(step.origin, f"refs/heads/{case.base_branch}")
    if tip and step.mirror.is_ancestor(case.base, tip):
        return True
    step.progress.say(f"{case.base_branch} was rewritten or removed, so the fix starts over")
    step.note(events.Stranded(head=step.head))
    intake.start_over(step)
    return False


def _of_this_life(step: StepContext, effect: Effect) -> Effect:
    """Key an effect to this life and head. A fork or branch can be deleted and made again, which voids its receipt."""
    return msgspec.structs.replace(effect, key=f"{effect.key} {step.case.life} {step.head}")


def _opening(step: StepContext, text: Text) -> Effect:
    case = step.case
    effect = step.forge.open_pull(
        case.head_repo, str(case.branch), case.base_branch, text.title, text.body, step.rules.draft
    )
    return _of_this_life(step, msgspec.structs.replace(effect, held=push.holder(step.mirror, step.head)))


def _open(step: StepContext, text: Text) -> None:
    case = step.case
    forge = step.forge
    if not (case.head_repo or _is_still_wanted(step)):
        return
    may_be_open = bool(case.head_repo) and door.attempted(step.store, _opening(step, text).key)
    if not (may_be_open or _is_still_on_base(step)):
        return
    if not case.head_repo:
        case.head_repo = forge.repo.slug if case.can_push else step.send(_of_this_life(step, forge.fork())).id
        step.commit()  # From here on, a retry must find our own work and not take it for an obstacle.
    branch = str(case.branch)
    effect = push.push(step.mirror, step.destination, step.head, branch, [case.base])
    there = step.mirror.branches(step.destination)
    if there.get(branch, step.head) != step.head and not door.attempted(step.store, effect.key):
        case.branch = branches.free_name(step, there)
        step.go("publishing")
        return
    step.progress.say(f"pushing {branch}")
    step.send(effect)
    receipt = step.send(_opening(step, text))
    now = time.time()
    case.pull = Published(number=int(receipt.id), url=str(receipt.url), head=step.head, opened_at=now, head_at=now)
    case.pull.body = digest(text.body.strip())
    _record_push(step)
    case.task = None
    step.note(events.PullOpened(url=receipt.url, verdict=case.pull.verdict))
    step.progress.say(f"opened {receipt.url}")
    step.go("promoting" if discovery.waiting(step) else "monitoring")


def _update(step: StepContext, text: Text) -> None:
    case = step.case
    published = step.published
    mirror = step.mirror
    pull = step.forge.pull(published.number)
    if pull.state != "open":
        closeout.close(step, pull)
        return
    tip = mirror.fetch(step.destination, f"refs/heads/{case.branch}")
    if tip is None:
        raise UnavailableError(f"The branch {case.branch} is gone from the forge; restore it, or cancel the case.")
    # Doubts are settled first, since a merge on top would hide them from the next check of the bounds.
    if not _cleared(step, ("push",)):
        return
    ancestry.follow_base(step, pull.base_branch)
    if ancestry.strays(step, step.head) - ancestry.strays(step, tip):
        _give_up_repair(step)
        return
    if tip != published.head and not mirror.is_ancestor(step.head, tip):
        repairs.catch_up(step, tip)
        return
    step.send(push.push(mirror, step.destination, step.head, str(case.branch), step.public))
    # The text names the proven commit, so it is updated with the branch, unless a person has edited it.
    on_forge = digest(pull.body.replace("\r\n", "\n").strip())
    if on_forge in (published.body, digest(text.body.strip())) and not step.lacks("pull_request"):
        edit = step.forge.edit_pull(published.number, step.head, text.body)
        step.send(msgspec.structs.replace(edit, held=push.holder(mirror, step.head)))
        published.body = digest(text.body.strip())
    step.task.pushed += [legible(change.path) for change in mirror.changes(published.head, step.head)[:10]]
    step.task.build_on(step.head)
    _record_push(step)
    integrations.withdraw_reviewer_message(step)
    step.note(events.RepairPushed(head=step.head, cause=step.task.kind))
    step.go("answering")


def _give_up_repair(step: StepContext) -> None:
    """Drop a repair that merged in commits which the base has since lost. The monitor restarts from the pushed head."""
    case = step.case
    published = step.published
    step.note(events.Stranded(head=step.head))
    case.base = step.mirror.merge_base(case.base, published.head)
    step.set_head(published.head)
    step.go("monitoring")


def _record_push(step: StepContext) -> None:
    published = step.published
    proof = step.case.attempt.proof
    assert proof, "nothing is published without a proof"
    published.head = step.head
    published.head_at = time.time()
    published.verdict = proof.verdict
    published.must_hold = published.must_hold or proof.fail_to_pass
    published.ci = "none"
    published.unsettled = True
    published.ready = False
    published.unjudged = False
    step.case.attempt.bundles = {}
    step.case.setback = None


def _deliver_locally(step: StepContext) -> None:
    """Add a branch to the user's repository. Their checkout, index and other branches are not touched."""
    case = step.case
    there = step.mirror.branches(step.origin)
    if there.get(str(case.branch)) != step.head:
        case.branch = branches.free_name(step, there)
    case.branch = next((name for name, commit in there.items() if commit == step.head), case.branch)
    refspec = f"{step.head}:refs/heads/{case.branch}"
    checkout = Repo(Path(step.origin.url))
    options = ("--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules")
    checkout.run("fetch", *options, "--", step.mirror.path, refspec)
    case.attempt.bundles = {}
    step.finish("delivered", f"The fix is on the local branch {case.branch}.")


def _as_effect(step: StepContext, text: Text) -> Effect:
    """Wrap the text in an effect, only to scan it. The commit's content was scanned as code, and may be quoted."""
    content = [Content("the pull request's title", text.title), Content("the pull request's text", text.body)]
    held = push.holder(step.mirror, step.head)
    return Effect(scope="pull_request", key=f"text {step.head}", write=lambda: None, content=content, held=held)
