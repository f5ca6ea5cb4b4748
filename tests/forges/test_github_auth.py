"""Which credential goes to which server. Where a server is named that is not the fake, nothing is sent."""

import os
import sys

import pytest

from mendloop.forges.github import auth
from mendloop.forges.model import RepoRef
from mendloop.kernel import secrets
from mendloop.kernel.errors import NotFoundError, RefusedError, UsageError
from tests.support.github.world import GitHubWorld

pytestmark = pytest.mark.github

PUBLIC, COMPANY = "https://github.com", "https://git.example.invalid"


@pytest.fixture
def token_for(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))  # no `gh` but one that a test puts there

    def token_for(server, **variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        return auth.credentials(RepoRef("github", server, "owner", "project"))[0]()

    return token_for


@pytest.mark.parametrize(
    ("server", "variables", "expected"),
    [
        (PUBLIC, {"GITHUB_TOKEN": "a"}, "a"),
        (PUBLIC, {"GITHUB_TOKEN": ' "a"\r\n', "GH_TOKEN": " "}, "a"),
        (PUBLIC, {"GITHUB_TOKEN": "a", "GH_TOKEN": "b", "GH_HOST": "github.com"}, "b"),
        (PUBLIC, {"GH_ENTERPRISE_TOKEN": "e"}, None),
        (COMPANY, {"GITHUB_TOKEN": "a", "GH_ENTERPRISE_TOKEN": "e"}, None),
        (COMPANY, {"GH_HOST": "other.example.invalid", "GITHUB_TOKEN": "a", "GH_ENTERPRISE_TOKEN": "e"}, None),
        (COMPANY, {"GH_HOST": "git.example.invalid", "GITHUB_TOKEN": "a"}, "a"),
        (PUBLIC, {"GH_HOST": "git.example.invalid", "GITHUB_TOKEN": "a"}, None),
        (COMPANY, {"GH_HOST": "git.example.invalid", "GITHUB_TOKEN": "a", "GH_ENTERPRISE_TOKEN": "e"}, "e"),
        (PUBLIC, {"GH_HOST": "git.example.invalid", "GITHUB_TOKEN": "a", "GH_ENTERPRISE_TOKEN": "e"}, "a"),
        (PUBLIC, {"GH_HOST": "git.example.invalid", "GITHUB_APP_ID": "1", "GITHUB_APP_PRIVATE_KEY": "k"}, None),
    ],
)
def test_a_token_belongs_to_one_server(token_for, server, variables, expected):
    if expected:
        assert token_for(server, **variables) == expected
    else:
        with pytest.raises(UsageError, match="no token for"):
            token_for(server, **variables)


@pytest.mark.parametrize(
    ("server", "variables", "message"),
    [
        ("http://git.example.invalid", {"GH_HOST": "http://git.example.invalid", "GH_TOKEN": "a"}, "unencrypted"),
        (PUBLIC, {"GH_TOKEN": "ghp_sécret"}, "GH_TOKEN holds characters"),
        (PUBLIC, {"GITHUB_APP_ID": "1"}, "needs both"),
        (PUBLIC, {"GITHUB_APP_ID": "1", "GITHUB_APP_PRIVATE_KEY": "sécret" * 300}, "neither a private key nor a file"),
    ],
)
def test_unusable_credentials_are_named_and_not_repeated(token_for, server, variables, message):
    with pytest.raises(UsageError, match=message) as caught:
        token_for(server, **variables)
    assert "sécret" not in str(caught.value)


@pytest.mark.skipif(sys.platform == "win32", reason="the stand-in for gh is a shell script")
def test_the_gh_login_is_asked_for_one_host_and_cannot_echo_another_hosts_token(token_for, tmp_path):
    (tmp_path / "gh").write_bytes(b'#!/bin/sh\necho "${GH_TOKEN:-gho_$1_$2_$4}"\n')
    (tmp_path / "gh").chmod(0o755)
    assert token_for(PUBLIC, GH_HOST="git.example.invalid", GH_TOKEN="other") == "gho_auth_token_github.com"
    assert "gho_auth_token_github.com" in secrets.known()


def test_each_kind_of_server_has_its_api_address():
    assert [auth.api_base(server) for server in (PUBLIC, COMPANY, "https://acme.ghe.com")] == [
        "https://api.github.com",
        f"{COMPANY}/api/v3",
        "https://api.acme.ghe.com",
    ]


@pytest.fixture(scope="module")
def key():
    from cryptography.hazmat.primitives import serialization as s
    from cryptography.hazmat.primitives.asymmetric import rsa

    private = rsa.generate_private_key(65537, 2048)
    pem = private.private_bytes(s.Encoding.PEM, s.PrivateFormat.TraditionalOpenSSL, s.NoEncryption())
    return pem.decode(), private.public_key()


@pytest.fixture
def app_world(key, monkeypatch):
    with GitHubWorld(bot="fixer[bot]") as world:
        world.create({"a.txt": "one\n"}, private=True)
        world.hub.apps["7"] = world.user("bot"), key[1]
        os.environ.update(GITHUB_APP_ID="7", GITHUB_APP_PRIVATE_KEY=key[0])  # the world restores the environment
        yield world


def test_an_app_acts_under_its_bot_name_and_finds_its_own_writes(app_world):
    forge, issue = app_world.forge(), app_world.issue("Bug", "")
    assert (forge.me(), forge.repository().can_push) == ("fixer[bot]", True)
    assert forge.remote().token != app_world.token("bot") and forge.remote().token in secrets.known()
    effect = forge.comment(issue, "note", "Hello")
    effect.write()
    assert effect.find()
    assert [(comment.author, comment.bot) for comment in forge.comments(issue)] == [("fixer[bot]", True)]


def test_a_bot_is_not_taken_for_the_person_of_the_same_name(github_world):
    github_world.create({})
    issue = github_world.issue("Bug", "")
    github_world.state.issue(issue).comment(github_world.hub.user("owner[bot]"), "Do this")
    forge = github_world.forge()
    assert not forge.can_write(forge.comments(issue)[0].author)


@pytest.mark.parametrize(("lifetime", "tokens"), [(3600, 1), (600, 3)])
def test_an_installation_token_is_kept_until_it_nears_its_end(app_world, lifetime, tokens):
    app_world.hub.installation_seconds = lifetime
    assert len({app_world.forge().api.token() for _ in range(3)}) == tokens


@pytest.mark.parametrize("form", ["escaped", "indented", "utf-8-sig", "utf-16"])
def test_an_apps_key_works_as_people_save_it(app_world, key, tmp_path, form):
    value = {"escaped": key[0].replace("\n", "\\n"), "indented": key[0].replace("\n", " \r\n  ")}.get(form)
    if value is None:
        (tmp_path / "app.pem").write_bytes(key[0].replace("\n", "\r\n").encode(form))
    os.environ["GITHUB_APP_PRIVATE_KEY"] = value or str(tmp_path / "app.pem")
    assert app_world.forge().me() == "fixer[bot]"


def test_a_damaged_key_a_wrong_id_and_a_missing_installation_are_told_apart(app_world, key):
    os.environ["GITHUB_APP_PRIVATE_KEY"] = key[0][:400]
    with pytest.raises(UsageError, match="not an RSA private key"):
        app_world.forge()
    os.environ.update(GITHUB_APP_ID="8", GITHUB_APP_PRIVATE_KEY=key[0])
    with pytest.raises(RefusedError, match="GITHUB_APP_ID"):
        app_world.forge()
    os.environ["GITHUB_APP_ID"] = "7"
    del app_world.state.roles[app_world.user("bot")]
    with pytest.raises(NotFoundError, match="install it"):
        app_world.forge()
