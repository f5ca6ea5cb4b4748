"""Verifying commits in a user's own clone, which is only read."""

import contextlib
import shlex
from collections.abc import Iterator, Sequence

from msgspec import Struct

from mendloop.forges import address
from mendloop.git.mirror import Mirror
from mendloop.git.remote import Remote
from mendloop.git.repo import Repo, default_branch, legible
from mendloop.kernel import goals, locks, words
from mendloop.kernel.errors import PersonNeededError, UsageError
from mendloop.kernel.home import file_name
from mendloop.kernel.progress import Progress
from mendloop.kernel.records import Records
from mendloop.kernel.store import Store
from mendloop.proof.model import Baseline, Proof
from mendloop.verify.project import NoSandboxError, Project, user_settings
from mendloop.verify.verification import verify

PROVEN = Records("proven_commit", str)
"""For each commit that mendloop proved outside a case, its base. Nothing that a caller says gets in here."""


class Verified(Struct, frozen=True, kw_only=True):
    ok: bool
    """It is proven, within bounds, and the scan found nothing."""
    proof: Proof
    changed_files: list[str]
    breaches: list[str]
    findings: list[str]
    notes: list[str]
    recorded: bool
    """Its proof was kept just now, for `issue-fix outcome`."""


def verify_refs(
    store: Store,
    clone: Repo,
    base_ref: str,
    head_ref: str,
    progress: Progress,
    *,
    goal: str | None = None,
    test_command: str | None = None,
    packages: Sequence[str] = (),
) -> Verified:
    """Check what `head_ref` has gained since it left `base_ref`, under the settings of `base_ref`."""
    tip = resolve(clone, base_ref)
    head = resolve(clone, head_ref)
    if clone.attempt("merge-base", tip, head).returncode:
        raise UsageError("The branch shares no history with its base here; fetch the whole history and try again.")
    base = clone.merge_base(tip, head)
    if base == head:
        raise UsageError(f"{head_ref} has no commit that {base_ref} lacks; commit the change, or name another base.")
    with open_project(store, clone, tip, progress, goal=goal, test_command=test_command) as project:
        project.packages = packages
        project.mirror.fetch(Remote(str(clone.path)), head)
        verification = verify(project, base, head)
        proof = verification.attempt.proof
        if proof.verdict != "proven":
            progress.say(f"The logs of the runs are in {project.logs}")
    notes = []
    if proof.new_packages:
        notes.append(f"To allow that, add {shlex.join(f'--install={package}' for package in proof.new_packages)}.")
    if head == clone.resolve("HEAD") and clone.attempt("diff", "--quiet", "--no-ext-diff", "HEAD").returncode:
        notes.append("Uncommitted changes were not checked.")
    # The base brings the test settings, so one that the caller made is no better than the caller's own command.
    trunk = default_branch(clone)
    on_trunk = trunk is not None and clone.is_ancestor(tip, trunk)
    if not on_trunk:
        notes.append("The base is not on the default branch (`origin/HEAD`), so this is not kept as a proof.")
    proven = proof.verdict == "proven"
    return Verified(
        ok=proven and not verification.breaches and not verification.findings,
        proof=proof,
        changed_files=[legible(change.path) for change in verification.changes],
        breaches=verification.breaches,
        findings=[str(finding) for finding in verification.findings],
        notes=notes,
        recorded=proven and on_trunk and not test_command and PROVEN.put(store, head, base),
    )


@contextlib.contextmanager
def open_project(
    store: Store, clone: Repo, base: str, progress: Progress, *, goal: str | None, test_command: str | None
) -> Iterator[Project]:
    """One process at a time has a clone's project."""
    repo = address.origin(clone.path)
    local_name = f"local/{file_name(str(clone.path), clone.path.name)}"
    if goal is None:
        goal = goals.repository_name(store, repo.slug, repo.server, reserve=False) if repo else local_name
    project = Project(
        store=store,
        mirror=Mirror(store.home, str(clone.path)),
        base=base,
        user_settings=user_settings(store, repo),
        flags={"tests": {"command": test_command}} if test_command else {},
        goal=goal,
        subject=f"{local_name}#branch",
        progress=progress,
        clone=clone.path,
        url=repo.url if repo else "",
        on_refusal=progress.say,
    )
    project.mirror.fetch(Remote(str(clone.path)), base)
    try:
        with locks.hold(store.home, project.subject):
            yield project
    except NoSandboxError as error:
        grant = words.command("grant", "add", "unsandboxed", "--to", goal)
        raise PersonNeededError(f"{error} Or the operator can allow running without one: `{grant}`.") from None


def try_tests(store: Store, clone: Repo, progress: Progress, test_command: str | None = None) -> Baseline:
    """Run the tests of the commit that is checked out, as a case would before its first turn."""
    try:
        head = resolve(clone, "HEAD")
        with open_project(store, clone, head, progress, goal=None, test_command=test_command) as project:
            progress.say("Trying the tests")
            return project.prover.baseline(head)
    except (PersonNeededError, UsageError) as error:
        return Baseline(test_command, str(error))


def resolve(clone: Repo, ref: str) -> str:
    if commit := clone.resolve(ref):
        return commit
    raise UsageError(f"There is no commit `{ref}` in {clone.path}; fetch it, or name another.")
