"""Fixtures for tests with the marker `postgres`."""

import pytest


@pytest.fixture(scope="session")
def postgres_server():
    """It has `stop`, `start` and `restart(crash=False)`. Leave it running."""
    from tests.support.postgres import Postgres

    server = Postgres()
    yield server
    server.close()


@pytest.fixture
def postgres_url(postgres_server):
    """An empty database."""
    url = postgres_server.create_database()
    yield url
    postgres_server.drop_database(url)


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.postgres)])
def either_store(request, monkeypatch):
    """The store that commands use, once on each database."""
    from mendloop.kernel.store import Store

    if request.param == "postgres":
        monkeypatch.setenv("MENDLOOP_DATABASE_URL", request.getfixturevalue("postgres_url"))
    store = Store.open()
    yield store
    store.close()
