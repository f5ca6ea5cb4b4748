"""Which credentials belong to a GitHub server. Each one belongs to one server only."""

import functools
import ipaddress
import os
import re
import shutil
import subprocess
import time
from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from urllib.parse import urlsplit

from msgspec import Struct

from mendloop.forges import address, tokens
from mendloop.forges.http import Api
from mendloop.forges.model import RepoRef
from mendloop.kernel import inputs, secrets
from mendloop.kernel.errors import NotFoundError, RefusedError, UsageError

# Long enough for the slowest push that a token is handed to.
_RENEW_BEFORE_SECONDS = 900


def api_base(server: str) -> str:
    host = urlsplit(server).netloc
    return f"https://api.{host}" if server == address.GITHUB or host.endswith(".ghe.com") else f"{server}/api/v3"


def is_loopback(server: str) -> bool:
    host = urlsplit(server).hostname or ""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def credentials(repo: RepoRef) -> tuple[Callable[[], str], str]:
    """Return a function that gives a valid token, and the name by which a person knows that token."""
    if not (repo.server.startswith("https://") or is_loopback(repo.server)):
        raise UsageError(f"A token would reach {repo.server} unencrypted; use https in GH_HOST.")
    if tokens.has_app(repo.server):
        return _app(
            api_base(repo.server), repo.slug, tokens.variable(tokens.APP_ID), tokens.variable(tokens.APP_KEY)
        ).token, "the GitHub App"
    names = tokens.github_variables(repo.server)
    name = next(filter(tokens.variable, names), None)
    token = tokens.variable(name) if name else _gh_login(urlsplit(repo.server).netloc, shutil.which("gh"))
    if token is None:
        other = f"set {names[-1]}" if names else "correct GH_HOST, which keeps GITHUB_TOKEN for another server"
        raise UsageError(f"There is no token for {repo.server}; log in with `gh auth login`, or {other}.")
    if not re.fullmatch(r"[!-~]+", token):
        raise UsageError(f"{name or 'The gh login'} holds characters that no token has; copy it again.")
    secrets.remember(token)
    return lambda: token, name or "the `gh` login"


def _gh_login(host: str, program: str | None) -> str | None:
    if program is None:
        return None
    # `gh` would answer with one of these, whichever host it was asked about.
    env = {name: value for name, value in os.environ.items() if name not in (*tokens.GITHUB, *tokens.GITHUB_ENTERPRISE)}
    command = [program, "auth", "token", "--hostname", host]
    try:
        done = subprocess.run(command, env=env, stdin=subprocess.DEVNULL, capture_output=True, timeout=30, check=True)
    except (OSError, subprocess.SubprocessError):
        return None
    return done.stdout.decode(errors="replace").strip() or None


class _Installation(Struct):
    id: int


class _Token(Struct):
    token: str
    expires_at: datetime


class _App:
    """A GitHub App's installation on one repository."""

    def __init__(self, base: str, slug: str, app_id: str, key: str) -> None:
        if not (app_id and key):
            raise UsageError(f"A GitHub App needs both {tokens.APP_ID} and {tokens.APP_KEY}; set the other too.")
        self._id = app_id
        self._slug = slug
        # A settings file that holds one line for each variable spells the key's line ends as `\n`.
        pem = key.replace("\\n", "\n") if "PRIVATE KEY" in key else _key_file(key)
        self._key = secrets.remember("\n".join(line.strip() for line in pem.strip().splitlines()))
        self._api = Api(base, self._signature, f"{tokens.APP_ID} with {tokens.APP_KEY}")
        self._token = ""
        self._good_for = 0.0
        self._made_at = (0.0, 0.0)

    def token(self) -> str:
        # The wall clock can be set back, and the monotonic one stands still while the machine sleeps.
        age = max(time.time() - self._made_at[0], time.monotonic() - self._made_at[1])
        if age >= self._good_for:
            installation = self._installation()
            answer = self._api.request("POST", f"/app/installations/{installation.id}/access_tokens", reads=True)
            made = answer.read(_Token)
            self._token = secrets.remember(made.token)
            self._made_at = (time.time(), time.monotonic())
            self._good_for = made.expires_at.timestamp() - answer.time - _RENEW_BEFORE_SECONDS
        return self._token

    def _installation(self) -> _Installation:
        path = f"/repos/{self._slug}/installation"
        try:
            found = self._api.find(path, _Installation)
        except RefusedError:  # Our clock may be wrong. The refusal has told us GitHub's.
            found = self._api.find(path, _Installation)
        if found is None:
            raise NotFoundError(f"The GitHub App has no access to {self._slug}; install it there.", 404)
        return found

    def _signature(self) -> str:
        import jwt

        now = int(self._api.now() or time.time())
        try:
            # GitHub refuses one that starts in its future, or lasts over ten minutes.
            return jwt.encode({"iss": self._id, "iat": now - 60, "exp": now + 480}, self._key, "RS256")
        except (jwt.PyJWTError, ValueError, TypeError, AttributeError):
            raise UsageError(
                f"{tokens.APP_KEY} is not an RSA private key; use the .pem file from the App's page."
            ) from None


def _key_file(path: str) -> str:
    # The value may be a mangled key, which no message should repeat.
    if not os.path.isfile(path := os.path.expanduser(path)):
        raise UsageError(
            f"{tokens.APP_KEY} is neither a private key nor a file; set it to the App's .pem file or its text."
        )
    return inputs.read_text(Path(path))


_app = functools.lru_cache(maxsize=1024)(_App)
