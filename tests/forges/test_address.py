import contextlib
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mendloop.forges.address import Address, origin, parse
from mendloop.forges.model import RepoRef
from mendloop.kernel.errors import UsageError
from tests.support import repos

HUB = RepoRef("github", "https://github.com", "acme", "my.app")
TEA = RepoRef("gitea", "http://git.example:3000/code", "acme", "my.app")


@pytest.mark.parametrize(
    "text",
    [
        "https://github.com/acme/my.app/issues/12",
        "https://github.com/acme/my.app/issues/12/",
        "https://github.com/acme/my.app/issues/12#issuecomment-5",
        "https://github.com/acme/my.app/issues/12?q=a%20b&x=/issues/9",
        " <https://github.com/acme/my.app/issues/12>\r\n",
        "\ufeffhttps://github.com/acme/my.app/issues/12.",
        "HTTPS://WWW.GitHub.COM:443/acme/my.app/ISSUES/12",
        "http://github.com/acme/my.app/issues/12",
        "github.com/acme/my.app/issues/12",
        "https://github.com/acme/my.app#12",
        "acme/my.app#12",
        "`acme/my.app #12`",
    ],
)
def test_an_issue_as_people_paste_it(text):
    assert parse(text) == Address(HUB, 12)


@pytest.mark.parametrize(
    "text",
    [
        "acme/my.app",
        "https://github.com/acme/my.app.git",
        "https://user:password@github.com/acme/my.app/",
        "https://github.com/acme/my.app/issues",
        "https://github.com/acme/my.app/tree/main/issues/3",
        "git@github.com:acme/my.app.git",
        "ssh://git@github.com:22/acme/my.app.git",
    ],
)
def test_a_repository(text):
    assert parse(text) == Address(HUB)


@pytest.mark.parametrize("value", ["http://git.example:3000/code", ' "HTTP://Git.Example:3000/code/api/v1/"\r'])
def test_a_gitea_under_a_sub_path(monkeypatch, value):
    monkeypatch.setenv("GITEA_URL", value)
    assert parse(f"{TEA.url}/pulls/3/files") == Address(TEA, 3, is_pull=True)
    assert parse("git.example:3000/code/acme/my.app/issues/3") == parse("acme/my.app#3") == Address(TEA, 3)
    assert parse("ssh://git@git.example:2222/acme/my.app.git") == Address(TEA)
    assert parse(f"{HUB.url}/pull/3.diff") == Address(HUB, 3, is_pull=True)
    for other in ("http://git.example:3001/code/acme/my.app", "http://git.example:3000/codes/acme/my.app"):
        with pytest.raises(UsageError, match="set GITEA_URL"):
            parse(other)


@pytest.mark.parametrize(("host", "server"), [("hub.example", "https://hub.example"), ("http://[::1]:81",) * 2])
def test_an_enterprise_host(monkeypatch, host, server):
    monkeypatch.setenv("GH_HOST", host)
    assert parse("a/b#1") == parse(f"{server}/a/b/issues/1") == Address(RepoRef("github", server, "a", "b"), 1)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "#12",
        "hello there",
        "acme/..#1",
        "acme/app#0",
        "github.com/acme",
        "https://github.com/acme",
        "https://github.com/acme/../issues/1",
        "https://github.com/acme/app/issues/new",
        "https://github.com/acme/app/issues/" + "9" * 5000,
        "https://github.com.other.example/acme/app/issues/1",
        "https://github.com@other.example/acme/app/issues/1",
        "https://user:hunter2@[other/acme/app",
    ],
)
def test_anything_else_is_refused_in_a_line(text):
    with pytest.raises(UsageError) as raised:
        parse(text)
    assert len(str(raised.value)) < 300 and "hunter2" not in str(raised.value)


def test_a_clone_names_the_server(tmp_path, monkeypatch):
    monkeypatch.setenv("GITEA_URL", TEA.server)
    clone = repos.make_repo(tmp_path / "clone", {})
    repos.git(clone, "remote", "add", "backup", "/somewhere/else")
    assert origin(clone) is None
    repos.git(clone, "remote", "add", "origin", "git@github.com:me/my.app.git")
    assert parse("#4", clone).repo.slug == "me/my.app"
    repos.git(clone, "remote", "add", "upstream", f"{HUB.url}.git")
    assert parse("#4", clone) == parse("ACME/my.app#4", clone) == Address(HUB, 4)
    assert parse("acme/other#4", clone).repo.kind == "gitea"


@given(
    st.lists(st.sampled_from(["https://", "github.com", "/", "a", "issues", "#", "1", ":", "@", "[", "."]) | st.text())
)
def test_no_text_causes_another_error(pieces):
    with contextlib.suppress(UsageError):
        assert parse("".join(pieces)).repo.server == HUB.server


def test_parsing_does_not_import_the_http_client():
    check = "import sys, mendloop.forges.address, mendloop.forges.connect; sys.exit('httpx' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0
