"""The client for GitHub's API: conditional requests, spaced writes, rate limits, and GraphQL's errors."""

import re
import threading
import time
from collections import Counter, OrderedDict
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar, Generic, TypeVar

import msgspec
from msgspec import Raw, Struct

from mendloop.forges.github import auth
from mendloop.forges.http import MAX_PAGES, Answer, Api, Query, throttled
from mendloop.forges.model import RepoRef
from mendloop.kernel.errors import ForbiddenError, NotFoundError, RefusedError, ThrottledError, UnavailableError
from mendloop.kernel.words import one_line

T = TypeVar("T")

CACHE_BYTES = 8 * 2**20
WRITE_GAP_SECONDS = 1.0
_LIMITED = re.compile(r"rate limit|abuse detection|submitted too quickly", re.IGNORECASE)


class Shape(Struct, rename="camel"):
    """Part of a GraphQL answer."""


class PageInfo(Shape):
    has_next_page: bool
    end_cursor: str | None


class Page(Shape, Generic[T]):
    nodes: list[T]
    page_info: PageInfo


class Problem(Struct):
    message: str = ""
    type: str = ""
    path: list[str | int] | None = None


class _Result(Struct):
    data: Raw = Raw(b"null")
    errors: list[Problem] = []


class _Cache:
    """The answers most recently used. Asking whether one is still current costs nothing against the rate limit."""

    def __init__(self) -> None:
        self._answers: OrderedDict[object, Answer] = OrderedDict()
        self._lock = threading.Lock()
        self.bytes = 0

    def take(self, key: object) -> Answer | None:
        with self._lock:
            if answer := self._answers.pop(key, None):
                self.bytes -= _weight(answer)
            return answer

    def keep(self, key: object, answer: Answer) -> None:
        with self._lock:
            if self._answers.setdefault(key, answer) is answer:
                self.bytes += _weight(answer)
            while self.bytes > CACHE_BYTES:
                self.bytes -= _weight(self._answers.popitem(last=False)[1])


def _weight(answer: Answer) -> int:
    return len(answer.body) + 8192  # its headers and its request


_cache = _Cache()


class GitHubApi(Api):
    headers: ClassVar[Mapping[str, str]] = {
        "Accept": "application/vnd.github+json",
        "X-GitHub-Api-Version": "2022-11-28",
    }
    _writing = threading.Lock()
    _next_write = 0.0
    _strikes: ClassVar[Counter[str]] = Counter()
    """How many rate limits in a row each token has met."""

    def __init__(self, repo: RepoRef) -> None:
        super().__init__(auth.api_base(repo.server), *auth.credentials(repo))
        self.repo = repo
        self.write_gap = 0 if auth.is_loopback(repo.server) else WRITE_GAP_SECONDS

    def request(self, method: str, path: str, query: Query | None = None, json: object = None, **how: Any) -> Answer:
        if method == "GET" and not how:
            return self._conditional(path, query)
        if method == "GET" or how.get("reads") or not self.write_gap:
            return super().request(method, path, query, json, **how)
        with self._writing:
            time.sleep(max(GitHubApi._next_write - time.monotonic(), 0))
            try:
                return super().request(method, path, query, json, **how)
            finally:
                GitHubApi._next_write = time.monotonic() + self.write_gap

    def _conditional(self, path: str, query: Query | None) -> Answer:
        key = (self.base, self.token(), path, *(query or {}).items())
        held = _cache.take(key)
        answer = super().request("GET", path, query, headers={"If-None-Match": held.headers["etag"]} if held else None)
        answer = held if held and answer.status == 304 else answer
        if answer is held or ("etag" in answer.headers and not self._is_full_last_page(answer)):
            _cache.keep(key, answer)
        return answer

    def _is_full_last_page(self, answer: Answer) -> bool:
        """Whether this is the last page of a list, and full. Such a page keeps its ETag when another is added."""
        is_last = answer.body.lstrip().startswith(b"[") and self.next_page(answer) is None
        return is_last and len(answer.read(list[Raw])) == self.page_size["per_page"]

    def wait(self, answer: Answer) -> float | None:
        if "retry-after" in answer.headers:
            return super().wait(answer)
        reset = answer.headers.get("x-ratelimit-reset", "")
        if answer.headers.get("x-ratelimit-remaining") == "0" and reset.isdecimal():
            return max(int(reset) - answer.time, 0) + 1
        if answer.status in (200, 429) or _LIMITED.search(answer.complaint):
            self._strikes[token := self.token()] += 1
            return 60.0 * min(1 << (self._strikes[token] - 1), 16)
        return None

    def check(self, answer: Answer, reads: bool) -> None:
        if answer.status == 422 and _LIMITED.search(answer.complaint):
            raise self._throttled(answer)
        super().check(answer, reads)
        if not answer.request.url.path.endswith("/graphql"):  # where a success may yet turn out to be a limit
            del self._strikes[self.token()]

    def _throttled(self, answer: Answer) -> ThrottledError:
        return throttled("GitHub's rate limit is reached", self.wait(answer) or 60)

    # GraphQL. A query that mentions `$owner` is given the repository's `$owner` and `$name`.

    def ask(self, query: str, shape: type[T], at: str, **variables: object) -> T:
        """Run a query, and return the value at the dotted path `at`. Raise if the answer reports any problem."""
        answer, problems = self.attempt(query, variables)
        if problems:
            raise self.failure(problems)
        return part(answer, shape, at)

    def walk(self, query: str, shape: type[T], at: str, after: str | None = None, **variables: object) -> Iterator[T]:
        """Yield the nodes of a connection, fetching its pages as they are needed."""
        for _ in range(MAX_PAGES):
            page: Page[T] = self.ask(query, Page[shape], at, after=after, **variables)  # type: ignore[valid-type]
            yield from page.nodes
            if not page.page_info.has_next_page:
                return
            after = page.page_info.end_cursor
        raise UnavailableError(f"A list from {self.base} has no end; check the server.")

    def attempt(self, query: str, variables: dict[str, object]) -> tuple[Answer, list[Problem]]:
        """Run a query, and return its data with its problems. The data has holes where there are problems."""
        variables = variables | ({"owner": self.repo.owner, "name": self.repo.name} if "$owner" in query else {})
        url = f"{self.base.removesuffix('/v3')}/graphql"
        sent = {"query": query, "variables": variables}
        answer = self.request("POST", url, json=sent, reads=not query.startswith("mutation"))
        result = answer.read(_Result)
        if any(each.type.startswith("RATE_LIMIT") or _LIMITED.search(each.message) for each in result.errors):
            raise self._throttled(answer)
        del self._strikes[self.token()]
        return msgspec.structs.replace(answer, body=bytes(result.data)), result.errors

    def failure(self, problems: list[Problem]) -> Exception:
        kinds = {problem.type for problem in problems}
        said = one_line(problems[0].message, 300)
        if kinds == {"NOT_FOUND"}:
            return NotFoundError(f"GitHub found nothing ({said}); check that {self.token_name} may see it.", 404)
        if kinds <= {"FORBIDDEN", "INSUFFICIENT_SCOPES"}:
            return ForbiddenError(f"GitHub forbids a request ({said}); give {self.token_name} that access.", 403)
        if kinds == {"UNPROCESSABLE"}:
            return RefusedError(f"GitHub refused a request ({said}); mend that and try again.", 422)
        return UnavailableError(f"GitHub gave no whole answer ({said}); try again later.")


def part(answer: Answer, shape: type[T], at: str) -> T:
    """Decode the value at a dotted path. Only the last step may be null, and only if `shape` allows that."""
    for name in at.split("."):
        answer = msgspec.structs.replace(answer, body=bytes(answer.read(dict[str, Raw]).get(name, b"")))
    return answer.read(shape)


def on_repository(selection: str, variables: str = "") -> str:
    repository = f"repository(owner: $owner, name: $name) {{ {selection} }}"
    return f"query($owner: String!, $name: String! {variables}) {{ {repository} }}"


def paged(field: str, nodes: str, arguments: str = "", after: str = "after: $after") -> str:
    return f"{field}(first: 100 {after} {arguments}) {{ nodes {{ {nodes} }} pageInfo {{ hasNextPage endCursor }} }}"
