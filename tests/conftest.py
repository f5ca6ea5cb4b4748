import contextlib
import os
import shutil
import sys
import threading
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import settings

from tests.support import tools

_SUPPORT = Path(__file__).parent / "support"
pytest_plugins = [f"tests.support.{path.stem}" for path in sorted(_SUPPORT.glob("*_fixtures.py"))]

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

# What installers and toolchains need. Nothing else of this machine, least of all a credential, reaches a test.
_KEPT = ("PATH", "HOME", "LANG", "TMPDIR", "SYSTEMROOT", "PYENV_ROOT", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE")
_KEPT_PREFIXES = ("PYTEST_", "PIP_", "SSL_CERT_", "MENDLOOP_TEST_", "MENDLOOP_LIVE_")


@pytest.hookimpl(tryfirst=True)
def pytest_collection():
    """Not sooner, since xdist's workers must inherit what their installers need."""
    for name in list(os.environ):
        if name not in _KEPT and not name.startswith(_KEPT_PREFIXES):
            del os.environ[name]
    first = [str(Path(sys.executable).parent)]
    if sys.platform == "linux" and not shutil.which("bwrap"):
        first.append(str(tools.conda("bubblewrap")))
    os.environ["PATH"] = os.pathsep.join([*first, os.environ["PATH"]])


@pytest.fixture
def environment_kept():
    """Outermost, since `monkeypatch` can put back a variable that a world has already taken away."""
    with mock.patch.dict(os.environ):
        yield


@pytest.fixture(autouse=True)
def home(environment_kept, tmp_path_factory, monkeypatch):
    from mendloop.kernel.home import Home

    monkeypatch.setenv("MENDLOOP_HOME", str(tmp_path_factory.mktemp("home")))
    return Home.locate()


@pytest.fixture(autouse=True)
def nothing_is_parsed_in_a_transaction(monkeypatch):
    """Every test holds this too: a slow text must not keep `pause` and the other cases from the store."""
    from mendloop.forges import text
    from mendloop.kernel import scan
    from mendloop.kernel.store import Store

    thread, transaction = threading.local(), Store.transaction

    @contextlib.contextmanager
    def counted(store):
        thread.depth = getattr(thread, "depth", 0) + 1
        try:
            with transaction(store):
                yield
        finally:
            thread.depth -= 1

    def guarded(parse):
        def outside(*arguments, **options):
            if getattr(thread, "depth", 0):
                pytest.fail(f"{parse.__name__} was called inside a transaction")
            return parse(*arguments, **options)

        return outside

    monkeypatch.setattr(Store, "transaction", counted)
    monkeypatch.setattr(text, "_settle", guarded(text._settle))
    monkeypatch.setattr(scan, "scan", guarded(scan.scan))


@pytest.fixture
def store(home):
    from mendloop.kernel.store import Store

    store = Store(home)
    yield store
    store.close()


@pytest.fixture
def online(monkeypatch):
    """Set-up reaches its registries as this machine's installers do."""
    for name, value in tools.INSTALL_ENV.items():
        if name.upper().endswith(("_PROXY", "_REGISTRY", "_INDEX")):
            monkeypatch.setenv(name, value)
