"""Requests to a forge's API: typed answers, whole lists, and failures as the kernel's errors."""

import functools
import ssl
import time
from collections.abc import Callable, Iterator, Mapping
from email.utils import parsedate_to_datetime
from http.cookiejar import CookieJar, DefaultCookiePolicy
from json import dumps
from typing import Any, ClassVar, TypeVar

import httpx
import msgspec

from mendloop.git.remote import request_seconds
from mendloop.kernel import secrets
from mendloop.kernel.errors import (
    ForbiddenError,
    MaintenanceError,
    NotFoundError,
    RefusedError,
    ThrottledError,
    UnansweredError,
    UnavailableError,
    UsageError,
)
from mendloop.kernel.http import read_body
from mendloop.kernel.words import one_line

T = TypeVar("T")
Query = Mapping[str, str | int | None]

MAX_ANSWER_BYTES = 64 * 2**20
MAX_LOG_BYTES = 2**20
MAX_PAGES = 1000
_MAX_REDIRECTS = 5
_RETRY_PAUSES = (0.1, 0.5)
_DROPPED = (httpx.ReadError, httpx.WriteError, httpx.RemoteProtocolError)
_GAVE_UP_WAITING = (408, 504, 524)
# A `Retry-After` this large is a moment, written as seconds since the epoch.
_EARLIEST_MOMENT = 10**9


class Answer(msgspec.Struct, frozen=True):
    request: httpx.Request
    status: int
    headers: httpx.Headers
    body: bytes

    def read(self, shape: type[T]) -> T:
        try:
            return msgspec.json.decode(self.body, type=shape)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise UnavailableError(
                f"The answer to {self.call} is not what a forge sends ({error}); check the address, or try again later."
            ) from None

    @property
    def call(self) -> str:
        return f"{self.request.method} {self.request.url.copy_with(query=None)}"

    @property
    def complaint(self) -> str:
        """The server's reason for a refusal, on one line."""
        try:
            problem = self.read(_Problem)
        except UnavailableError:
            return f"HTTP {self.status}"
        details = [str(each.get("message", "") if isinstance(each, dict) else each) for each in problem.errors or ()]
        return one_line(" ".join([problem.message, *details]), 300) or f"HTTP {self.status}"

    @property
    def time(self) -> float:
        """The server's clock when it answered, in whole seconds."""
        try:
            return parsedate_to_datetime(self.headers.get("date", "")).timestamp()
        except ValueError:
            raise UnavailableError(f"The answer to {self.call} has no Date header; check any proxy.") from None


class _Problem(msgspec.Struct):
    message: str = ""
    errors: list[Any] | None = None


class Api:
    """One server's API. A subclass says how its forge pages and throttles, where that is not the usual way."""

    page_size: ClassVar[Query] = {"per_page": 100}
    headers: ClassVar[Mapping[str, str]] = {"Accept": "application/json"}

    def __init__(self, base: str, token: Callable[[], str], token_name: str) -> None:
        """Set up a client. `token_name` is what an error tells a person to correct, such as `GITEA_TOKEN`."""
        self.base = base
        self.token = token
        self.token_name = token_name
        self._last_answer: tuple[Answer, float] | None = None

    def now(self) -> float | None:
        """Estimate the server's time from its last answer. It is never ahead, and at most a second behind."""
        if self._last_answer is None:
            return None
        answer, received = self._last_answer
        return answer.time + time.monotonic() - received

    def get(self, path: str, shape: type[T], **query: str | int | None) -> T:
        return self.request("GET", path, query).read(shape)

    def find(self, path: str, shape: type[T], **query: str | int | None) -> T | None:
        try:
            return self.get(path, shape, **query)
        except NotFoundError:
            return None

    def each(self, path: str, shape: type[T], **query: str | int | None) -> Iterator[T]:
        """Yield the items of a list, fetching its pages as they are needed."""
        for answer in self.pages(path, **query):
            yield from answer.read(list[shape] | None) or ()  # type: ignore[valid-type, arg-type]

    def pages(self, path: str, **query: str | int | None) -> Iterator[Answer]:
        following: Query | None = {**self.page_size, **query}
        for _ in range(MAX_PAGES):
            if following is None:
                return
            answer = self.request("GET", path, following)
            yield answer
            following = self.next_page(answer)
        raise UnavailableError(f"The list at {self.base}{path} has no end; check the server.")

    def log(self, path: str) -> str | None:
        """Fetch the end of a long text, which may be kept on another host. Return None if that is refused."""
        try:
            return self.request("GET", path, log=True).body.decode(errors="replace")
        except RefusedError:
            return None

    def request(
        self,
        method: str,
        path: str,
        query: Query | None = None,
        json: object = None,
        *,
        headers: Mapping[str, str] | None = None,
        reads: bool = False,
        log: bool = False,
    ) -> Answer:
        """Send a request to a path below the base, or to a whole URL. `reads` marks a POST that is safe to repeat."""
        url = httpx.URL(path if path.startswith(("http://", "https://")) else self.base + path)
        url = url.copy_merge_params({name: value for name, value in (query or {}).items() if value is not None})
        reads = reads or method == "GET"
        # A file's name in a text may hold bytes that are not UTF-8.
        body = None if json is None else dumps(json, ensure_ascii=False).encode(errors="replace")
        for _ in range(_MAX_REDIRECTS):
            sent = {"User-Agent": "mendloop", "Content-Type": "application/json", **self.headers, **(headers or {})}
            if _origin(url) == _origin(httpx.URL(self.base)):
                sent["Authorization"] = f"Bearer {self.token()}"
            elif not log:
                raise RefusedError(f"{self.base} sends us on to {_origin(url)}; if it has moved, use the new address.")
            answer = exchange(method, url, sent, body, reads, log)
            if not log:
                self._last_answer = msgspec.structs.replace(answer, body=b""), time.monotonic()
            # After a 302 or 303 a write may have been carried out, so it is not sent again.
            if answer.status not in (301, 307, 308, *((302, 303) if reads else ())):
                self.check(answer, reads)
                return answer
            url = url.join(answer.headers.get("location", ""))
        raise UnavailableError(f"{self.base} redirects in a circle; check the address.")

    def next_page(self, answer: Answer) -> Query | None:
        """Return the next page's query, if any. The link's address is ignored: behind a proxy it may be wrong."""
        link = httpx.Response(200, headers={"link": answer.headers.get("link", "")}).links.get("next")
        return dict(httpx.URL(link["url"]).params) if link else None

    def wait(self, answer: Answer) -> float | None:
        """Return how many seconds a refusal asks us to wait, or None if it asks for no wait."""
        asked = answer.headers.get("retry-after", "")
        if asked.isdecimal() and float(asked) < _EARLIEST_MOMENT:
            return float(asked)
        try:
            moment = float(asked) if asked.isdecimal() else parsedate_to_datetime(asked).timestamp()
        except (ValueError, OverflowError):
            return 60.0 if answer.status == 429 else None
        return max(moment - answer.time, 1)

    def check(self, answer: Answer, reads: bool) -> None:
        status = answer.status
        if status < 300 or status == 304:
            return
        said = f"{answer.call} ({answer.complaint})"
        if (status in (403, 429) or (status == 503 and reads)) and (seconds := self.wait(answer)) is not None:
            if status == 503:
                raise throttled(f"The forge is not in service for {said}", seconds, MaintenanceError)
            raise throttled(f"The forge limits requests such as {said}", seconds)
        if status == 401:
            raise RefusedError(f"{self.base} does not accept {self.token_name}; replace it with a valid token.", status)
        if status == 403:
            raise ForbiddenError(f"The forge forbids {said}; give {self.token_name} that scope or access.", status)
        if status in (404, 410):
            raise NotFoundError(
                f"Nothing was found by {answer.call}; check the address, and that {self.token_name} may see it.", status
            )
        if status in _GAVE_UP_WAITING:
            raise UnansweredError(f"The forge took too long over {said}; try again later.")
        if 400 <= status < 500:
            raise RefusedError(f"The forge refused {said}; mend that and try again.", status)
        raise UnavailableError(f"The forge failed at {said}; try again later.")


def throttled(cause: str, seconds: float, kind: type[ThrottledError] = ThrottledError) -> ThrottledError:
    seconds = min(seconds, ThrottledError.LONGEST_WAIT)
    return kind(f"{cause}; try again in {seconds:.0f} s.", seconds)


def exchange(
    method: str, url: httpx.URL, headers: dict[str, str], body: bytes | None, reads: bool, log: bool
) -> Answer:
    pauses = iter(_RETRY_PAUSES if reads else ())
    while True:
        limit = request_seconds()
        try:
            deadline = time.monotonic() + limit
            with _client(url.scheme).stream(method, url, headers=headers, content=body, timeout=limit) as response:
                return Answer(response.request, response.status_code, response.headers, _body(response, deadline, log))
        except httpx.HTTPError as error:
            if isinstance(error, _DROPPED) and (pause := next(pauses, None)):
                time.sleep(pause)
                continue
            cause = f"no answer in {limit:g} s" if isinstance(error, httpx.TimeoutException) else str(error)
            failure = UnansweredError if isinstance(error, httpx.ReadTimeout) else UnavailableError
            raise failure(
                f"Cannot reach {_origin(url)} ({secrets.redact(cause)}); check the address and the connection."
            ) from None


def _body(response: httpx.Response, deadline: float, log: bool) -> bytes:
    return read_body(response.iter_bytes(), MAX_LOG_BYTES if log else MAX_ANSWER_BYTES, deadline, keep_end=log)


@functools.cache
def _client(scheme: str) -> httpx.Client:
    """Return the shared client. Loading certificates is slow, so plain HTTP gets none, and trusts nobody."""
    verify = True if scheme == "https" else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:
        return httpx.Client(verify=verify, cookies=CookieJar(DefaultCookiePolicy(allowed_domains=())))
    except (OSError, ValueError, ImportError, httpx.InvalidURL):  # the error may repeat a proxy's password
        raise UsageError("SSL_CERT_FILE or a proxy variable such as HTTPS_PROXY cannot be used; correct it.") from None


def _origin(url: httpx.URL) -> str:
    return f"{url.scheme}://{url.netloc.decode()}"
