"""Which issue or pull request a step is about, and what every step answers."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec
from msgspec import Struct

from mendloop.cases import caller
from mendloop.cases import store as cases
from mendloop.cases.model import Case
from mendloop.forges import address
from mendloop.forges.model import RepoRef
from mendloop.kernel import goals, words
from mendloop.kernel.errors import UsageError
from mendloop.kernel.store import Store


class StepResult(Struct, kw_only=True):
    goal: str | None = None
    subject: str | None = None
    changed: bool = False
    notes: list[str] = []
    next: str


class Target(Struct, frozen=True):
    goal: str
    repo: RepoRef
    name: str
    """The repository, as the names of its cases begin."""
    ref: str
    """`123`, `pull_456` or `discovered-x`."""
    goal_is_named: bool = False

    @property
    def is_pull(self) -> bool:
        return self.ref.startswith("pull_")

    def as_subject(self) -> caller.Subject:
        return caller.Subject(f"{self.name}#{self.ref}", self.goal, self.repo)

    @property
    def subject(self) -> str:
        return f"{self.name}#{self.ref}".lower()

    @property
    def number(self) -> int | None:
        digits = self.ref.removeprefix("pull_")
        return int(digits) if digits.isdigit() else None

    @property
    def url(self) -> str:
        if self.is_pull:
            return self.repo.pull_url(self.number or 0)
        return f"{self.repo.url}/issues/{self.ref}"

    def other(self, given: str, option: str, *, pull: bool = False) -> "Target":
        """Return the target for another issue or pull request of the same repository."""
        ref = _short_ref(given, pull)
        if ref is None and ("/" in given and (where := address.parse(given)).number):
            if where.repo.slug.lower() != self.repo.slug.lower() or (where.is_pull and not pull):
                raise UsageError(f"{option} names no {_noun(pull)} of {self.repo.slug}; correct it.")
            ref = _short_ref(str(where.number), pull)
        if ref is None:
            raise UsageError(f"{option} names no {_noun(pull)}; write it as `#123`, or give its URL.")
        return msgspec.structs.replace(self, ref=ref)

    def command(self, step: str, *flags: str) -> str:
        where = ("--url", self.url) if self.number else ("--repo", self.repo.url, "--issue-ref", self.ref)
        return words.command("issue-fix", step, *where, "--goal-id", self.goal, *flags)

    def start(self) -> str:
        """Return the command that goes on to a real fix."""
        if self.number is None:
            return words.command(
                "issue-fix", "promote-discovered-issue", "--goal-id", self.goal, "--promotion-json", "FILE"
            )
        return words.command(
            "step", "start", self.url, *(("--goal-id", self.goal) if self.goal != self.name.lower() else ())
        )


def locate(
    store: Store,
    url: str | None = None,
    *,
    repo: str | None = None,
    ref: str | None = None,
    goal: str | None = None,
    clone: Path | None = None,
    pull: bool = False,
) -> Target:
    """Find the target from a URL, or from a repository and a reference. This needs no network, and writes nothing."""
    given = url or repo or ref or ""
    if not (url or repo) and (not given or _short_ref(given, pull)):
        origin = address.origin(clone or Path())
        if origin is None:
            raise UsageError(f"No {_noun(pull)} is named; give its --url.")
        given = origin.url
    where = address.parse(given, clone or (Path() if given.startswith("#") else None))
    found, name = _known_as(store, where.repo, by_name_alone=bool(re.fullmatch(rf"{goals.REPO}(#\d+)?", given)))
    repository = Target(goals.name(goal or name), found, name, "", goal_is_named=goal is not None)
    if where.number:
        target = repository.other(given if "://" in given else str(where.number), "--url", pull=pull)
    elif url:
        target = repository.other(ref or "", "--url", pull=pull)
    elif ref:
        target = repository.other(ref, "--pr-ref" if pull else "--issue-ref", pull=pull)
    else:
        raise UsageError(f"No {_noun(pull)} is named; give its --url.")
    return in_its_goal(target, case_of(store, target))


def in_its_goal(target: Target, case: Case | None) -> Target:
    """Return the target with its case's goal, unless a goal was named."""
    return target if target.goal_is_named or case is None else msgspec.structs.replace(target, goal=case.goal)


def case_of(store: Store, target: Target) -> Case | None:
    """Find the issue's case, or the one that follows or holds the pull request."""
    if not target.is_pull:
        return cases.find(store, target.subject)
    if ours := cases.for_pull(store, target.repo, target.number or 0):
        return ours
    reported = caller.find_pull(store, target.subject)
    return reported[0] if reported else None


def title_of(store: Store, target: Target) -> str:
    case = case_of(store, target)
    return case.title if case else ""


def record(store: Store, target: Target, title: str = "", **parts: object) -> bool:
    """Keep these parts of what is reported of the issue, and say whether that changed anything."""
    with writing(store, target):
        return caller.record_issue(store, target.as_subject(), title, **parts)


@contextmanager
def writing(store: Store, target: Target) -> Iterator[None]:
    with store.transaction():
        goals.repository_name(store, target.repo.slug, target.repo.server, reserve=True)
        goals.ensure(store, target.goal, repo=target.repo.slug)
        yield


def followed_as(store: Store, target: Target) -> Case | None:
    """Find the case under which mendloop itself follows the target."""
    if target.is_pull:
        return cases.for_pull(store, target.repo, target.number or 0)
    case = cases.find(store, target.subject)
    return case if case and case.driver != "caller" else None


def left_alone(case: Case) -> str:
    return f"mendloop itself follows {case.id}, and what is said here does not move that case."


def _known_as(store: Store, repo: RepoRef, by_name_alone: bool) -> tuple[RepoRef, str]:
    """Return a repository and our name for it. A bare `owner/repo` means the one with that name here, on any forge."""
    others = [RepoRef(kind, server, repo.owner, repo.name) for kind, server in address.servers() if by_name_alone]
    names = [(each, goals.repository_name(store, each.slug, each.server, reserve=False)) for each in (repo, *others)]
    return next((pair for pair in names if pair[1] == repo.slug), names[0])


def _short_ref(given: str, pull: bool) -> str | None:
    text = given.strip().lower()
    if not pull and re.fullmatch(r"discovered[\w.-]{0,80}", text, re.ASCII):
        return text
    word = "pulls?|pr" if pull else "issues?"
    match = re.fullmatch(rf"(?:(?:{word})[ _/-]?)?#?0*([1-9][0-9]{{0,8}})", text)
    if match is None:
        return None
    return f"pull_{match[1]}" if pull else match[1]


def _noun(pull: bool) -> str:
    return "pull request" if pull else "issue"
