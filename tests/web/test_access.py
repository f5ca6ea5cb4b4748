import pytest

from mendloop.kernel import gates, grants, secrets
from tests.support import browser_samples as samples


@pytest.fixture
def case(store):
    return samples.at_gate(store, "o/r#1", "Private title", kind="grant", scopes=("push",))


def is_untouched(store, case):
    return samples.reloaded(store, case) == case and gates.get(store, case.gate).status == "open"


@pytest.mark.parametrize("action", ["approve", "answer", "cancel", "pause", "resume"])
def test_no_action_without_the_token(site, store, case, action):
    form = {"gate": case.gate, "case": case.id, "text": "yes"}
    for token in ("", "wrong", "é", site.token[:-1]):
        assert site.reader.post(f"/{action}", data=form | {"token": token}).status_code == 401
    assert site.client(Cookie=f"token={site.token}").post(f"/{action}", data=form).status_code == 401
    assert site.owner.get(f"/{action}", params=form).status_code == 404
    assert is_untouched(store, case)
    assert not site.advanced


@pytest.mark.parametrize("origin", ["https://evil.example", "http://127.0.0.1:9999", "null", ""])
def test_another_origin_is_refused_even_with_the_token(site, store, case, origin):
    assert site.owner.post("/approve", data={"gate": case.gate}, headers={"Origin": origin}).status_code == 403
    assert is_untouched(store, case)


@pytest.mark.parametrize("host", ["evil.example:8642", "127.0.0.1.evil.example", "localhost@evil.example", ""])
def test_a_rebound_name_reads_nothing(site, case, host):
    for path in ("/", "/metrics", "/board.js"):
        response = site.owner.get(path, headers={"Host": host})
        assert response.status_code == 403
        assert "Private title" not in response.text


@pytest.mark.parametrize(
    "elsewhere", [{"peer": "192.0.2.7"}, {"Host": "board.example"}, {"Host": "192.0.2.1"}, {"X-Forwarded-For": "::1"}]
)
def test_reading_from_elsewhere_needs_the_token(site, case, elsewhere):
    client = site.client(**elsewhere)
    for path in ("/", "/cases", "/case?id=o/r%231", "/todos", "/impact", "/explore", "/metrics", "/export?format=csv"):
        assert client.get(path).status_code == 401
    assert "Private title" in client.get("/", params={"token": site.token}).text


@pytest.mark.parametrize("host", ["localhost:8642", "[::1]:9000", "127.0.0.1"])
def test_reading_on_loopback_needs_nothing_and_yields_no_token(site, case, host):
    page = site.reader.get("/", headers={"Host": host})
    assert "Private title" in page.text
    assert site.token not in page.text
    assert "default-src 'none'" in page.headers["Content-Security-Policy"]


def test_a_form_carries_the_token_on_and_no_cookie_is_set(site, store, case):
    assert f'name="token" value="{site.token}"' in site.reader.get("/", params={"token": site.token}).text
    form, own = {"gate": case.gate, "token": site.token}, {"Origin": "http://127.0.0.1:8642"}
    page = site.reader.post("/approve", data=form, headers=own)
    assert page.url.params["token"] == site.token
    assert not site.reader.cookies
    assert not grants.missing(store, case.goal, case.id, ["push"])


def test_the_token_is_never_stored_and_cannot_be_published(site, store, home):
    case = samples.at_gate(store, "o/r#2")
    site.owner.post("/answer", data={"gate": case.gate, "text": f"See {site.token}"})
    assert gates.get(store, case.gate).status == "answered"
    assert not any(site.token.encode() in path.read_bytes() for path in home.root.rglob("*") if path.is_file())
    assert site.token in secrets.known()
