"""How large a change may be, and where it may not go."""

from collections.abc import Sequence
from typing import Annotated

from msgspec import Meta

from mendloop.git.repo import Change
from mendloop.kernel.paths import matching
from mendloop.kernel.settings import REPOSITORY_FILE, Section

# What these files say runs with the repository's secrets, or decides who checks a change.
ALWAYS_PROTECTED = (
    REPOSITORY_FILE,
    *(f".{forge}/{folder}" for forge in ("github", "gitea", "forgejo") for folder in ("workflows", "actions")),
    *(".gitlab-ci.yml", ".circleci", ".buildkite", ".drone.yml", ".woodpecker*", ".travis.yml", ".ci"),
    *("azure-pipelines.yml", "Jenkinsfile", ".gitmodules", "CODEOWNERS", "*/CODEOWNERS"),
)


class BoundsSettings(Section, frozen=True):
    max_lines: Annotated[int, Meta(ge=1, description="Lines added plus lines removed.")] = 500
    max_files: Annotated[int, Meta(ge=1, description="Files changed.")] = 50
    protected: Annotated[
        tuple[str, ...], Meta(description="More files, folders or globs that a person must approve a change to.")
    ] = ()


def size(changes: Sequence[Change]) -> int:
    return sum(change.added + change.removed for change in changes)


def too_large(changes: Sequence[Change], bounds: BoundsSettings) -> list[str]:
    if size(changes) > bounds.max_lines:
        return [f"It changes {size(changes)} lines, and the bound is {bounds.max_lines}."]
    if len(changes) > bounds.max_files:
        return [f"It changes {len(changes)} files, and the bound is {bounds.max_files}."]
    return []


def protected(changes: Sequence[Change], bounds: BoundsSettings) -> list[str]:
    paths = sorted({path for change in changes for path in (change.path, change.old_path) if path})
    hit = matching(paths, (*ALWAYS_PROTECTED, *bounds.protected))
    return [f"It changes protected paths: {', '.join(hit[:10])}."] if hit else []


def breaches(changes: Sequence[Change], bounds: BoundsSettings) -> list[str]:
    """A sentence for each bound that the change breaks."""
    return too_large(changes, bounds) + protected(changes, bounds)
