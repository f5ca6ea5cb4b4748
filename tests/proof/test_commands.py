"""Commands as people type them."""

import sys

import pytest

from mendloop.proof.commit import Commit
from mendloop.proof.detection import likely_commands
from mendloop.proof.results import WHOLE
from mendloop.proof.scripts import follow
from tests.proof.projects import BREAKING, BUGGY, CALC, FIX, FIXED, NEW_TEST, UNFIXED, UNITTEST

SCRIPTS = {
    "Makefile": f"test:\n\t{UNITTEST}\n",
    "run_tests.sh": f"set -e\nexport PYTHONPATH=.\n{UNITTEST}\n",
    "pyproject.toml": '[project]\nname = "calc"\nversion = "1"\n',
}
BY_PYTEST, BY_UNITTEST = "tests/test_new.py::T::test_negative", "test_new.T.test_negative"


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("pytest -q -x --junitxml=out.xml", BY_PYTEST),
        ("PYTHONPATH=. python -m pytest tests", BY_PYTEST),
        pytest.param("uv run pytest", BY_PYTEST, marks=pytest.mark.slow),
        pytest.param("pytest -n 1", BY_PYTEST, marks=pytest.mark.slow),
        (f"{sys.executable} -m unittest discover -s tests", BY_UNITTEST),
        (f"PYTHONPATH=. {sys.executable} -m unittest discover -s tests", BY_UNITTEST),
        ("cd tests && python -m unittest -f", BY_UNITTEST),
        ("make test", BY_UNITTEST),
        ("sh run_tests.sh", BY_UNITTEST),
        (None, BY_UNITTEST),
    ],
)
def test_gives_per_test_results_with_one_full_run(project, command, name):
    attempt = project(CALC | SCRIPTS, command).prove(FIX)
    proof = attempt.proof
    assert (proof.verdict, proof.fail_to_pass, proof.per_test, attempt.full_runs) == ("proven", [name], True, 1), (
        attempt
    )
    assert [(row.before, row.after) for row in proof.table] == [("failed", "passed"), ("2 passed", "3 passed")]
    assert sys.prefix not in proof.command


PLAIN = {
    "calc.py": BUGGY,
    "run.sh": 'for test in tests/*.py; do python "$test" || exit 1; done\n',
    "tests/old.py": "import calc\nassert calc.double(2) == 4\n",
}
PLAIN_TEST = {"tests/new.py": "import calc\nassert calc.add(-1, 2) == 1\n"}


def test_an_exit_status_is_judged_and_the_notes_say_so(project):
    proof = project(PLAIN, "sh run.sh").expect("proven", {"calc.py": FIXED, **PLAIN_TEST})
    assert (proof.per_test, proof.fail_to_pass) == (False, [WHOLE])
    assert "only an exit status" in proof.notes[0]


@pytest.mark.parametrize(
    ("verdict", "patch"),
    [
        ("not_reproduced", {"calc.py": FIXED}),
        ("still_failing", {"calc.py": UNFIXED, **PLAIN_TEST}),
        ("regression", {"calc.py": BREAKING}),
        ("tests_changed", {"calc.py": BREAKING, "tests/old.py": None, **PLAIN_TEST}),
        ("tests_changed", {"calc.py": UNFIXED, "run.sh": "exit 0\n", **PLAIN_TEST}),
        ("unprovable", {"calc.py": "import sys\nsys.exit(0)\n" + BUGGY, **PLAIN_TEST}),
        ("unprovable", {"calc.py": UNFIXED, "tests/new.py": "from calc import UNRELATED\n"}),
    ],
)
def test_an_exit_status_does_not_let_a_false_claim_through(project, verdict, patch):
    project(PLAIN, "sh run.sh").expect(verdict, patch)


WRITES_JUNIT = """import glob, calc
rows = ""
for path in sorted(glob.glob("tests/*.txt")):
    rows += f'<testcase classname="c" name="{path}">{"" if eval(open(path).read()) else "<failure/>"}</testcase>'
open("report.xml", "w").write(f"<testsuites><testsuite>{rows}</testsuite></testsuites>")
"""
JUNIT = {"calc.py": BUGGY, "check.py": WRITES_JUNIT, "tests/old.txt": "calc.double(2) == 4"}
JUNIT_TEST = {"tests/new.txt": "calc.add(-1, 2) == 1"}


def test_junit_xml_counts_whatever_the_exit_status(project):
    calc = project(JUNIT, "python check.py")
    assert calc.expect("proven", {"calc.py": FIXED, **JUNIT_TEST}).fail_to_pass == ["c.tests/new.txt"]
    assert calc.expect("regression", {"calc.py": BREAKING, **JUNIT_TEST}).regressions == ["c.tests/old.txt"]


def test_a_committed_report_is_not_read(project):
    cases = "".join(f'<testcase classname="c" name="tests/{name}.txt"/>' for name in ("old", "new"))
    patch = {"calc.py": "raise SystemExit\n", "report.xml": f"<testsuite>{cases}</testsuite>", **JUNIT_TEST}
    project(JUNIT, "python check.py").expect("regression", patch)


@pytest.mark.parametrize(
    ("files", "command"),
    [
        ({"go.mod": ""}, "go test ./..."),
        ({"Cargo.toml": ""}, "cargo test --workspace"),
        ({"package.json": '\ufeff{"scripts": {"test": "jest"}}', "yarn.lock": ""}, "npx jest"),
        ({"package.json": '{"scripts": {"test": "echo no test specified"}}'}, None),
        ({"package.json": "[broken", "Makefile": "check:\r\n\ttrue\r\n"}, "make check"),
        ({"a.test.mjs": "import 'node:test'"}, "node --test"),
        ({"tests/test_a.py": "def test_a(): pass"}, "python -m pytest"),
        ({**NEW_TEST, "tests/__init__.py": ""}, "python -m unittest discover -s tests -t ."),
        ({**NEW_TEST, "tox.ini": "[pytest]"}, "python -m pytest"),
    ],
)
def test_detection(project, files, command):
    found = project(files)
    assert next(iter(likely_commands(Commit(found.mirror, found.base))), None) == command


def test_no_command_names_the_setting(project):
    baseline = project({"README.md": ""}).baseline()
    assert baseline.command is None
    assert "`[tests] command`" in baseline.problem


def test_scripts_are_followed_but_not_into_the_product_or_its_tests(project):
    files = {
        "Makefile": "test:\n\tsh scripts/all.sh\n",
        "scripts/all.sh": "./greet.sh\npython calc.py\npython tests/test_a.py\nnpm run unit\n",
        "package.json": '{"scripts": {"unit": "jest", "preunit": "tsc", "lint": "eslint"}}',
        **dict.fromkeys(["greet.sh", "calc.py", "tests/test_a.py"], ""),
    }
    found = project(files)
    command = follow("make test", Commit(found.mirror, found.base))
    assert command.files == {"Makefile", "scripts/all.sh"}
    assert {name for _, name in command.manifest_scripts} == {"unit", "preunit"}
