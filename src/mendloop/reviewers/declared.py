"""Whom the repository and the caller's maps name for the changed paths."""

from collections.abc import Iterator, Sequence
from typing import Literal

from msgspec import Struct

from mendloop.git.repo import Repo
from mendloop.kernel.errors import UsageError
from mendloop.kernel.inputs import decode
from mendloop.reviewers import maintainer_files, owners
from mendloop.reviewers.familiarity import folder_of
from mendloop.reviewers.maps import Map

Kind = Literal["codeowners", "maintainer_primary", "maintainer_fallback"]

_OWN_FILE_WEIGHT = 0.8  # as a verified, current map
_OUTDONE = 0.5  # the factor if another map has a more specific route for the path


class Claim(Struct, frozen=True):
    signature: str
    path: str
    kind: Kind
    weight: float
    reference: str
    route: str | None = None


class Declared(Struct):
    claims: list[Claim] = []
    former: set[str] = set()
    notes: list[str] = []


def read(repo: Repo, base: str, paths: Sequence[str], dialect: owners.Dialect | None, maps: Sequence[Map]) -> Declared:
    declared = Declared()
    files = set(repo.files(base))

    def text_of(file: str) -> str:
        try:
            return decode(repo.read(base, file) or b"", file)
        except UsageError as error:
            declared.notes.append(str(error))
            return ""

    dialect = dialect or ("gitea" if ".gitea/CODEOWNERS" in files else "github")
    if file := next((file for file in owners.LOCATIONS[dialect] if file in files), None):
        rules = owners.parse(text_of(file), dialect)
        declared.claims += [
            Claim(owner, path, "codeowners", 1, f"{file}#L{rule.line}")
            for path in paths
            for rule in rules.of(path)
            for owner in rule.owners
        ]
        if rules.skipped:
            lines = ", ".join(map(str, rules.skipped[:10]))
            declared.notes.append(f"{file} has lines that {dialect} does not understand ({lines}); they were skipped.")
    maps = list(maps)
    above = _with_folders(paths)
    found = [file for file in files if "OWNERS" in file or "aintainers" in file.lower()]
    for file in sorted(filter(maintainer_files.NAME.fullmatch, found)):
        if maintainer_files.scope_of(file) in above | {""}:
            routes, former = maintainer_files.parse(file, text_of(file), _with_folders(files))
            maps.append(Map(file, _OWN_FILE_WEIGHT, routes))
            declared.former |= set() if maintainer_files.scope_of(file) else former
    declared.claims += _contacts(maps, paths)
    return declared


def _with_folders(paths: Sequence[str] | set[str]) -> set[str]:
    found = set(paths)
    level = set(paths)
    while level := set(map(folder_of, level)) - found - {""}:
        found |= level
    return found


def _contacts(maps: Sequence[Map], paths: Sequence[str]) -> Iterator[Claim]:
    """Yield claims: primary for the contacts of each map's most specific route, fallback for all others that match."""
    routes = [(source, route, route.matcher()) for source in maps for route in source.routes]
    for path in paths:
        matching = [(source, route) for source, route, matches in routes if matches(path)]
        specific = [(s, r) for s, r in matching if r.match_kind != "repository_fallback" and r.primary_reviewers]
        for source, route in matching:
            rivals = [other for other, rival in specific if rival.specificity > route.specificity]
            primary = (source, route) in specific and source not in rivals
            weight = source.weight * (_OUTDONE if rivals else 1)
            kind: Kind = "maintainer_primary" if primary else "maintainer_fallback"
            for person in route.primary_reviewers:
                yield Claim(person, path, kind, weight, source.reference, route.route_id)
            for person in route.fallback_reviewers:
                yield Claim(person, path, "maintainer_fallback", weight * 0.9, source.reference, route.route_id)
