"""`canary premerge` and `caller-repo-branch`: verifying a branch of the caller's own clone."""

from collections.abc import Sequence

from msgspec import Struct

from mendloop.cases import naming
from mendloop.fix.settings import FixSettings
from mendloop.git.repo import Repo, default_base
from mendloop.kernel import goals, words
from mendloop.kernel.progress import Progress
from mendloop.kernel.store import Store
from mendloop.stepwise.target import StepResult, Target, writing
from mendloop.verify.clone import open_project, resolve, verify_refs

_MOST_SHOWN = 10


class BranchFlags(Struct, frozen=True):
    base_branch: str | None
    issue_branch: str | None
    validation_command: str | None
    execute: bool


class ProofSummary(Struct, frozen=True):
    verdict: str
    summary: str
    fail_to_pass: list[str]


class Checked(StepResult, kw_only=True):
    ok: bool
    base: str
    head: str
    branch: str | None = None
    proof: ProofSummary | None = None
    changed_files: Sequence[str] = ()
    breaches: Sequence[str] = ()
    findings: Sequence[str] = ()


def premerge(
    store: Store,
    clone: Repo,
    progress: Progress,
    *,
    goal: str | None = None,
    base_ref: str | None = None,
    head_ref: str = "HEAD",
    test_command: str | None = None,
) -> Checked:
    base_ref = base_ref or default_base(clone)
    goal = goal and goals.ensure(store, goal).id
    found = verify_refs(store, clone, base_ref, head_ref, progress, goal=goal, test_command=test_command)
    proof = found.proof
    again = ("--repo-path", str(clone.path), "--base-ref", base_ref, "--head-ref", head_ref)
    return Checked(
        ok=found.ok,
        base=proof.base,
        head=proof.head,
        proof=ProofSummary(proof.verdict, proof.summary, proof.fail_to_pass[:_MOST_SHOWN]),
        changed_files=found.changed_files[:_MOST_SHOWN],
        breaches=found.breaches,
        findings=found.findings[:_MOST_SHOWN],
        changed=found.recorded,
        notes=[*proof.notes[:3], *found.notes],
        next=words.command("status") if found.ok else words.command("canary", "premerge", "--from-git-diff", *again),
    )


def claim(store: Store, target: Target, clone: Repo, progress: Progress, given: BranchFlags) -> Checked:
    """Make the issue's branch, or check the one that is there. The caller's checkout is never switched."""
    validation_command = given.validation_command
    execute = given.execute
    base_ref = given.base_branch or default_base(clone)
    base = resolve(clone, base_ref)
    with open_project(store, clone, base, progress, goal=target.goal, test_command=validation_command) as project:
        prefix = project.user_settings.section("fix", FixSettings).branch_prefix
        branch = given.issue_branch or naming.branch(target.subject, prefix)
        project.mirror.check_branch_name(branch)
        ref = f"refs/heads/{branch}"
        head = clone.resolve(ref)
        with writing(store, target):
            if execute and head is None:
                clone.run("branch", "--no-track", "--", branch, base)
        has_work = head is not None and not clone.is_ancestor(head, base)
        baseline = project.prover.baseline(base) if execute and not has_work else None
    flags = ["--repo-path", str(clone.path), "--base-branch", base_ref, "--issue-branch", branch]
    if validation_command:
        flags += ["--validation-command", validation_command]
    again = target.command("caller-repo-branch", *flags, "--execute")
    answer = Checked(ok=True, base=base, head=head or base, next=again)
    if not execute:
        answer.notes.append(f"With --execute, the branch is {'checked' if head else 'made'}.")
    elif baseline:
        answer.ok = not baseline.problem
        answer.changed = head is None
        answer.notes.append(baseline.problem or f"On the base, {len(baseline.failing)} tests fail.")
        answer.notes.append(f"Commit the fix and its test on {branch}.")
    else:
        answer = premerge(
            store, clone, progress, goal=target.goal, base_ref=base_ref, head_ref=ref, test_command=validation_command
        )
        if validation_command:
            answer.notes.append("A run of the caller's own command is not kept as a proof.")
        evidence = ("--repo-path", str(clone.path), "--repository-ref", ref, "--delivery-evidence-json", "FILE")
        answer.next = target.command("outcome", *evidence, "--write-delivery-evidence") if answer.ok else again
    answer.goal = target.goal
    answer.subject = target.subject
    answer.branch = branch
    return answer
