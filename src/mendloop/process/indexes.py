"""Where this machine's package managers get their packages, for a set-up that cannot read their settings."""

import configparser
import json
import os
import re
import shutil
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from mendloop.process import variables
from mendloop.process.network import addresses
from mendloop.process.network.addresses import Address

# Only where to fetch from. Where to install is the set-up's own business, and a token that can publish is nobody's.
_VARIABLES = re.compile(
    r"PIP_((EXTRA_)?INDEX_URL|NO_INDEX|FIND_LINKS|TRUSTED_HOST|CERT|PROXY|(DEFAULT_)?TIMEOUT|RETRIES|CONSTRAINT)"
    r"|UV_((DEFAULT_)?INDEX|(EXTRA_)?INDEX_URL|INDEX_STRATEGY|FIND_LINKS|INSECURE_HOST|NATIVE_TLS|HTTP_TIMEOUT)"
    r"|(?i:NPM_CONFIG_(REGISTRY|CAFILE|STRICT_SSL|(HTTPS_|NO)?PROXY|NODEDIR))"
    r"|COREPACK_NPM_REGISTRY|YARN_(NPM_REGISTRY_SERVER|REGISTRY)"
    r"|GO(PROXY|NOPROXY|PRIVATE|SUMDB|NOSUMDB|INSECURE)"
    r"|CARGO_(REGISTRIES_\w+_(INDEX|PROTOCOL)|(HTTP|NET)_\w+)"
)
_NAMES_NO_MIRROR = re.compile(r"NOPROXY|PRIVATE|NOSUMDB")
_SYSTEM = Path("/etc")


class Indexes(Struct, frozen=True):
    env: dict[str, str]
    readable: tuple[Path, ...]
    """The certificates and folders of packages that `env` names."""
    cargo_config: str
    """For config.toml in the set-up's CARGO_HOME: no variable can replace a source."""
    maven_settings: str
    """Only the mirrors of the user's `settings.xml`, which also holds passwords."""
    addresses: tuple[Address, ...]
    """The mirrors, which set-up may reach wherever they are."""


def configured() -> Indexes:
    """From the environment, else from the user's files for each tool, else from the system's."""
    config = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    folders = (config, Path.home() / "Library/Application Support")
    pip_files = [_SYSTEM / "xdg/pip/pip.conf", _SYSTEM / "pip.conf"]
    pip_files += [Path.home() / ".pip/pip.conf", *(folder / "pip/pip.conf" for folder in folders)]
    filed = {
        **dict(_pip([*pip_files, Path(os.environ.get("PIP_CONFIG_FILE", os.devnull))])),
        **{f"NPM_CONFIG_{name}": value for file in _npm_files() for name, value in _assignments(file)},
        **{name: value for folder in folders for name, value in _assignments(folder / "go/env")},
    }
    env = {name: value for name, value in filed.items() if _VARIABLES.fullmatch(name)}
    env |= {name.upper(): value for name, value in variables.matching(_VARIABLES).items()}
    uv_file = _SYSTEM / "uv/uv.toml"  # no variable can say all that it does, so set-up reads it
    cargo = "".join(_cargo_sources())
    uv = _read(uv_file)
    maven = _maven_mirrors()
    files = {*_with_packages(variables.files_named(env.values())), *([uv_file] if uv else [])}
    files |= set(map(Path, re.findall(r"<url>file://(/[^<]+)</url>", maven)))
    mirrors = (value for name, value in env.items() if not _NAMES_NO_MIRROR.search(name))
    named = addresses.in_text(" ".join([*mirrors, cargo, uv, *re.findall(r"<url>([^<]+)", maven)]))
    return Indexes(env, tuple(sorted(files)), cargo, maven, tuple(named))


def _maven_mirrors() -> str:
    settings = re.sub(r"<!--.*?(?:-->|\Z)", "", _read(Path.home() / ".m2/settings.xml"), flags=re.S)
    mirrors = settings.partition("<mirrors>")[2].rpartition("</mirrors>")[0]
    return f"<settings><mirrors>{mirrors}</mirrors></settings>" if mirrors else ""


def _npm_files() -> list[Path]:
    """The last decides."""
    nodes = filter(None, [shutil.which("node")])
    beside_node = [Path(os.path.realpath(node)).parent.parent / "etc/npmrc" for node in nodes]
    return [_SYSTEM / "npmrc", *beside_node, Path.home() / ".npmrc"]


def _with_packages(folders: set[Path]) -> Iterator[Path]:
    """An index on disk has its pages in `simple`, and they link to files beside it."""
    yield from folders
    beside = (folder.parent / name for folder in folders if folder.name == "simple" for name in ("files", "packages"))
    yield from filter(os.path.isdir, beside)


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
