"""The demo's project as a self-test: a test fails before a small patch and passes after."""

import tempfile
from pathlib import Path

from mendloop.cases.model import Case
from mendloop.fix.demo import fixture
from mendloop.fix.step_context import StepContext
from mendloop.git.repo import Repo
from mendloop.kernel import words
from mendloop.kernel.home import Home
from mendloop.kernel.progress import Progress
from mendloop.kernel.store import Store
from mendloop.stepwise.branch import Checked, ProofSummary


def run(progress: Progress) -> Checked:
    with tempfile.TemporaryDirectory(prefix="mendloop-fixture-", ignore_cleanup_errors=True) as scratch:
        store = Store(Home(Path(scratch, "state")))
        try:
            case = fixture.run(store, Path(scratch), progress)
            delivered = _is_on_branch(store, case)
        finally:
            store.close()
    proof = case.attempt.proof
    ok = bool(proof and proof.verdict == "proven") and delivered
    return Checked(
        ok=ok,
        base=case.base,
        head=case.attempt.head or case.base,
        branch=case.branch,
        proof=ProofSummary(proof.verdict, proof.summary, proof.fail_to_pass) if proof else None,
        changed_files=case.attempt.files,
        notes=["The agent was a scripted stand-in.", *([] if ok else [case.detail])],
        next=words.command("step", "start", "ISSUE_URL") if ok else words.command("doctor"),
    )


def _is_on_branch(store: Store, case: Case) -> bool:
    project = Repo(Path(StepContext(store, case, Progress()).origin.url))
    return (project.resolve("HEAD"), project.resolve(f"refs/heads/{case.branch}")) == (case.base, case.attempt.head)
