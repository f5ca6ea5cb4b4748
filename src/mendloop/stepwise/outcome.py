"""An issue's card, and the evidence of its delivery. A caller's "passed" is checked, never believed."""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from mendloop.cases import caller
from mendloop.cases import store as cases
from mendloop.cases.reported import (
    CommitEvidence,
    Delivery,
    Feasibility,
    Reported,
    ReportedPull,
)
from mendloop.git.repo import Repo
from mendloop.kernel import words
from mendloop.kernel.errors import UsageError
from mendloop.kernel.inputs import read_json
from mendloop.kernel.store import Store
from mendloop.memory.cards import Learned, Lesson
from mendloop.memory.settings import canonical
from mendloop.memory.supplied import lesson
from mendloop.report import outcomes
from mendloop.report.outcomes import Outcome
from mendloop.stepwise import context, public
from mendloop.stepwise.target import StepResult, Target, case_of, left_alone, record, writing

_MOST_SHOWN = 20


class OutcomeFlags(Struct, frozen=True, kw_only=True):
    pr_ref: str | None = None
    feasibility_json: str | None = None
    delivery_evidence_json: str | None = None
    write_delivery_evidence: bool = False
    repo_path: str | None = None
    repository_ref: str | None = None
    repository_memory_provider_json: str | None = None
    write_repository_memory: bool = False


class OutcomeResult(StepResult, kw_only=True):
    outcome: Outcome
    memory: Learned | None = None


class _Output(Struct, frozen=True):
    url: str


class _Evidence(Struct, frozen=True):
    outcome_status: Literal["in_progress", "completed", "blocked"] | None = None
    validation_status: Literal["passed", "failed", "partial", "not_run"] | None = None
    validation_label: str | None = None
    changed_files: Annotated[list[str], Meta(max_length=1000)] = []
    commit_ref: str | None = None
    outputs: Annotated[list[_Output], Meta(max_length=50)] = []
    risks: Annotated[list[str], Meta(max_length=50)] = []
    reusable_knowledge: dict[str, Any] | None = None

    def __post_init__(self) -> None:
        if not (self.outcome_status or self.validation_status):
            raise ValueError("it needs `outcome_status` or `validation_status`")


def show(store: Store, target: Target, given: OutcomeFlags) -> OutcomeResult:
    """Show an issue's card. Without a `write_` flag this is a preview, and the evidence is not stored."""
    if given.write_delivery_evidence and (given.feasibility_json or not given.delivery_evidence_json):
        raise UsageError("--write-delivery-evidence takes --delivery-evidence-json and no --feasibility-json.")
    holder = case_of(store, target)
    if target.is_pull and holder and holder.driver == "caller":
        target = msgspec.structs.replace(target, ref=holder.id.rpartition("#")[2])
    pull = _pull(store, target, given.pr_ref)
    said = given.delivery_evidence_json
    evidence = read_json(said, _Evidence, "--delivery-evidence-json") if said else None
    taught = lesson(evidence.reusable_knowledge) if evidence and evidence.reusable_knowledge else None
    if holder and holder.driver != "caller":
        card = outcomes.of_own_case(holder)
        notes = [left_alone(holder)] if evidence or given.feasibility_json else []
        return _short(
            OutcomeResult(
                goal=card.goal, subject=card.key, outcome=card, notes=notes, next=words.command("show", holder.id)
            )
        )
    reported = cases.reported(store, target.subject)
    clone = context.open_clone(given.repo_path) if given.repo_path else None
    if given.feasibility_json:
        reported = msgspec.structs.replace(
            reported, feasibility=read_json(given.feasibility_json, Feasibility, "--feasibility-json")
        )
    if evidence:
        reported = msgspec.structs.replace(reported, delivery=_delivery(target, reported, evidence, clone, given))
    with writing(store, target):
        changed = given.write_delivery_evidence and record(store, target, delivery=reported.delivery)
        card = _card(store, target, cases.reported(store, target.subject) if changed else reported, pull)
    answer = OutcomeResult(
        goal=target.goal, subject=card.key, outcome=card, changed=changed, next=_next(target, card, reported, given)
    )
    if given.pr_ref and not pull:
        answer.notes.append("That pull request is not known yet; `pr-lifecycle` records it.")
    if card.validation == "unverified":
        lacks = (
            "a proof of its commit"
            if reported.delivery and reported.delivery.checked
            else "a commit that it has checked"
        )
        answer.notes.append(f'"passed" is unverified, since mendloop lacks {lacks}.')
    if given.write_repository_memory:
        answer.memory = _learn(store, target, card, reported.delivery, taught, clone, given)
    return _short(answer)


def _pull(store: Store, target: Target, ref: str | None) -> ReportedPull | None:
    """Return the pull request that --pr-ref names, if it is known."""
    where = target.other(ref, "--pr-ref", pull=True) if ref else None
    found = caller.find_pull(store, where.subject) if where else None
    if where is None or found is None:
        return None
    holder, pull = found
    if holder.id.lower() not in (target.subject, where.subject):
        raise UsageError(f"{where.url} is for {holder.id}; correct --pr-ref, or link it anew with `pr-lifecycle`.")
    return pull


def _card(store: Store, target: Target, said: Reported, pull: ReportedPull | None) -> Outcome:
    """Build the target's card. With `pull`, it shows that one of its pull requests."""
    case = cases.find(store, target.subject)
    if case or said.delivery or said.feasibility or pull:
        shown = msgspec.structs.replace(said, pulls=(pull,)) if pull else said
        return outcomes.of_reports(store, case or caller.new_case(target.as_subject(), shown), shown)
    if card := outcomes.outcome(store, target.subject):
        return card
    first = target.command("pr-lifecycle" if target.is_pull else "workflow-plan")
    raise UsageError(f"Nothing is known of {target.subject}; run `{first}` first.")


def _delivery(target: Target, reported: Reported, said: _Evidence, clone: Repo | None, given: OutcomeFlags) -> Delivery:
    commit = public.text(said.commit_ref, "commit_ref", 200) or None
    checked = None
    if commit and (said.validation_status == "passed" or said.outcome_status == "completed"):
        if clone and given.repository_ref:
            checked = _check(target, reported, clone, commit, given.repository_ref)
        elif reported.delivery and reported.delivery.commit == commit:
            checked = reported.delivery.checked
        if given.write_delivery_evidence and not checked:
            raise UsageError(
                "A passed or completed `commit_ref` must be checked; add --repo-path and --repository-ref."
            )
    return Delivery(
        outcome_status=said.outcome_status or "in_progress",
        validation_status=said.validation_status or "not_run",
        validation_label=public.text(said.validation_label, "validation_label"),
        changed_files=tuple(public.path(path, "changed_files") for path in said.changed_files),
        commit=checked.commit if checked else commit,
        outputs=tuple(public.reference(output.url, "outputs", target.repo.server) for output in said.outputs),
        risks=tuple(public.text(risk, "risks", 1000) for risk in said.risks),
        checked=checked,
    )


def _check(target: Target, reported: Reported, clone: Repo, commit: str, ref: str) -> CommitEvidence:
    remotes = clone.attempt("config", "--get-regexp", r"^remote\..*\.url$").stdout.decode(errors="replace").split()
    if canonical(target.repo.url) not in map(canonical, remotes):
        raise UsageError(f"--repo-path has no remote for {target.repo.slug}; give a clone of that repository.")
    exists = clone.attempt("show-ref", "--verify", "--quiet", "--", ref).returncode == 0
    revision = clone.resolve(ref) if exists and ref.startswith(("refs/heads/", "refs/remotes/", "refs/tags/")) else None
    if revision is None:
        raise UsageError("--repository-ref is not a branch or tag of the clone; write it in full, as refs/heads/main.")
    pinned = reported.context.revision if reported.context and reported.context.supplied else None
    if pinned and clone.resolve(pinned) != revision:
        raise UsageError(
            f"{ref} does not point at the pinned revision {pinned[:12]}; "
            "give `feasibility` a --repository-context-json with the present one."
        )
    found = clone.resolve(commit)
    if not (found and clone.is_ancestor(found, revision)):
        raise UsageError(f"`commit_ref` is not a commit in {ref}; after a squash, name the squash commit.")
    return CommitEvidence(found, revision, ref)


def _learn(
    store: Store,
    target: Target,
    card: Outcome,
    delivery: Delivery | None,
    taught: Lesson | None,
    clone: Repo | None,
    given: OutcomeFlags,
) -> Learned:
    if not (clone and delivery and delivery.checked):
        return Learned("blocked", "commit_unchecked", "It needs a `commit_ref`, --repo-path and --repository-ref.")
    memory = context.open_memory(store, target, clone, given.repository_memory_provider_json)
    if memory is None:
        return Learned("blocked", "disabled", "Memory is off.")
    memory.recall("closeout", "\n".join([card.title, *delivery.changed_files]), delivery.checked.revision)
    return memory.learn(
        taught,
        stage=card.stage,
        commit=delivery.checked.commit,
        revision=delivery.checked.revision,
        paths=delivery.changed_files,
        url=card.pull_url or card.issue_url,
        validated=card.validation == "passed" and delivery.outcome_status == "completed",
    )


def _next(target: Target, card: Outcome, reported: Reported, given: OutcomeFlags) -> str:
    if card.validation == "unverified" and reported.delivery and (checked := reported.delivery.checked):
        where = ("--repo-path", given.repo_path) if given.repo_path else ()
        commits = ("--base-ref", f"{checked.commit[:12]}^", "--head-ref", checked.commit[:12])
        return words.command("canary", "premerge", "--from-git-diff", *where, *commits)
    if card.result or card.route == "comment_only":
        return words.command("quota", "should-run", "--goal-id", target.goal)
    if card.pull:
        return target.other(str(card.pull), "", pull=True).command("pr-lifecycle", "--fetch-metadata")
    return target.start()


def _short(answer: OutcomeResult) -> OutcomeResult:
    files = answer.outcome.changed_files
    if len(files) > _MOST_SHOWN:
        answer.outcome.changed_files = files[:_MOST_SHOWN]
        answer.notes.append(f"{len(files) - _MOST_SHOWN} more files are changed.")
    return answer
