"""Who may push what. The same rules stand before the door and in the pre-push hook."""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from mendloop.git.repo import Repo

_DOCUMENTS = (".md", ".rst", ".adoc")


class Policy(Struct, frozen=True):
    pusher: Literal["planner", "executor", "nightly"]
    default_branch: str
    staging: str
    branch_prefix: str

    def bars(self, ref: str) -> str | None:
        """Say why this ref may not be pushed to, or return None if it may."""
        branch = ref.removeprefix("refs/heads/")
        if branch == ref:
            return f"The relay pushes only branches, and {ref} is none."
        if branch == self.default_branch:
            return f"The relay never pushes to the default branch, {branch}."
        if self.pusher != "executor":
            return None if branch == self.staging else f"The {self.pusher} pushes only to {self.staging}."
        if branch == self.staging or not branch.startswith(self.branch_prefix):
            return f"The executor pushes only to {self.branch_prefix}*."
        return None

    def refusal(self, repo: Repo, ref: str, old: str | None, new: str | None) -> str | None:
        """Say why the ref may not move from `old` to `new`, if it may not. None stands for an absent ref."""
        if new is None:
            return "The relay never deletes a branch."
        if barred := self.bars(ref):
            return barred
        if old and not repo.is_ancestor(old, new):
            return "The relay never rewrites a branch; fetch it and build on top."
        if self.pusher == "nightly" and not (old and _only_documents(_touched(repo, old, new))):
            return "The nightly review pushes only documents."
        return None


def _touched(repo: Repo, old: str, new: str) -> list[str]:
    """List the paths that any commit touches, since one that a later commit undoes is published all the same."""
    return repo.fields("log", "-z", "-m", "--format=", "--name-only", "--no-renames", f"{old}..{new}", "--")


def _only_documents(paths: Sequence[str]) -> bool:
    return all(path.lower().endswith(_DOCUMENTS) for path in paths if path)
