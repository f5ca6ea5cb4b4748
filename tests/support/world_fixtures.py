import pytest


@pytest.fixture(params=[pytest.param(kind, marks=getattr(pytest.mark, kind)) for kind in ("gitea", "github")])
def world(request):
    return request.getfixturevalue(f"{request.param}_world")


@pytest.fixture
def gitea_world():
    from tests.support.gitea_world import GiteaWorld

    with GiteaWorld() as world:
        yield world
