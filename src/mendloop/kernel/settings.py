"""Settings in layers: the user's file, then the repository's, then flags.

Each package declares its own section as a `Section`, and reads it with `Settings.section`.
"""

from typing import Any, TypeVar

import msgspec

from mendloop.kernel.errors import UsageError
from mendloop.kernel.home import Home
from mendloop.kernel.inputs import decode, read_text

REPOSITORY_FILE = "mendloop.toml"
# A repository describes its tests and bounds. It never names a program or a host, opens the sandbox or grants.
REPOSITORY_SECTIONS = ("tests", "bounds")
SECTIONS = (
    *REPOSITORY_SECTIONS,
    *("agent", "sandbox", "budget", "fix", "run", "reviewers", "notify", "memory", "relay", "lark", "storage"),
)

Tables = dict[str, dict[str, Any]]


class Section(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """One TOML table. Describe each field with `Annotated[..., Meta(description=...)]`; the reference shows it."""


S = TypeVar("S", bound=Section)


class Settings:
    def __init__(self, layers: tuple[tuple[str, Tables], ...] = ()) -> None:
        self._layers = layers

    @classmethod
    def load(cls, home: Home, *names: str | None) -> "Settings":
        """Load the user's file, where `[repos."owner/name".SECTION]` overrides `[SECTION]` for that repository.

        A repository that was renamed has several `names`, of which the last counts most.
        """
        general, repos = _read(home)
        own = [repos[name.lower()] for name in names if name and name.lower() in repos]
        return cls(tuple((str(home.settings), tables) for tables in (general, *own)))

    @classmethod
    def every(cls, home: Home) -> list["Settings"]:
        """Load each part of the user's file on its own: the general tables, and those of each repository."""
        general, repos = _read(home)
        return [cls(((str(home.settings), tables),)) for tables in (general, *repos.values())]

    def with_repository_file(self, content: bytes | None) -> "Settings":
        if content is None:
            return self
        tables = _parse(decode(content, REPOSITORY_FILE), REPOSITORY_FILE, REPOSITORY_SECTIONS)
        return Settings((*self._layers, (REPOSITORY_FILE, tables)))

    def with_flags(self, tables: Tables) -> "Settings":
        return Settings((*self._layers, ("the command line", tables)))

    def with_defaults(self, source: str, tables: Tables) -> "Settings":
        """Add a layer that every other overrides."""
        return Settings(((source, tables), *self._layers))

    def has(self, name: str) -> bool:
        return any(name in tables for _, tables in self._layers)

    def table(self, name: str) -> dict[str, Any]:
        """Return a table as it was written, unchecked."""
        return {key: value for _, tables in self._layers for key, value in tables.get(name, {}).items()}

    def section(self, name: str, shape: type[S]) -> S:
        merged: dict[str, Any] = {}
        section = shape()
        for source, tables in self._layers:
            if name in tables:
                merged |= tables[name]
                try:
                    section = msgspec.convert(merged, shape)
                except msgspec.ValidationError as error:
                    raise UsageError(f"[{name}] in {source} is wrong: {error}. Correct it and try again.") from None
        return section


def _read(home: Home) -> tuple[Tables, dict[str, Tables]]:
    if not home.settings.exists():
        return {}, {}
    source = str(home.settings)
    tables = _parse(read_text(home.settings), source, (*SECTIONS, "repos"))
    repos = {name.lower(): _check(own, source, SECTIONS) for name, own in tables.pop("repos", {}).items()}
    return tables, repos


def _parse(text: str, source: str, allowed: tuple[str, ...]) -> Tables:
    from mendloop.kernel import toml

    try:
        return _check(toml.loads(text), source, allowed)
    except ValueError as error:
        raise UsageError(f"{source} is not valid TOML: {error}. Correct it and try again.") from None


def _check(tables: Any, source: str, allowed: tuple[str, ...]) -> Tables:
    if not isinstance(tables, dict):
        raise UsageError(f'[repos] in {source} takes tables such as [repos."owner/name".tests]; correct it.')
    for name, table in tables.items():
        if name not in allowed or not isinstance(table, dict):
            known = ", ".join(f"[{section}]" for section in allowed)
            raise UsageError(f"{source} cannot hold `{name}` there; it takes only the tables {known}.")
    return tables
