"""The commits that we make: one for each task, under our own name, whatever the agent did with git."""

from pathlib import Path
from urllib.parse import urlsplit

from mendloop.fix import prose
from mendloop.fix.results import FixResult
from mendloop.fix.step_context import StepContext
from mendloop.git.repo import Repo


def make(step: StepContext, tree: str, result: FixResult | None = None) -> None:
    """Commit `tree` as the case's head. An unchanged tree keeps its commit, so a flaky test is not rerun."""
    case = step.case
    mirror = step.mirror
    parents = step.task.parents
    message = f"{_message(step, result or FixResult())}\n\n{step.task.trailer}".strip()
    wanted = f"{tree} {' '.join(parents)} {message}"
    if case.attempt.head and mirror.text("log", "-1", "--format=%T %P %B", case.attempt.head) == wanted:
        return
    step.set_head(step.keep(mirror.commit(tree, parents, message + "\n", author(step))))


def _message(step: StepContext, result: FixResult) -> str:
    case = step.case
    task = step.task
    if len(task.parents) > 1:
        return "Merge the latest changes"
    if task.kind == "fix" or result.title.strip():
        return prose.title(result.title, case.title, case.number)
    return {"ci": "Repair the failing checks", "feedback": "Address the review"}.get(task.kind, "Repair the fix")


def author(step: StepContext) -> dict[str, str]:
    case = step.case
    if case.repo:
        host = urlsplit(case.repo.server).hostname
        domain = f"users.noreply.{host}" if case.repo.kind == "github" else f"noreply.{host}"
        return {"NAME": case.login, "EMAIL": f"{case.login}@{domain}"}
    checkout = Repo(Path(str(step.options.repo_path)))
    said = {key: checkout.attempt("config", f"user.{key}").stdout.decode(errors="replace") for key in ("NAME", "EMAIL")}
    return {key: value.strip() for key, value in said.items() if value.strip()}
