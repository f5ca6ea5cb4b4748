"""The names of our branches, and how we know a pull request for ours."""

import itertools
import re
from collections.abc import Collection

from mendloop.fix.work import Work
from mendloop.forges.model import Pull


def free_name(work: Work, taken: Collection[str]) -> str:
    stem = _stem(work)
    # Git cannot hold both `mendloop` and `mendloop/issue-1`.
    if any(stem.startswith(f"{name}/") for name in taken):
        stem = stem.replace("/", "-")
    names = itertools.chain([stem], (f"{stem}-{n}" for n in itertools.count(2)))
    name = next(n for n in names if not any(other == n or other.startswith(f"{n}/") for other in taken))
    work.mirror.check_branch_name(name)
    return name


def is_ours(work: Work, pull: Pull) -> bool:
    """By its author, its head repository and its branch together: anyone can name a branch like ours."""
    login, forge = work.case.login.lower(), work.forge
    at_home = pull.head_repo.lower() == forge.repo.slug.lower() or pull.head_repo.lower().startswith(f"{login}/")
    named = re.fullmatch(rf"{re.escape(_stem(work).replace('/', '-'))}(-\d+)?", pull.head_branch.replace("/", "-"))
    return pull.author.lower() == login and at_home and bool(named)


def _stem(work: Work) -> str:
    return f"{work.rules.branch_prefix}issue-{work.case.id.rpartition('#')[2]}"
