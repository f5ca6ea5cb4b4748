import itertools

import pytest

from tests.proof.projects import Project
from tests.support import tools


@pytest.fixture
def project(tmp_path, home):
    numbers = itertools.count()
    return lambda files, command=None, **options: Project(
        tmp_path / f"project{next(numbers)}", home, files, command, **options
    )


@pytest.fixture
def online(monkeypatch):
    """Set-up reaches its registries as this machine's installers do."""
    for name, value in tools.INSTALL_ENV.items():
        if name.upper().endswith(("_PROXY", "_REGISTRY", "_INDEX")):
            monkeypatch.setenv(name, value)
