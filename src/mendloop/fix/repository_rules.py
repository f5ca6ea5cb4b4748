"""The repository's contribution rules and pull request template, read at the base commit."""

import re

from msgspec import Struct

from mendloop.git.repo import Repo

_POLICY = re.compile(r"(\.github/|\.gitea/|docs/)?(AGENTS|CLAUDE|CONTRIBUTING)(\.(md|rst|txt))?", re.IGNORECASE)
_TEMPLATE = re.compile(r"(\.github/|\.gitea/|docs/)?pull_request_template(\.(md|txt))?", re.IGNORECASE)
_LONGEST = 12_000


class Source(Struct, frozen=True):
    path: str
    revision: str
    text: str
    trust: str = "authoritative"

    @property
    def cut(self) -> bool:
        return len(self.text) > _LONGEST


def policy(repo: Repo, commit: str) -> list[Source]:
    paths = [path for path in repo.files(commit) if _POLICY.fullmatch(path) or _TEMPLATE.fullmatch(path)]
    return [Source(path, commit, _read(repo, commit, path)) for path in paths]


def pull_template(repo: Repo, commit: str) -> str:
    return next((_read(repo, commit, path) for path in repo.files(commit) if _TEMPLATE.fullmatch(path)), "")


def _read(repo: Repo, commit: str, path: str) -> str:
    text = (repo.read(commit, path) or b"").decode("utf-8-sig", errors="replace").replace("\r\n", "\n")
    return text if len(text) <= _LONGEST else f"{text[:_LONGEST]}\n[The rest is in {path}.]"
