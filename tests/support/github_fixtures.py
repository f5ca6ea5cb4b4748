import pytest


@pytest.fixture
def github_world():
    from tests.support.github.world import GitHubWorld

    with GitHubWorld() as world:
        yield world
