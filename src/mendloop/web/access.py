"""Who may read the board, and who may act on it.

There is no cookie: a browser would send it to every port of this machine, also to one that an agent listens on.
The token comes with each request instead, in a header, the query or a form.
"""

import hmac
import ipaddress
import os
import re
from collections.abc import Iterable

from starlette.exceptions import HTTPException
from starlette.requests import Request

from mendloop.kernel import secrets

_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([a-z0-9._-]+))(?::\d{1,5})?")
# A proxy on this machine connects from loopback, but speaks for someone else.
_PROXIED = ("forwarded", "x-forwarded-for", "x-forwarded-host", "x-real-ip", "via")


class Access:
    def __init__(self, names: Iterable[str] = ()) -> None:
        """`names` are the host names that the board answers to, besides `localhost` and plain addresses."""
        self.token = secrets.remember(os.urandom(24).hex())
        self._names = {"localhost", *(name.lower() for name in names)}

    def screen(self, request: Request) -> None:
        """Refuse what another site makes a browser send: under a name that it controls, or from its own page."""
        host = _host(request)
        if host not in self._names and _address(host) is None:
            raise HTTPException(403, "The board does not answer to this host name; start it with `--allow-host NAME`.")
        origin = request.headers.get("origin")
        if origin is not None and origin.lower().partition("://")[2] != request.headers["host"].lower():
            raise HTTPException(403, "This request came from another site; use the board's own pages.")

    def accepts(self, token: str) -> bool:
        return hmac.compare_digest(token.encode(errors="replace"), self.token.encode())


def is_local(request: Request) -> bool:
    peer = request.client.host if request.client else ""
    proxied = any(header in request.headers for header in _PROXIED)
    return _is_loopback(peer) and _is_loopback(_host(request)) and not proxied


def _host(request: Request) -> str:
    match = _HOST.fullmatch(request.headers.get("host", "").lower())
    return (match[1] or match[2]) if match else ""


def _is_loopback(host: str) -> bool:
    address = _address(host)
    return address.is_loopback if address else host == "localhost"


def _address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None
