import pytest


@pytest.fixture
def store(either_store):
    """Every test of the kernel runs on both databases."""
    return either_store
