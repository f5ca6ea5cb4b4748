import itertools
import time

import pytest

from mendloop.forges import http, wire
from mendloop.kernel import secrets
from mendloop.kernel.errors import (
    ForbiddenError,
    NotFoundError,
    RefusedError,
    ThrottledError,
    UnavailableError,
    UsageError,
)

TOKEN = "a-token-for-tests"
USER = (200, {}, b'{"login": "bot"}')


def api(server):
    return http.Api(f"{server.url}/api", lambda: secrets.remember(TOKEN), "THE_TOKEN")


@pytest.mark.parametrize(
    ("status", "error"),
    [(401, RefusedError), (403, ForbiddenError), (404, NotFoundError), (422, RefusedError), (502, UnavailableError)],
)
def test_a_failure_is_one_line_without_the_token(answering, status, error):
    server = answering(lambda _: (status, {}, b'{"message": "No\\n%s", "errors": [{"message": "x"}]}' % TOKEN.encode()))
    with pytest.raises(error) as raised:
        api(server).get("/user", wire.User)
    assert type(raised.value) is error
    assert TOKEN not in str(raised.value) and "\n" not in str(raised.value)


@pytest.mark.parametrize("body", [b'{"message": "Error"}', b"<html>", b"", b"\xff", b'{"login": 1}', b"[" * 9999])
def test_an_error_body_is_not_data(answering, body):
    server = answering(lambda _: (200, {}, body))
    for read in (lambda: api(server).get("/user", wire.User), lambda: list(api(server).each("/users", wire.User))):
        with pytest.raises(UnavailableError, match="not what a forge sends"):
            read()


def test_retry_after_is_obeyed(answering):
    later = time.strftime("%a, %d %b %Y %H:%M:%S GMT", time.gmtime(time.time() + 120))
    for status, asked, seconds in ((429, "7", 7), (403, "7", 7), (503, later, 120), (429, "soon", 60)):
        server = answering(lambda _, answer=(status, {"Retry-After": asked}, b""): answer)
        with pytest.raises(ThrottledError) as raised:
            api(server).get("/user", wire.User)
        assert raised.value.retry_after == pytest.approx(seconds, abs=5)


def test_a_write_that_may_have_happened_is_not_called_throttled_or_repeated(answering):
    for answer in ((503, {"Retry-After": "1"}, b""), (303, {"Location": "/api/other"}, b""), None):
        server = answering(lambda _, answer=answer: answer)
        with pytest.raises(UnavailableError) as raised:
            api(server).request("POST", "/issues", json={})
        assert (type(raised.value), len(server.seen)) == (UnavailableError, 1)


def test_a_read_survives_a_dropped_connection(answering):
    answers = iter([None, USER])
    assert api(answering(lambda _: next(answers))).get("/user", wire.User).login == "bot"


def test_the_token_stays_on_its_host(answering):
    elsewhere = answering(lambda _: (200, {}, b"x" * http.MAX_LOG_BYTES + b"the end"))
    server = answering(lambda _: (302, {"Location": f"{elsewhere.url}/log", "Set-Cookie": "session=1"}, b""))
    with pytest.raises(RefusedError, match="if it has moved"):
        api(server).get("/user", wire.User)
    assert elsewhere.seen == []
    log = api(server).log("/log")
    assert len(log) == http.MAX_LOG_BYTES and log.endswith("the end")
    assert not {"Authorization", "Cookie"} & set(elsewhere.seen[0].headers)


def test_pages_are_asked_of_our_own_host_and_all_or_nothing(answering):
    elsewhere = answering(lambda _: USER)
    first = (200, {"Link": f'<{elsewhere.url}/users?page=2>; rel="next"'}, b'[{"login": "a"}]')
    answers = iter([first, (200, {}, b'[{"login": "b"}]'), first, (500, {}, b"")])
    server = answering(lambda _: next(answers))
    assert [user.login for user in api(server).each("/users", wire.User)] == ["a", "b"]
    assert (server.seen[1].path, elsewhere.seen) == ("/api/users?page=2", [])
    with pytest.raises(UnavailableError):
        list(api(server).each("/users", wire.User))


def test_nothing_goes_on_for_ever(answering, monkeypatch):
    def trickle():
        while True:
            time.sleep(0.02)
            yield b" "

    monkeypatch.setattr(http, "MAX_ANSWER_BYTES", 2**20)
    for answer, limit, words in (
        ((301, {"Location": "/api/user"}, b""), "30", "circle"),
        ((301, {"Location": "http://127.0.0.1:port/"}, b""), "30", "check the address"),
        ((200, {}, itertools.repeat(b" " * 2**16)), "30", "over 1 MB"),
        ((200, {}, trickle()), "0.2", "no answer in 0.2 s"),
    ):
        monkeypatch.setenv("MENDLOOP_HTTP_TIMEOUT", limit)
        with pytest.raises(UnavailableError, match=words):
            api(answering(lambda _, answer=answer: answer)).get("/user", wire.User)


def test_an_unreachable_forge_and_a_bad_time_limit(answering, monkeypatch):
    server = answering(lambda _: USER)
    server.shutdown()
    server.server_close()
    with pytest.raises(UnavailableError, match=r"Cannot reach .* check the address"):
        api(server).get("/user", wire.User)
    for limit in ("soon", "0", "nan"):
        monkeypatch.setenv("MENDLOOP_HTTP_TIMEOUT", limit)
        with pytest.raises(UsageError, match="MENDLOOP_HTTP_TIMEOUT"):
            api(server).get("/user", wire.User)


def test_unusable_proxy_settings_are_named(answering, monkeypatch):
    monkeypatch.setattr(http, "_client", http._client.__wrapped__)
    monkeypatch.setenv("HTTPS_PROXY", "nonsense://127.0.0.1")
    with pytest.raises(UsageError, match="HTTPS_PROXY"):
        api(answering(lambda _: USER)).get("/user", wire.User)
