"""OpenViking, over its HTTP API. It runs as a server of its own, and the key goes to no other."""

import os
import re
import time
from typing import Any, Generic, TypeVar

import httpx
import msgspec
from msgspec import Struct

from mendloop.kernel.effect import Content, Effect, Receipt
from mendloop.kernel.errors import NotFoundError, RefusedError, UnavailableError
from mendloop.kernel.http import TooLongError, read_body
from mendloop.memory import checkout
from mendloop.memory.base import Claim, Scope, within
from mendloop.memory.cards import Card
from mendloop.memory.settings import ANY_REVISION

T = TypeVar("T")

_LARGEST_ANSWER = 4 * checkout.LARGEST
_CREATABLE = (".md", ".txt", ".json", ".yaml", ".yml", ".toml", ".py", ".js", ".ts")  # it refuses other files


class _Answer(Struct, Generic[T]):
    result: T


class _Health(Struct):
    version: str


class _Resource(Struct):
    uri: str


class _Found(Struct):
    resources: list[_Resource]


class OpenViking:
    def __init__(self, scope: Scope) -> None:
        settings = self._settings = scope.settings
        self._repo = scope.repo
        root = f"viking://resources/mendloop/{_safe(scope.repository)}"
        self._files = (settings.scope_ref or f"{root}/{settings.repository_revision or 'main'}").rstrip("/")
        self._cards = settings.writeback_scope_ref or f"{root}/outcomes/{ANY_REVISION}"
        self._client: httpx.Client | None = None

    def search(self, query: str, revision: str, cards: list[Card], deadline: float) -> list[Claim]:
        # Cards of every revision, and some to spare: the server still holds those that are stale or quarantined.
        above = re.sub(rf"/[^/]*({ANY_REVISION}|[0-9a-f]{{12}})[^/]*(/[^/]*)??/?$", "", self._cards)
        limit = self._settings.max_results
        names = self._find(query, above, 4 * limit, deadline) if cards else []
        claims = [Claim("card", found[1]) for name in names if (found := re.search(r"learning-cards/(\w+)\.md$", name))]
        paths = _Paths(list(checkout.listing(self._repo, revision)))
        for name in self._find(query, self._files, limit, deadline):
            claims.append(Claim("file", paths.behind(name), self.read(f"{self._files}/{name}", deadline) or ""))
        return claims

    def file_uri(self, path: str) -> str:
        return f"{self._files}/{_stored_name(path)}"

    def card_uri(self, card: Card) -> str | None:
        """Return where a card goes on the server, or None if the cards' scope is for another revision."""
        scope = self._cards.replace(ANY_REVISION, card.revision).rstrip("/")
        collection = "repository-learning-cards" if card.lesson else "validated-outcomes"
        return f"{scope}/{collection}/{card.id}.md" if card.revision[:12] in scope else None

    def read(self, uri: str, deadline: float) -> str | None:
        try:
            return self._call("GET", "/api/v1/content/read", _Answer[str], deadline, params={"uri": uri}).result
        except NotFoundError:
            return None

    def put(self, key: str, uri: str, content: Content, deadline: float, replace: bool = False) -> Effect:
        def find() -> Receipt | None:
            there = self.read(uri, deadline)
            if there not in (None, content.text) and not replace:  # its own `create` mode overwrites
                raise RefusedError(f"OpenViking holds another text for {content.place}; remove that one first.")
            return Receipt() if there == content.text else None

        def write() -> None:
            body = {"uri": uri, "content": content.text, "wait": True}
            self._call("POST", "/api/v1/content/write", _Answer[dict[str, Any]], deadline, json=body)

        return Effect(scope="memory_write", key=key, write=write, find=find, idempotent=True, content=[content])

    def _find(self, query: str, scope: str, limit: int, deadline: float) -> list[str]:
        body = {"query": query, "target_uri": scope, "limit": limit, "level": 2}  # not its own summaries of folders
        found = self._call("POST", "/api/v1/search/find", _Answer[_Found], deadline, json=body).result
        names = [hit.uri.removeprefix(f"{scope}/") for hit in found.resources if hit.uri.startswith(f"{scope}/")]
        return [name for name in names if ".." not in name.split("/")][:limit]

    def _call(self, method: str, path: str, shape: type[T], deadline: float, **options: Any) -> T:
        try:
            client = self._client = self._client or self._connect(deadline)
            return within(deadline, lambda: _request(client, method, path, shape, deadline, **options))
        except TooLongError:
            raise UnavailableError("OpenViking's answer does not end; check the server.") from None
        except (httpx.HTTPError, httpx.InvalidURL, ValueError, RecursionError) as error:
            raise UnavailableError(f"OpenViking gave no usable answer ({type(error).__name__}); check it.") from None

    def _connect(self, deadline: float) -> httpx.Client:
        url = httpx.URL(self._settings.url)
        oldest = self._settings.minimum_provider_version
        key = os.environ.get("OPENVIKING_API_KEY", "").strip()
        local = url.host in ("localhost", "127.0.0.1", "::1")
        client = httpx.Client(
            base_url=url,
            headers={"Accept-Encoding": "identity"} | ({"X-API-Key": key} if key else {}),
            limits=httpx.Limits(max_keepalive_connections=0),  # so that there is nothing to close
            trust_env=not local,
        )
        version = within(deadline, lambda: _request(client, "GET", "/health", _Health, deadline)).version
        if _numbers(version) < _numbers(oldest):
            raise UnavailableError(f"OpenViking is older than {oldest}; upgrade it.")
        return client


def _request(client: httpx.Client, method: str, path: str, shape: type[T], deadline: float, **options: Any) -> T:
    with client.stream(method, path, timeout=max(deadline - time.monotonic(), 0.001), **options) as response:
        status = response.status_code
        if not response.is_success:
            refusal = NotFoundError if status == 404 else RefusedError
            kind = refusal if 400 <= status < 500 else UnavailableError
            raise kind(f"OpenViking answered {status}; check it, and OPENVIKING_API_KEY if it needs a key.")
        body = read_body(response.iter_raw(), _LARGEST_ANSWER, deadline)
    return msgspec.json.decode(body, type=shape)


class _Paths:
    """Maps the server's file names back to the repository's paths."""

    def __init__(self, paths: list[str]) -> None:
        self._whole = {name(path): path for name in (_stored_name, _safe, str) for path in paths}
        # Its parser turns `docs/guide.md` into a folder `docs/guide` of chunks.
        self._split = {_safe(path).rpartition(".")[0]: path for path in sorted(paths, key=lambda p: p.endswith(".md"))}

    def behind(self, name: str) -> str:
        if name in self._whole:
            return self._whole[name]
        folders = name[:1000].split("/")[:-1]
        above = ("/".join(folders[:depth]) for depth in range(len(folders), 0, -1))
        return next((self._split[folder] for folder in above if folder in self._split), name)


def _safe(path: str) -> str:
    return re.sub(r"[^\w./-]", "_", path)


def _stored_name(path: str) -> str:
    return _safe(path) + ("" if path.endswith(_CREATABLE) else ".txt")


def _numbers(version: str) -> list[int]:
    return [*map(int, re.findall(r"\d{1,9}", version)), 0, 0][:3]
