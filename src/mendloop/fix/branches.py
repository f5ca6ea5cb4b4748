"""The names of our branches, and how we recognise a pull request as ours."""

import itertools
import re
from collections.abc import Collection

from mendloop.cases import naming
from mendloop.fix.step_context import StepContext
from mendloop.forges.model import Pull


def free_name(step: StepContext, taken: Collection[str], prefix: str | None = None) -> str:
    stem = naming.branch(step.case.id, step.rules.branch_prefix if prefix is None else prefix)
    # Git cannot hold both `mendloop` and `mendloop/issue-1`.
    if any(stem.startswith(f"{name}/") for name in taken):
        stem = stem.replace("/", "-")
    names = itertools.chain([stem], (f"{stem}-{n}" for n in itertools.count(2)))
    name = next(n for n in names if not any(other == n or other.startswith(f"{n}/") for other in taken))
    step.mirror.check_branch_name(name)
    return name


def is_ours(step: StepContext, pull: Pull) -> bool:
    """Whether a pull request is ours, by author, head repository and branch: anyone can name a branch like ours."""
    login = step.case.login.lower()
    forge = step.forge
    at_home = pull.head_repo.lower() == forge.repo.slug.lower() or pull.head_repo.lower().startswith(f"{login}/")
    stem = naming.branch(step.case.id, step.rules.branch_prefix).replace("/", "-")
    named = re.fullmatch(rf"{re.escape(stem)}(-\d+)?", pull.head_branch.replace("/", "-"))
    return pull.author.lower() == login and at_home and bool(named)
