"""Where an agent gets its model, and with which keys, as far as its variables and settings files tell."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from mendloop.kernel import toml
from mendloop.process.network import addresses
from mendloop.process.network.addresses import Address

Table = dict[str, Any]

_KEY_FIELDS = ("api_key", "apiKey", "experimental_bearer_token")
_FROM_VARIABLE = re.compile(r"\{env:(\w+)\}")
_ENDPOINT_VARIABLE = re.compile(r"(\w+?)_(BASE_URL|API_BASE|API_BASE_URL|API_URL|ENDPOINT)")
_ADDRESS_FIELD = re.compile(r"url|endpoint|api$", re.IGNORECASE)
_STRING_OR_COMMENT = re.compile(r'("(?:[^"\\\n]|\\.)*")|//.*|,(?=\s*[}\]])')


class Provider(Struct, frozen=True):
    url: str
    keys: tuple[str, ...] = ()
    """The real keys, which go to this URL and nowhere else."""
    variable: str | None = None
    """The variable that gives the program another URL. With none, the URL stands in a settings file."""


class Setup(Struct, frozen=True):
    """What the operator has given an agent."""

    env: dict[str, str]
    settings: Table
    """Its settings files, merged into one table."""
    has_login: bool
    accounts: frozenset[str]
    """The entries of its saved login."""

    def values(self, *names: str) -> tuple[str, ...]:
        return tuple(self.env[name] for name in names if self.env.get(name))

    def provider(self, variable: str, default: str, *keys: str) -> Provider:
        return Provider(self.env.get(variable) or default, self.values(*keys), variable)

    def table(self, *path: str) -> Table:
        found: Any = self.settings
        for name in path:
            found = found.get(name) if isinstance(found, dict) else None
        return found if isinstance(found, dict) else {}

    def described(self, table: Table, usual_keys: Iterable[str] = ()) -> Provider | None:
        """Return the provider that a table describes, if it has a URL. `usual_keys` apply if it names no key."""
        url = table.get("base_url") or table.get("baseURL")
        if not isinstance(url, str):
            return None
        keys = self.keys_in(table) or self.values(*usual_keys)
        if variable := _FROM_VARIABLE.fullmatch(url):
            return Provider(self.env[variable[1]], keys, variable[1]) if variable[1] in self.env else None
        return Provider(url, keys)

    def keys_in(self, table: Table) -> tuple[str, ...]:
        named = table.get("env_key", [])
        variables = list(map(str, named if isinstance(named, list) else [named]))
        written = [value for field in _KEY_FIELDS if isinstance(value := table.get(field), str)]
        variables += [name for value in written for name in _FROM_VARIABLE.findall(value)]
        return (*self.values(*variables), *(value for value in written if "{" not in value))

    def paired(self) -> Iterator[Provider]:
        """Yield a provider for each URL variable, with keys of the same prefix: OPENAI_API_BASE and OPENAI_API_KEY."""
        for name, url in self.env.items():
            if endpoint := _ENDPOINT_VARIABLE.fullmatch(name):
                yield Provider(url, self.values(f"{endpoint[1]}_API_KEY", f"{endpoint[1]}_AUTH_TOKEN"), name)

    def addresses(self) -> Iterator[Address]:
        yield from addresses.in_variables(self.env)
        for table in tables(self.settings):
            for field, value in table.items():
                if isinstance(value, str) and _ADDRESS_FIELD.search(field):
                    yield from addresses.in_text(value)


def read_settings(files: Iterable[Path]) -> Table:
    """Read and merge TOML files, or JSON with comments. Skip a broken file, which its own program will report."""
    settings: Table = {}
    for file in files:
        with suppress(OSError, ValueError):
            text = file.read_text(encoding="utf-8-sig")
            if file.suffix == ".toml":
                settings |= toml.loads(text)
            else:
                settings |= msgspec.json.decode(_STRING_OR_COMMENT.sub(r"\1", text), type=Table)
    return settings


def tables(table: Mapping[str, Any]) -> Iterator[Table]:
    """Yield this table and every table nested in it."""
    yield dict(table)
    for inner in table.values():
        if isinstance(inner, dict):
            yield from tables(inner)


def https(*hosts: str) -> list[Address]:
    return [Address(host, addresses.PORTS["https"]) for host in hosts]
