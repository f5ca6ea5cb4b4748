"""The prompt of a turn. It stands on its own, since the agent's conversation may be gone."""

from functools import cache
from typing import TYPE_CHECKING

from mendloop.agents.base import Role
from mendloop.cases.model import Approved, Blob
from mendloop.fix import integrations, repository_rules
from mendloop.fix.step_context import StepContext
from mendloop.forges.text import fenced
from mendloop.kernel import secrets

if TYPE_CHECKING:
    import jinja2

_LONGEST_DIFF = 60_000


def compose(step: StepContext, role: Role) -> str:
    case = step.case
    task = step.task

    def text(blob: Blob | None) -> str:
        return step.get(blob, str).strip() if blob else ""

    limits = step.project.bounds
    issue = step.get(case.issue, Approved)
    policy = repository_rules.policy(step.mirror, case.base)
    diff = step.mirror.diff(case.base, step.head) if role == "review" else ""
    template = _templates().get_template(f"{role}.md.j2")
    prompt = template.render(
        case=case,
        task=task,
        issue=issue,
        policy=policy,
        baseline=step.project.prover.baseline(case.base),
        bounds=limits,
        guidance=[text(blob) for blob in case.guidance],
        causes=[(cause.label, text(cause.text)) for cause in task.causes],
        plan=text(case.plan),
        hints=step.get(case.hints, dict[str, str]).values() if case.hints else (),
        style=integrations.pull_style(step),
        feedback=text(task.feedback),
        diff=diff[:_LONGEST_DIFF],
    )
    redacted = secrets.redact(prompt)
    withheld = {
        "some words of the issue, since its page does not show them": issue.had_hidden_words,
        "a credential that stood in the issue, a comment or a log": redacted != prompt,
        f"the reviewed diff past {_LONGEST_DIFF:,} characters": len(diff) > _LONGEST_DIFF,
        **{f"the end of {source.path}, which it can read in its clone": source.cut for source in policy},
    }
    for what, holds in withheld.items():
        if holds:
            step.notice(f"Withheld from the agent: {what}.")
    return redacted


def for_set_up(step: StepContext) -> str:
    """Compose the prompt of a set-up turn, which holds nothing of the issue."""
    case = step.case
    prompt = (
        _templates()
        .get_template("setup.md.j2")
        .render(
            baseline=step.project.prover.baseline(case.base),
            guidance=[step.get(blob, str) for blob in case.guidance],
            feedback=step.get(step.task.feedback, str) if step.task.feedback else "",
        )
    )
    return secrets.redact(prompt)


@cache
def _templates() -> "jinja2.Environment":
    import jinja2

    loader = jinja2.PackageLoader("mendloop.fix")
    templates = jinja2.Environment(loader=loader, undefined=jinja2.StrictUndefined, trim_blocks=True)
    templates.filters["fenced"] = fenced
    return templates
