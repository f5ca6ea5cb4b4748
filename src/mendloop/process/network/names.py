"""Name service inside a child's network. It asks nobody: each name gets a made-up address that leads to the proxy."""

import ipaddress
import socket
import struct
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from mendloop.process.network import addresses, rule
from mendloop.process.network.addresses import Address
from mendloop.process.network.rule import Reach

_MADE_UP = ipaddress.IPv4Network("127.77.0.0/16")
_HEADER = struct.Struct("!6H")
# the types of question
_IPV4 = 1
_IPV6 = 28
_ANSWERED = 0x8180
_NO_SUCH_NAME = 0x8183
_MOST_ALIASES = 100  # an advert blocker lists many thousands


class Names:
    def __init__(self, reach: Reach, refuse: Callable[[Address], object]) -> None:
        self._reach = reach
        self._refuse = refuse
        self._addresses: dict[str, str] = {}
        self._hosts: dict[str, str] = {}

    def address_of(self, host: str) -> str:
        if host not in self._addresses:
            made_up = str(_MADE_UP[len(self._addresses) + 1])
            self._addresses[host] = made_up
            self._hosts[made_up] = host
        return self._addresses[host]

    def meant(self, called: str, port: int) -> Address:
        return addresses.address(self._hosts.get(called, called), port)

    def answer(self, query: bytes) -> bytes | None:
        """None for what is no question, or one name too many."""
        with suppress(ValueError, IndexError, struct.error):
            name, end = _question(query)
            kind = int.from_bytes(query[end - 4 : end - 2])
            target = addresses.address(name)
            known = rule.may_look_up(self._reach, target.host)
            if not known and kind in (_IPV4, _IPV6):
                self._refuse(target)
            record = b""
            if known and kind == _IPV4:
                ip = socket.inet_aton(self.address_of(target.host))
                record = struct.pack("!HHHIH4s", 0xC000 | _HEADER.size, _IPV4, 1, 60, len(ip), ip)
            header = _HEADER.pack(
                int.from_bytes(query[:2]), _ANSWERED if known else _NO_SUCH_NAME, 1, bool(record), 0, 0
            )
            return header + query[_HEADER.size : end] + record
        return None


def files(reach: Reach) -> dict[str, str]:
    """What tells a child's resolver to ask us. This machine's names for its loopback mean the child's own."""
    named = {address.host for address in reach.named}
    aliases = [name for name in dict.fromkeys((socket.gethostname(), *_aliases())) if name.lower() not in named]
    hosts = ["127.0.0.1 localhost", "::1 localhost", *(f"127.0.0.1 {name}" for name in aliases[:_MOST_ALIASES])]
    return {
        "/etc/hosts": "".join(f"{line}\n" for line in hosts),
        "/etc/resolv.conf": "nameserver 127.0.0.1\n",
        "/etc/nsswitch.conf": "passwd: files\ngroup: files\nhosts: files dns\n",
    }


def _aliases() -> Iterator[str]:
    with suppress(OSError):
        for line in Path("/etc/hosts").read_text(encoding="utf-8", errors="replace").splitlines():
            if line.startswith("127."):
                yield from (name for name in line.partition("#")[0].split()[1:] if name != "localhost")


def _question(query: bytes) -> tuple[str, int]:
    """The name that is asked for, and where the question ends."""
    labels = []
    at = _HEADER.size
    while length := query[at]:
        labels.append(query[at + 1 : at + 1 + length].decode("ascii"))
        at += 1 + length
    return ".".join(labels), at + 5
