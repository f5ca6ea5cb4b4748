import pytest

from tests.relay.pair import Pair


@pytest.fixture
def pair(github_world, tmp_path):
    return Pair(github_world, tmp_path)
