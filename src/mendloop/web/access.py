"""Who may use the board, and who may only read its figures.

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

from mendloop.kernel import files, locks, secrets
from mendloop.kernel.home import Home

_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([a-z0-9._-]+))(?::\d{1,5})?")


class Access:
    def __init__(self, home: Home, names: Iterable[str] = ()) -> None:
        """Make the tokens. `names` are the host names that the board answers to, besides `localhost` and addresses."""
        self.token = secrets.remember(_new_token())
        self.metrics_token = secrets.remember(_lasting_token(home))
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
        return _same(token, self.token)

    def accepts_for_metrics(self, token: str) -> bool:
        return _same(token, self.metrics_token)


def _lasting_token(home: Home) -> str:
    """Return the metrics token. It is made at the first start, and again once its file is gone."""
    file = home.metrics_token
    with locks.hold(home, file.name):
        if not (file.exists() and file.read_bytes().strip()):
            file.touch(mode=0o600)
            files.write_whole(file, _new_token().encode())
    return file.read_text(encoding="utf-8").strip()


def _new_token() -> str:
    return os.urandom(24).hex()


def _same(given: str, token: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), token.encode())


def _host(request: Request) -> str:
    match = _HOST.fullmatch(request.headers.get("host", "").lower())
    return (match[1] or match[2]) if match else ""


def _address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None
