"""Finding the command, knowing what ran, and running no more than a verdict needs."""

import random

import pytest

from mendloop.proof import tap
from tests.proof.projects import ADDS, BREAKING, CALC, DOUBLES, FIX, FIXED, NEGATIVE, NEW_TEST, UNITTEST, cases
from tests.support import tools
from tests.support.repos import git, make_repo

OWN_RUNNER = """\
import builtins, sys, unittest
builtins.READY = True
suite = unittest.defaultTestLoader.discover("tests")
sys.exit(not unittest.TextTestRunner().run(suite).wasSuccessful())
"""
NEEDS_RUNNER = {name: f"assert READY\n{text}" for name, text in CALC.items() if name.startswith("tests/")}
RECIPES = {
    "Makefile": "lint:\n\tflake8\ntest:\n\tpython check.py\n",
    "tox.ini": "[testenv]\ncommands =\n    flake8 .\n    {envpython} runtests.py {posargs}\n",
    "noxfile.py": "def tests(session):\n    session.run('python', 'runtests.py')\n",
    ".github/workflows/ci.yml": "jobs:\n  test:\n    steps:\n      - run: pip-audit\n      - run: python runtests.py\n",
}


@pytest.mark.slow
@pytest.mark.parametrize("recipe", RECIPES)
def test_the_projects_own_runner_is_found_and_remembered(project, recipe):
    runner = "check.py" if recipe == "Makefile" else "runtests.py"
    calc = project(CALC | NEEDS_RUNNER | {runner: OWN_RUNNER, recipe: RECIPES[recipe]})
    proof = calc.expect("proven", FIX)
    assert proof.command in ("make test", "python runtests.py")
    assert proof.fail_to_pass == ["test_new.T.test_negative"]
    (calc.path / "README").write_text("A later base.")
    calc.rebase()
    tried = calc.runs().count("base")
    assert calc.baseline().command == proof.command
    assert calc.runs().count("base") == tried + 1


def test_a_base_on_which_no_test_passes_blames_no_patch(project):
    proof = project(CALC | NEEDS_RUNNER, UNITTEST).expect("environment", FIX)
    assert "[tests]" in proof.summary


@pytest.mark.parametrize("command", [None, "python -m pytest"])
def test_a_runner_that_crashes_before_any_test_blames_no_patch(project, command):
    calc = project(CALC | {"conftest.py": "def pytest_configure(no_such_argument): pass\n"}, command)
    assert calc.baseline().settings_may_help == (command is None)
    calc.expect("environment", FIX)


def test_a_lint_plugin_is_switched_off_unless_the_project_uses_it(project):
    files = CALC | {"requirements/lint.txt": "pytest-flake8\npytest-mypy\n", "mypy.ini": "# pytest --mypy\n"}
    assert project(files).baseline().command == "python -m pytest -p no:flake8"


def test_files_beside_the_script_that_runs_them_are_tests(project):
    files = {"calc.py": CALC["calc.py"], "checks/go.sh": "for c in checks/*.chk; do python - <$c || exit; done\n"}
    calc = project(files | {"checks/old.chk": f"import calc; {ADDS}"}, "sh checks/go.sh")
    calc.expect("proven", {"calc.py": FIXED, "checks/new.chk": f"import calc; {NEGATIVE}"})
    assert "no file that is known to be a test" in calc.expect("not_reproduced", {"calc.py": FIXED}).summary


@pytest.mark.toolchain
def test_an_added_package_that_is_here_in_another_version_is_not_taken_for_it(project, online):
    calc = project(CALC | {"requirements.txt": ""}, UNITTEST)
    patch = FIX | {"requirements.txt": "packaging>=999\n", "calc.py": f"import packaging\n{FIXED}"}
    assert calc.expect("environment", patch).new_packages == ["packaging>=999"]
    calc.packages = ["packaging"]
    assert "`packaging>=999`, which the patch adds, could not be" in calc.expect("environment", patch).summary


def test_a_corrected_expectation_is_quoted_with_its_spaces_and_without_the_next_test(project):
    calc = project(CALC | {"tests/test_add.py": cases(add="assert f'{calc.add(-1, 2):3}' == '  3'")}, UNITTEST)
    corrected = cases(add="assert f'{calc.add(-1, 2):3}' == '  1'", more=ADDS)
    (expectation,) = calc.expect("tests_changed", {"calc.py": FIXED, "tests/test_add.py": corrected}).corrected
    assert (expectation.old[-5:], expectation.new[-5:]) == ("'  3'", "'  1'")


UNLOADABLE = "raise RuntimeError('not on this machine')\n"


def test_a_base_on_which_few_test_files_load_blames_no_patch(project):
    calc = project(CALC | {f"tests/test_{number}.py": UNLOADABLE for number in range(5)}, UNITTEST)
    assert len(calc.expect("environment", FIX).not_running) == 5


def test_a_changed_test_file_that_never_loaded_blames_no_patch(project):
    calc = project(CALC | {"tests/test_new.py": UNLOADABLE}, UNITTEST)
    patch = {"calc.py": FIXED, "tests/test_new.py": UNLOADABLE + NEW_TEST["tests/test_new.py"]}
    assert calc.expect("environment", patch).not_running == ["tests/test_new.py"]


def test_a_command_that_finds_none_of_the_tests_blames_no_patch(project):
    baseline = project(CALC, f"{UNITTEST} -p 'check_*.py'").baseline()
    assert baseline.not_running == ["tests/test_add.py", "tests/test_double.py"]


def test_a_changed_test_that_the_command_does_not_reach_is_named(project):
    calc = project(CALC, f"{UNITTEST} -p 'test_[ad]*.py'")
    proof = calc.expect("environment", FIX)
    assert proof.not_running == ["tests/test_new.py"]
    assert "never ran" in proof.summary


def test_the_proof_says_which_test_files_did_not_run(project):
    proof = project(CALC, f"{UNITTEST} -p 'test_[an]*.py'").expect("proven", FIX)
    assert "Test files that did not run here: `tests/test_double.py`." in proof.notes


CHAIN = f"{UNITTEST} -p 'test_[an]*.py' && {UNITTEST} -p test_double.py"
STALE = {"tests/test_add.py": cases(add=ADDS, stale="assert False")}


def test_a_chain_goes_on_after_an_old_failure(project):
    proof = project(CALC | STALE, CHAIN).expect("regression", {"calc.py": BREAKING, **NEW_TEST})
    assert "test_double" in proof.summary


def test_a_script_that_stops_at_an_old_failure_gives_no_verdict(project):
    calc = project(CALC | STALE | {"all.sh": CHAIN}, "sh all.sh")
    proof = calc.expect("environment", {"calc.py": BREAKING, **NEW_TEST})
    assert proof.not_running == ["tests/test_double.py"]


@pytest.mark.slow
def test_a_repository_of_several_projects_runs_the_tests_of_each(project):
    files = {f"{folder}/{name}": text for folder in ("one", "two") for name, text in CALC.items()}
    calc = project(files | {"one/setup.cfg": "", "two/setup.cfg": ""})
    assert calc.baseline().passing == 4
    calc.expect("proven", {f"two/{name}": text for name, text in FIX.items()})
    calc.expect("regression", {f"two/{name}": text for name, text in FIX.items()} | {"one/calc.py": BREAKING})


def test_a_clock_in_a_tests_name_costs_no_run(project):
    timed = cases(double=DOUBLES) + "setattr(T, f'test_at_{time.time_ns()}', lambda self: None)\n"
    plain, clocked = project(CALC, UNITTEST), project(CALC | {"tests/test_double.py": timed}, UNITTEST)
    assert plain.prove(FIX).full_runs == clocked.prove(FIX).full_runs == 1
    clocked.expect("proven", FIX)


def test_a_repeat_leaves_out_the_old_tests_of_a_changed_file(project):
    old = {"add": f"print('the old one'); {ADDS}"}
    calc = project(CALC | {"tests/test_add.py": cases(**old)}, UNITTEST, repeats=3)
    calc.expect("proven", {"calc.py": FIXED, "tests/test_add.py": cases(**old, negative=NEGATIVE)})
    assert sum("the old one" in log.read_text() for log in calc.logs.glob("*-red.log")) <= 1


def test_a_new_test_that_needs_an_old_one_to_run_first_is_judged_with_it(project):
    first = {"a_first": "calc.SEEN = 1"}
    calc = project(CALC | {"tests/test_add.py": cases(**first)}, UNITTEST)
    honest = cases(**first, b_second=f"assert calc.SEEN; {NEGATIVE}")
    calc.expect("proven", {"calc.py": FIXED, "tests/test_add.py": honest})
    # Alone, this one would be red on the base and green with the patch. In the suite it is never red.
    empty = cases(**first, b_second="assert hasattr(calc, 'SEEN')")
    calc.expect("not_reproduced", {"calc.py": f"{CALC['calc.py']}SEEN = 1\n", "tests/test_add.py": empty})


def test_a_submodule_with_a_relative_url_is_fetched_from_beside_the_origin(project, tmp_path):
    calc = project(CALC | {"tests/test_data.py": cases(data="assert open('data/one').read() == '1'")}, UNITTEST)
    data = make_repo(tmp_path / "served/data", {"one": "1"})
    git(calc.path, "-c", "protocol.file.allow=always", "submodule", "add", "-q", str(data), "data")
    git(calc.path, "config", "-f", ".gitmodules", "submodule.data.url", "../data.git")
    calc.rebase()
    git(data, "clone", "-q", "--bare", ".", "../data.git")
    git(data.with_suffix(".git"), "update-server-info")
    with tools.serving(data.parent) as url:
        calc.origin = f"{url}/calc.git"
        baseline = calc.baseline()
    assert (baseline.problem, baseline.failing, baseline.passing) == (None, [], 3)


@pytest.mark.parametrize("seed", range(20))
def test_tap_gives_each_point_its_outcome_whatever_is_printed_between(seed):
    chance = random.Random(seed)
    words = {"passed": "ok %d - %s", "failed": "not ok %d - %s", "skipped": "ok %d - %s # SKIP not here"}
    wanted = {f"point {number}": chance.choice(list(words)) for number in range(1, chance.randint(2, 30))}
    lines = ["TAP version 13"]
    for number, (name, outcome) in enumerate(wanted.items(), 1):
        lines += [words[outcome] % (number, name), chance.choice(["", "okay then", "not okay", "warning: ok 3"])]
    printed = chance.choice(["\n", "\r\n"]).join([*lines, f"1..{len(wanted)}"])
    assert {test.name: test.outcome for test in tap.read(printed, lambda path: False)} == wanted
