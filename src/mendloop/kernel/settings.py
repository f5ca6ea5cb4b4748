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
    def load(cls, home: Home, repo: str | None = None) -> "Settings":
        """The user's file, where `[repos."owner/name".SECTION]` overrides `[SECTION]` for that repository."""
        if not home.settings.exists():
            return cls()
        source = str(home.settings)
        tables = _parse(read_text(home.settings), source, (*SECTIONS, "repos"))
        repos = {name.lower(): _check(own, source, SECTIONS) for name, own in tables.pop("repos", {}).items()}
        return cls(((source, tables), (source, repos.get((repo or "").lower(), {}))))

    def with_repository_file(self, content: bytes | None) -> "Settings":
        if content is None:
            return self
        tables = _parse(decode(content, REPOSITORY_FILE), REPOSITORY_FILE, REPOSITORY_SECTIONS)
        return Settings((*self._layers, (REPOSITORY_FILE, tables)))

    def with_flags(self, tables: Tables) -> "Settings":
        return Settings((*self._layers, ("the command line", tables)))

    def has(self, name: str) -> bool:
        return any(name in tables for _, tables in self._layers)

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


def _parse(text: str, source: str, allowed: tuple[str, ...]) -> Tables:
    import tomllib

    try:
        return _check(tomllib.loads(text), source, allowed)
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{source} is not valid TOML: {error}. Correct it and try again.") from None


def _check(tables: Any, source: str, allowed: tuple[str, ...]) -> Tables:
    if not isinstance(tables, dict):
        raise UsageError(f'[repos] in {source} takes tables such as [repos."owner/name".tests]; correct it.')
    for name, table in tables.items():
        if name not in allowed or not isinstance(table, dict):
            known = ", ".join(f"[{section}]" for section in allowed)
            raise UsageError(f"{source} cannot hold `{name}` there; it takes only the tables {known}.")
    return tables
