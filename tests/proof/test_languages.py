"""Adding a language, and reading Python's requirements."""

import os
import subprocess
import sys

import pytest

from mendloop.proof.commit import Commit
from mendloop.proof.languages.base import Language
from mendloop.proof.languages.python.project import PythonProject
from mendloop.proof.languages.python.requirements import INVENTORY_PROGRAM, Inventory
from mendloop.proof.languages.registry import LANGUAGES
from mendloop.proof.results import Result
from mendloop.proof.scripts import follow


class Tally(Language):
    """A made-up language. A test is a line that `main.tally` must hold."""

    suffixes = (".tally",)

    def detect_commands(self, base):
        return ["tally"] if "main.tally" in base.files else []

    def prepare_run(self, launch):
        if launch.focus is not None:
            launch.env["TALLY_FILES"] = " ".join(launch.focus)
        return True

    def read_results(self, launch, output):
        lines = [line.split() for line in output.splitlines() if line.startswith("tally ")]
        return [Result(path, outcome, path) for _, outcome, path in lines] or None


TALLY = """#!/bin/sh
for test in ${TALLY_FILES-tests/*}; do
  if grep -qxFf "$test" main.tally; then echo "tally passed $test"; else echo "tally failed $test"; fi
done
"""


@pytest.fixture
def tally(tmp_path, monkeypatch):
    program = tmp_path / "bin" / "tally"
    program.parent.mkdir()
    program.write_text(TALLY)
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{program.parent}{os.pathsep}{os.environ['PATH']}")
    LANGUAGES.append(Tally())
    yield
    LANGUAGES.pop()


def test_a_language_is_one_class_and_one_list_entry(project, tally):
    counter = project({"main.tally": "one\ntoo\n", "tests/one.tally": "one\n"})
    proof = counter.expect("proven", {"main.tally": "one\ntwo\n", "tests/two.tally": "two\n"})
    assert (proof.command, proof.per_test, proof.fail_to_pass) == ("tally", True, ["tests/two.tally"])
    broken = counter.expect("regression", {"main.tally": "two\n", "tests/two.tally": "two\n"})
    assert broken.regressions == ["tests/one.tally"]


INSTALLED = ["python_version=3.8", "Py_YAML-6.0.1.dist-info", "old-1.0rc1-py3.8.egg-info", "py_yaml-7.dist-info"]


@pytest.mark.parametrize(
    ("requirement", "satisfied"),
    [
        ("py-yaml>=6", True),
        ("py-yaml>=6.1", False),
        ("py.yaml[extra]~=6.0,!=6.0.1", False),
        ("py-yaml==6.0.1 \\\n    --hash=sha256:00", True),
        ("py-yaml==6.0.2 --hash=sha256:00", False),
        ("old>=0.9  # why", True),
        ("absent; python_version < '3.9'", False),
        ("absent; python_version >= '3.9'", True),
        ("py-yaml>=6; python_version < '3.9'", True),
        ("py-yaml; nonsense", False),
        ("-e git+https://example.org/a", False),
    ],
)
def test_versions_and_markers_are_judged_for_the_projects_interpreter(project, requirement, satisfied):
    calc = project({"requirements.txt": requirement})
    base = Commit(calc.mirror, calc.base)
    python = PythonProject(base, follow("python -m unittest", base))
    assert python.is_satisfied_by(Inventory(INSTALLED)) == satisfied


def test_a_real_interpreter_lists_itself():
    inventory = Inventory(subprocess.check_output([sys.executable, "-c", INVENTORY_PROGRAM], text=True).splitlines())
    assert inventory.meets(f"pytest=={pytest.__version__}")
    assert not inventory.meets(f"pytest>{pytest.__version__}")
    assert not inventory.needs("absent; python_version < '3.11'")
