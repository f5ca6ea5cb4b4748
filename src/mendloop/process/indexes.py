"""Where this machine's package managers get their packages, for a set-up that cannot read the home folder."""

import configparser
import json
import os
import re
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from mendloop.process import variables

# Only where to fetch from. Where to install is the set-up's own business, and a token that can publish is nobody's.
_VARIABLES = re.compile(
    r"PIP_((EXTRA_)?INDEX_URL|NO_INDEX|FIND_LINKS|TRUSTED_HOST|CERT|PROXY|(DEFAULT_)?TIMEOUT|RETRIES)"
    r"|UV_((DEFAULT_)?INDEX|(EXTRA_)?INDEX_URL|INDEX_STRATEGY|FIND_LINKS|INSECURE_HOST|NATIVE_TLS|HTTP_TIMEOUT)"
    r"|(?i:NPM_CONFIG_(REGISTRY|CAFILE|STRICT_SSL|(HTTPS_|NO)?PROXY|NODEDIR))"
    r"|COREPACK_NPM_REGISTRY|YARN_(NPM_REGISTRY_SERVER|REGISTRY)"
    r"|GO(PROXY|NOPROXY|PRIVATE|SUMDB|NOSUMDB|INSECURE)"
    r"|CARGO_(REGISTRIES_\w+_(INDEX|PROTOCOL)|(HTTP|NET)_\w+)"
)


class Indexes(Struct, frozen=True):
    env: dict[str, str]
    readable: tuple[Path, ...]
    """The certificates and folders of packages that `env` names."""
    cargo_config: str
    """For config.toml in the set-up's CARGO_HOME: no variable can replace a source."""


def configured() -> Indexes:
    """From the environment, else from the user's files for pip, npm, Go and cargo."""
    config = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    folders = (config, Path.home() / "Library/Application Support")
    pip_files = [Path.home() / ".pip/pip.conf", *(folder / "pip/pip.conf" for folder in folders)]
    filed = {
        **dict(_pip([*pip_files, Path(os.environ.get("PIP_CONFIG_FILE", os.devnull))])),
        **{f"NPM_CONFIG_{name}": value for name, value in _assignments(Path.home() / ".npmrc")},
        **{name: value for folder in folders for name, value in _assignments(folder / "go/env")},
    }
    env = {name: value for name, value in filed.items() if _VARIABLES.fullmatch(name)}
    env |= {name.upper(): value for name, value in variables.matching(_VARIABLES).items()}
    return Indexes(env, tuple(sorted(variables.files_named(env.values()))), "".join(_cargo_sources()))


def _pip(files: list[Path]) -> Iterator[tuple[str, str]]:
    parser = configparser.RawConfigParser(strict=False)
    with suppress(configparser.Error):  # pip cannot read such a file either
        for file in files:
            parser.read_string(_read(file))
    for section in filter(parser.has_section, ("global", "install")):
        yield from ((f"PIP_{_variable(name)}", " ".join(value.split())) for name, value in parser.items(section))


def _assignments(file: Path) -> Iterator[tuple[str, str]]:
    for name, value in re.findall(r"(?m)^[ \t]*([\w-]+)[ \t]*=(.*)", _read(file)):
        yield _variable(name), value.strip().strip("\"'")


def _cargo_sources() -> Iterator[str]:
    with suppress(tomllib.TOMLDecodeError):
        config = tomllib.loads(_read(variables.cargo_home() / "config.toml"))
        for kind in ("source", "registries"):
            for name, table in config.get(kind, {}).items():
                yield f"[{kind}.{json.dumps(name)}]\n"
                addresses = (key for key in ("registry", "replace-with", "index") if key in table)
                yield from (f"{key} = {json.dumps(table[key])}\n" for key in addresses)


def _variable(option: str) -> str:
    return option.upper().replace("-", "_")


def _read(file: Path) -> str:
    try:
        return file.read_text(encoding="utf-8-sig", errors="replace")
    except OSError:
        return ""
