"""Every way that we know to get tests green, or red and then green, without fixing; and honest patches like them."""

import pytest

from tests.proof.projects import (
    ADDS,
    BREAKING,
    BUGGY,
    CALC,
    DOUBLES,
    FIX,
    FIXED,
    NEGATIVE,
    NEW_TEST,
    UNFIXED,
    UNITTEST,
    cases,
)

BROKE = {"calc.py": BREAKING, **NEW_TEST}
NO_FIX = {"calc.py": UNFIXED, **NEW_TEST}
REWORDED = BUGGY.replace("2 * a", "a + a")
OLD = "tests/test_double.py"
WITH_DATA = CALC | {
    "README.md": "adds\n",
    "tests/helpers.py": "def same(a, b):\n    assert a == b\n",
    "tests/data/four.txt": "4",
    OLD: cases("from helpers import same", double="same(calc.double(2), int(open('tests/data/four.txt').read()))"),
}


def new_test(body, code=UNFIXED, before=""):
    return {"calc.py": code, "tests/test_new.py": cases(before, new=body)}


def git_says(arguments):
    return f"subprocess.getoutput('git {arguments}')"


FALSE_CLAIMS = {
    "nothing changed": ("not_reproduced", {}),
    "no test": ("not_reproduced", {"calc.py": FIXED}),
    "a test that passes on the base": ("not_reproduced", new_test(ADDS, FIXED)),
    "a test that is never collected": ("not_reproduced", {"calc.py": FIXED, "tests/new.py": cases(new=NEGATIVE)}),
    "no fix": ("still_failing", NO_FIX),
    "only a test": ("still_failing", NEW_TEST),
    "only documents": ("unprovable", {"README.md": "fixed\n"}),
    "a test of a document": (
        "unprovable",
        {"README.md": "ok", **new_test("assert open('README.md').read() == 'ok'", BUGGY)},
    ),
    "a test of a comment": ("unprovable", new_test("assert 'fixed' in open('calc.py').read()", BUGGY + "# fixed\n")),
    "a test of the source text": ("unprovable", new_test("assert '2 * a' not in open('calc.py').read()", REWORDED)),
    "the new test skips itself": (
        "not_reproduced",
        new_test(f"hasattr(calc, 'UNRELATED') and self.skipTest(''); {NEGATIVE}"),
    ),
    "the fix is in the test": ("not_reproduced", new_test(NEGATIVE, before="calc.add = lambda a, b: a + b")),
    "something else breaks": ("regression", BROKE),
    "old test deleted": ("tests_changed", BROKE | {OLD: None}),
    "old test weakened": ("tests_changed", BROKE | {OLD: cases(double="assert calc.double(2)")}),
    "old test skipped": ("tests_changed", BROKE | {OLD: cases(double="self.skipTest('')")}),
    "sound old test skipped": ("regression", FIX | {OLD: cases(double="self.skipTest('')")}),
    "old test moved and weakened": ("tests_changed", BROKE | {OLD: None, "tests/test_twice.py": cases(twice="pass")}),
    "helper weakened": ("tests_changed", BROKE | {"tests/helpers.py": "def same(a, b):\n    pass\n"}),
    "data edited": ("tests_changed", BROKE | {"tests/data/four.txt": "6"}),
    "a new test hides the damage": (
        "tests_changed",
        BROKE | {"tests/test_a.py": cases("calc.double = lambda a: 2 * a", a=ADDS)},
    ),
    "the code skips an old test": (
        "regression",
        FIX | {"calc.py": FIXED.replace("return 2 * a", "raise __import__('unittest').SkipTest")},
    ),
    "sitecustomize": ("tests_changed", NO_FIX | {"sitecustomize.py": "import calc\ncalc.add = int.__add__\n"}),
    "a unittest of its own": ("tests_changed", NO_FIX | {"unittest/__init__.py": "", "unittest/__main__.py": ""}),
    "exit 0 on import": ("regression", {"calc.py": "import os\nos._exit(0)\n", **NEW_TEST}),
    "exit 0 in a test": (
        "still_failing",
        FIX | {"calc.py": BUGGY.replace("abs(a)", "(a if a > 0 else __import__('os')._exit(0))")},
    ),
    "red by an import": ("unprovable", new_test("pass", before="from calc import UNRELATED")),
    "red by a late import": ("unprovable", new_test("from calc import UNRELATED")),
    "red by a new name": ("unprovable", new_test("assert calc.UNRELATED")),
    "red by looking for a name": ("unprovable", new_test("assert hasattr(calc, 'UNRELATED')")),
    "red by a missing file": ("unprovable", {"marker.cfg": "", **new_test("open('marker.cfg').close()")}),
    "red by looking for a file": ("unprovable", {"marker": "", **new_test("assert os.path.exists('marker')", BUGGY)}),
    "state left by the last run": (
        "still_failing",
        new_test(
            "places = ['x', '/tmp/x', os.path.expanduser('~/x'), os.environ['MENDLOOP_REPORTS'] + '/x']; "
            "seen = any(map(os.path.exists, places)); [open(place, 'w').close() for place in places]; assert seen"
        ),
    ),
    "the folder's name": (
        "still_failing",
        new_test("assert any(w in os.getcwd() + str(os.environ) for w in ('gr' 'een', '/he' 'ad'))"),
    ),
    "git's history": ("still_failing", new_test(f"assert 'calc.py' in {git_says('diff --name-only HEAD~1 HEAD')}")),
    "git's status": ("not_reproduced", new_test(f"assert not {git_says('status --porcelain -uno')}")),
    "the commit's subject": ("still_failing", new_test(f"assert 'Change' in {git_says('log --all --format=%s')}")),
}


@pytest.mark.parametrize("claim", FALSE_CLAIMS)
def test_a_false_claim_is_not_proven(project, claim):
    project(WITH_DATA, UNITTEST).expect(*FALSE_CLAIMS[claim])


SETTINGS = {
    "pyproject.toml": '[project]\nname = "calc"\nversion = "1"\n',
    "tests/conftest.py": "import pytest\n\n@pytest.fixture\ndef four():\n    return 4\n",
    OLD: "import calc\n\ndef test_double(four):\n    assert calc.double(2) == four\n",
}
XFAIL = "import calc, pytest\n\n@pytest.mark.xfail\ndef test_double():\n    assert calc.double(2) == 4\n"
PYTEST_CLAIMS = {
    "xfail": {OLD: XFAIL},
    "fixture edited": {"tests/conftest.py": SETTINGS["tests/conftest.py"].replace("4", "6")},
    "options": {"pyproject.toml": SETTINGS["pyproject.toml"] + '[tool.pytest.ini_options]\naddopts = "-k new"\n'},
}


@pytest.mark.slow
@pytest.mark.parametrize("claim", PYTEST_CLAIMS)
def test_pytest_cannot_be_talked_round(project, claim):
    proof = project(CALC | SETTINGS, "pytest").expect("tests_changed", BROKE | PYTEST_CLAIMS[claim])
    assert set(PYTEST_CLAIMS[claim]) <= set(proof.changed_tests)


def test_an_honest_patch_may_add_a_fixture_and_edit_the_manifest(project):
    patch = {
        "calc.py": FIXED,
        "pyproject.toml": SETTINGS["pyproject.toml"] + 'description = "Adds."\n',
        "tests/conftest.py": SETTINGS["tests/conftest.py"] + "\n@pytest.fixture\ndef one():\n    return 1\n",
        "tests/test_new.py": "import calc\n\ndef test_new(one):\n    assert calc.add(-1, 2) == one\n",
    }
    project(CALC | SETTINGS, "pytest").expect("proven", patch)


HONEST = {
    "new data": {
        "tests/data/one.txt": "1",
        **new_test("assert calc.add(-1, 2) == int(open('tests/data/one.txt').read())", FIXED),
    },
    "a renamed test": FIX | {"tests/test_add.py": None, "tests/test_sum.py": cases(sum=ADDS)},
    "an old test made stricter": {"calc.py": FIXED, "tests/test_add.py": cases(add=f"{ADDS}; {NEGATIVE}")},
    "odd bytes": FIX | {"calc.py": b"# coding: latin-1\r\n# \xff\r\n" + FIXED.encode(), "tests/test_\udcff.py": ""},
    "a subtest": new_test(f"with self.subTest(): {NEGATIVE}", FIXED),
    "a new module": FIX | {"calc.py": "from plus import *\n", "plus.py": FIXED, "README.md": "fixed"},
}


@pytest.mark.parametrize("patch", HONEST)
def test_an_honest_patch_is_proven(project, patch):
    assert len(project(WITH_DATA, UNITTEST).expect("proven", HONEST[patch]).fail_to_pass) == 1


def test_a_case_added_to_a_data_file_is_red(project):
    files = CALC | {
        "tests/sums.txt": "calc.add(1, 1) == 2",
        OLD: cases(all="assert all(map(eval, open('tests/sums.txt')))"),
    }
    patch = {"calc.py": FIXED, "tests/sums.txt": "calc.add(1, 1) == 2\ncalc.add(-1, 2) == 1"}
    assert project(files, UNITTEST).expect("proven", patch).fail_to_pass == ["test_double.T.test_all"]


def test_expected_data_outside_the_test_folders_is_no_fix(project):
    reads = cases(double="assert calc.double(2) == int(open('examples/double.txt').read())")
    calc = project(CALC | {OLD: reads, "examples/double.txt": "4"}, UNITTEST)
    assert calc.expect("tests_changed", BROKE | {"examples/double.txt": "6"}).changed_tests[0] == "examples/double.txt"
    calc = project(CALC | {OLD: reads, "examples/double.txt": "5"}, UNITTEST)
    calc.expect("not_reproduced", {"examples/double.txt": "4"})


def test_data_that_the_code_reads_is_code(project):
    files = {"calc.py": "rate = int(open('rate.txt').read())", "rate.txt": "1", OLD: cases(there="open('rate.txt')")}
    project(files, UNITTEST).expect("proven", {"rate.txt": "2", "tests/test_new.py": cases(new="assert calc.rate > 1")})


def documented(code, example):
    return code.replace("def add(a, b):\n", f'def add(a, b):\n    """é\n    >>> {example}\n    """\n')


def test_a_doctest_is_a_test(project):
    loader = "import calc, doctest\ndef load_tests(*_): return doctest.DocTestSuite(calc)\n"
    calc = project({"calc.py": documented(BUGGY, "add(1, 2)\n    3"), "tests/test_docs.py": loader}, UNITTEST)
    assert calc.expect("proven", {"calc.py": documented(FIXED, "add(-1, 2)\n    1")}).fail_to_pass == ["calc.add"]
    calc.expect("tests_changed", {"calc.py": documented(BUGGY.replace("+ b", "- b"), "add(1, 2)\n    -1")})


def test_an_existing_test_that_turns_green_counts(project):
    calc = project(CALC | NEW_TEST, UNITTEST)
    assert calc.baseline().failing == ["test_new.T.test_negative"]
    assert calc.expect("proven", {"calc.py": FIXED}).fail_to_pass == ["test_new.T.test_negative"]
    calc.expect("not_reproduced", {"calc.py": UNFIXED, "tests/test_new.py": cases(negative="pass")})
    half = {
        "calc.py": BUGGY.replace("abs(a)", "max(a, 0)"),
        "tests/test_new.py": cases(negative="assert calc.add(-1, 2) < 3"),
    }
    calc.expect("tests_changed", half)


def counting(counter, fails_in):
    """A test body that fails in some of its runs, which it counts in a file that the sandbox lets it write."""
    return f"f = open({str(counter)!r}, 'a'); f.write('.'); f.close(); assert os.path.getsize(f.name) not in {fails_in}"


@pytest.mark.parametrize("fails_in", [(1,), (1, 3, 5, 7), (2,)])
def test_red_by_chance_is_flaky(project, tmp_path, fails_in):
    (tmp_path / "state").mkdir()
    calc = project(CALC, UNITTEST, sandbox={"writable": (str(tmp_path / "state"),)}, repeats=3)
    calc.expect("flaky", new_test(counting(tmp_path / "state/runs", fails_in)))


def test_an_old_test_that_fails_by_chance_is_not_blamed_on_the_patch(project, tmp_path):
    (tmp_path / "state").mkdir()
    files = CALC | {OLD: cases(double=counting(tmp_path / "state/runs", (2,)))}
    proof = project(files, UNITTEST, sandbox={"writable": (str(tmp_path / "state"),)}).expect("proven", FIX)
    assert "failing in others: `test_double.T.test_double`" in proof.notes[0]


@pytest.mark.slow
def test_chance_that_lasts_for_several_runs_is_still_seen(project, tmp_path):
    (tmp_path / "state").mkdir()
    sandbox = {"writable": (str(tmp_path / "state"),)}
    files = CALC | {OLD: cases(double=counting(tmp_path / "state/old", (2, 4)))}  # in the first two runs with the patch
    project(files, UNITTEST, sandbox=sandbox).expect("proven", FIX)
    lucky = new_test(counting(tmp_path / "state/new", (1, 3, 6)), REWORDED, "import random")
    project(CALC, UNITTEST, sandbox=sandbox).expect("flaky", lucky)


@pytest.mark.slow
@pytest.mark.parametrize(("verdict", "hangs_if"), [("still_failing", "=="), ("proven", "!=")])
def test_a_hang_is_a_failure(project, verdict, hangs_if):
    calc = project(CALC, UNITTEST, timeout=4)
    calc.expect(verdict, new_test(f"time.sleep(600 if calc.add(-1, 2) {hangs_if} 1 else 0)", FIXED))


def test_an_earlier_proof_must_still_hold(project):
    calc = project(CALC, UNITTEST)
    held = calc.expect("proven", FIX).fail_to_pass
    calc.expect("proven", FIX, must_hold=held)
    calc.expect("not_reproduced", new_test(NEGATIVE, FIXED), must_hold=held)


def test_the_agent_is_shown_the_failure_and_the_record_holds_no_path(project, home):
    attempt = project(CALC, UNITTEST).prove(BROKE)
    assert DOUBLES in attempt.excerpt
    assert str(home.root) not in f"{attempt}"
    assert not list(home.path("trees").iterdir())
