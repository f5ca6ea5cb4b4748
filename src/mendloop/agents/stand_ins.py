"""Keeping real keys out of a turn: the agent gets stand-ins, and for each provider a gateway that swaps them back."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

from msgspec import Struct

from mendloop.agents.providers import Provider
from mendloop.kernel.errors import UsageError
from mendloop.process.network import addresses, gateway
from mendloop.process.network.addresses import Address

_SHORTEST_KEY = 8  # a shorter one is a word such as "none", for a local model that wants no key


class StandIns(Struct, frozen=True):
    env: dict[str, str]
    gateways: list[Address]


@contextmanager
def in_place(providers: Iterable[Provider], env: Mapping[str, str], files: Iterable[Path]) -> Iterator[StandIns]:
    """Replace real keys with stand-ins, and open the gateways. `files`, the turn's own settings, are rewritten."""
    keyed = [provider for provider in providers if _real_keys(provider)]
    stand_ins = {key: gateway.stand_in() for provider in keyed for key in _real_keys(provider)}
    with ExitStack() as stack:
        local: dict[str, str] = {}
        for url in {provider.url for provider in keyed}:
            keys = {stand_ins[key]: key for each in keyed if each.url == url for key in _real_keys(each)}
            local[url] = stack.enter_context(gateway.opened(_checked(url), keys))
        for file in filter(Path.is_file, files):
            _rewrite(file, stand_ins | local)
        changed = {name: stand_ins.get(value, value) for name, value in env.items()}
        changed |= {provider.variable: local[provider.url] for provider in keyed if provider.variable}
        yield StandIns(changed, [addresses.parse(url) for url in local.values()])


def is_endpoint(url: str) -> bool:
    return url.startswith(("http://", "https://")) and any(addresses.in_text(url))


def _real_keys(provider: Provider) -> list[str]:
    return [key for key in provider.keys if len(key) >= _SHORTEST_KEY]


def _checked(url: str) -> str:
    if not is_endpoint(url):
        raise UsageError(f"The agent's endpoint {url!r} is no http:// or https:// URL; correct it and try again.")
    return url


def _rewrite(file: Path, replacements: Mapping[str, str]) -> None:
    """Replace quoted strings in a file. Only whole ones match, since one URL can be the start of another."""
    text = file.read_bytes()
    for old, new in replacements.items():
        text = re.sub(rb"""(?<=["'])%s(?=["'])""" % re.escape(old.encode()), new.encode(), text)
    file.write_bytes(text)
