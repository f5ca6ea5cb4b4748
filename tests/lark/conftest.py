import pytest

from mendloop.kernel import door
from tests.support import lark_team


@pytest.fixture
def lark(home, store, monkeypatch):
    """The fake, with a bot for it in the settings and its group as the sink of `lark_team.GOAL`."""
    from mendloop.lark import api
    from tests.support.lark_server import Lark

    monkeypatch.setattr(door, "SETTLE_SECONDS", 0)
    api._client.cache_clear()
    fake = Lark()
    lark_team.configure(home, fake)
    lark_team.join(store)
    yield fake
    fake.close()
    assert not fake.violations, fake.violations[0]


@pytest.fixture
def forge(lark, github_world, store):
    """A repository whose goal has the group as its sink, with its people mapped."""
    github_world.create({"README.md": "# calc\n"})
    github_world.goal = github_world.repo.slug.lower()
    lark_team.join(store, github_world.goal, github_world.login)
    return github_world
