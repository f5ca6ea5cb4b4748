"""Requests to Lark as one bot. Its errors name no chat or person, since they are stored and shown."""

import functools
import os
import re
import time
from collections.abc import Iterator
from typing import Any, Generic, TypeVar

import httpx
import msgspec
from msgspec import Struct

from mendloop.forges.http import MAX_PAGES, Answer, exchange
from mendloop.kernel import secrets, words
from mendloop.kernel.errors import RefusedError, ThrottledError, UnavailableError, UsageError
from mendloop.kernel.home import Home
from mendloop.kernel.settings import Settings
from mendloop.lark.settings import Bot, LarkSettings

T = TypeVar("T")

_STALE_TOKEN = {99991661, 99991663, 99991668}
_THROTTLED = {99991400, 230020, 1254290, 1254291}
# Lark's own faults, which can come with status 200 or 400 and after the write was made.
_UNCERTAIN = {230049, 1254607, 1255001, 1255002, 1255003, 1255004, 1255005, 1255040}
_TRIES = 4
_PATIENCE_SECONDS = 2


class _Status(Struct):
    code: int
    msg: str = ""


class _Data(Struct, Generic[T]):
    data: T


class _Page(Struct, Generic[T]):
    items: list[T] | None = None
    has_more: bool = False
    page_token: str | None = None


class _Token(Struct):
    tenant_access_token: str
    expire: int


class Identity(Struct):
    open_id: str
    app_name: str = ""


class _Info(Struct):
    bot: Identity


class Api:
    def __init__(self, name: str, bot: Bot, secret: str) -> None:
        self.name = name
        self.bot = bot
        self.secret = secret
        self._token = ""
        self._good_until = 0.0

    @functools.cached_property
    def identity(self) -> Identity:
        return _read(self.request("GET", "/bot/v3/info"), _Info).bot

    def call(self, method: str, path: str, shape: type[T], body: object = None, **query: Any) -> T:
        return _read(self.request(method, path, body, **query), _Data[shape]).data  # type: ignore[valid-type]

    def each(self, path: str, shape: type[T], body: object = None, **query: Any) -> Iterator[T]:
        """Yield the items of a list or, with a body, of a search."""
        for _ in range(MAX_PAGES):
            page = self.call("GET" if body is None else "POST", path, _Page[shape], body, **query)  # type: ignore[valid-type]
            yield from page.items or ()
            if not page.has_more:
                return
            query["page_token"] = page.page_token
        raise UnavailableError("A list from Lark has no end; try again later.")

    def request(self, method: str, path: str, body: object = None, **query: Any) -> Answer:
        """Send a request. It is repeated only if Lark has plainly not carried it out."""
        url = httpx.URL(f"{self.bot.address}/open-apis{path}", params=query)
        for _ in range(_TRIES):
            answer = _send(method, url, body, {"Authorization": f"Bearer {self._fresh_token()}"})
            if _status(answer).code in _STALE_TOKEN:
                self._good_until = 0
            elif (wait := _wait(answer)) is not None and wait <= _PATIENCE_SECONDS:
                time.sleep(wait)
            else:
                break
        return self._check(answer)

    def probe_events(self) -> None:
        """Raise unless Lark offers this bot an event connection. None is opened, so no event is taken."""
        login = {"AppID": self.bot.app_id, "AppSecret": self.secret}
        self._check(_send("POST", httpx.URL(f"{self.bot.address}/callback/ws/endpoint"), login, {}))

    def _fresh_token(self) -> str:
        if time.time() >= self._good_until:
            url = httpx.URL(f"{self.bot.address}/open-apis/auth/v3/tenant_access_token/internal")
            login = {"app_id": self.bot.app_id, "app_secret": self.secret}
            given = _read(self._check(_send("POST", url, login, {})), _Token)
            self._token = secrets.remember(given.tenant_access_token)
            self._good_until = time.time() + given.expire - 60
        return self._token

    def _check(self, answer: Answer) -> Answer:
        status = _status(answer)
        if status.code == 0 and answer.status == 200:
            return answer
        reason = words.clip(re.sub(r"\bo[cnu]_\w+", "…", secrets.redact(status.msg)), 400)
        if (wait := _wait(answer)) is not None:
            raise ThrottledError(f"Lark limits the requests of the bot {self.name}; try again in {wait:.0f} s.", wait)
        if status.code <= 0 or status.code in _UNCERTAIN or answer.status >= 500:
            raise UnavailableError(f"Lark failed ({reason}); try again later.")
        raise RefusedError(
            f"Lark refused the bot {self.name} ({status.code}: {reason}); check its secret, scopes and access.",
            status.code,
        )


def configured(home: Home) -> LarkSettings:
    return Settings.load(home).section("lark", LarkSettings)


def connect(home: Home, name: str) -> Api:
    if not (bot := configured(home).bots.get(name)):
        raise UsageError(f"There is no Lark bot `{name}`; add [lark.bots.{name}] to the settings.")
    return _client(name, bot, _secret(home, name, bot))


_client = functools.cache(Api)


def _secret(home: Home, name: str, bot: Bot) -> str:
    path = bot.secret_path(home)
    if path and os.name == "posix" and path.is_file() and path.stat().st_mode & 0o077:
        raise UsageError(f"Others can read the `secret_file` of the Lark bot {name}; run `chmod 600` on it.")
    secret = bot.read_secret(home)
    if len(secret.split()) != 1:
        source = "secret_file" if bot.secret_file else "secret_variable"
        raise UsageError(f"The `{source}` of the Lark bot {name} gives no secret; put the secret alone in it.")
    return secret


def _send(method: str, url: httpx.URL, body: object, headers: dict[str, str]) -> Answer:
    """Send one request. No redirect is followed, so a credential goes to the configured domain alone."""
    headers = {"User-Agent": "mendloop", "Content-Type": "application/json; charset=utf-8", **headers}
    return exchange(method, url, headers, None if body is None else msgspec.json.encode(body), method == "GET", False)


def _status(answer: Answer) -> _Status:
    try:
        return _read(answer, _Status)
    except UnavailableError:
        return _Status(-1, f"HTTP {answer.status}, with no answer of its own")


def _wait(answer: Answer) -> float | None:
    if answer.status != 429 and _status(answer).code not in _THROTTLED:
        return None
    asked = answer.headers.get("x-ogw-ratelimit-reset", "")
    return float(asked) if asked.isdecimal() else 1.0


def _read(answer: Answer, shape: type[T]) -> T:
    try:
        return msgspec.json.decode(answer.body, type=shape, strict=False)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        raise UnavailableError("Lark's answer is not in the expected form; check the bot's `domain`.") from None
