import itertools
import os

import pytest

from tests.proof.projects import Project


@pytest.fixture
def project(tmp_path, home):
    numbers = itertools.count()
    return lambda files, command=None, **options: Project(
        tmp_path / f"project{next(numbers)}", home, files, command, **options
    )


@pytest.fixture
def on_path(monkeypatch):
    return lambda folder: monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")
