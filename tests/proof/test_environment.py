"""Set-up, caches, and what is this machine's fault."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from mendloop.process import child
from mendloop.process.sandbox import Sandbox
from mendloop.process.settings import SandboxSettings
from mendloop.proof.settings import KnownFailing
from tests.proof.projects import BREAKING, BUGGY, CALC, FIX, FIXED, NEGATIVE, NEW_TEST, UNITTEST, cases
from tests.support import tools
from tests.support.repos import commit, git, make_repo, write

OTHER = "tests/test_other.py"


@pytest.mark.parametrize(
    ("test", "setting"),
    [
        (cases("import absent_library", other="pass"), "`[tests] setup`"),
        (cases("import socket", other="socket.create_connection(('127.0.0.1', PORT))"), "`[sandbox] hosts`"),
        (cases(other="os.environ['SERVICE_URL']"), "`[sandbox] variables`"),
        (cases(other="open('/home/nobody/data.txt')"), "`[sandbox] readable`"),
    ],
    ids=["dependency", "service", "variable", "path"],
)
def test_an_obstacle_names_its_setting_and_may_be_accepted(project, test, setting):
    calc = project(CALC | {OTHER: test.replace("PORT", str(tools.free_port()))}, UNITTEST)
    proof = calc.expect("environment", FIX)
    assert setting in proof.summary
    assert proof.not_running == calc.baseline().not_running == [OTHER]
    calc.accepted = [OTHER]
    assert OTHER in calc.expect("proven", FIX).notes[0]


def test_a_missing_program_and_a_killed_run_are_not_the_patch(project):
    assert "put it on PATH" in project(CALC, "no-such-runner").baseline().problem
    killed = {"calc.py": FIXED, "tests/test_new.py": cases(new="os.kill(os.getpid(), 9)")}
    assert "killed" in project(CALC, UNITTEST).expect("environment", killed).summary


def test_a_module_that_only_the_patch_needs(project):
    calc = project(CALC, UNITTEST)
    calc.expect("still_failing", FIX | {"calc.py": "import absent_library\n" + FIXED})
    calc.expect("environment", FIX | {"calc.py": "import absent_library\n" + FIXED, "requirements.txt": "absent"})


def test_known_failures_are_per_platform(project):
    listed, broke = ("test_double.*",), FIX | {"calc.py": BREAKING}
    project(CALC, UNITTEST, known_failing=KnownFailing(linux=listed, macos=listed)).expect("proven", broke)
    project(CALC, UNITTEST, known_failing=KnownFailing(windows=listed)).expect("regression", broke)


def test_the_base_runs_once_for_each_command(project):
    calc = project(CALC | {OTHER: cases(other="self.skipTest('')")}, UNITTEST)
    calc.baseline()
    assert calc.expect("proven", FIX).skipped == ["test_other.T.test_other"]
    assert sorted(run for run in calc.runs() if run != "python") == ["base", "green", "green", "red", "red"]
    calc.settings["command"] += " -v"
    calc.baseline()
    assert calc.runs().count("base") == 2


def test_past_the_budget_only_affected_tests_run(project):
    slow = "import time, unittest\nclass T(unittest.TestCase):\n    def test_slow(self):\n        time.sleep(600)\n"
    calc = project(CALC | {"tests/test_slow.py": slow}, UNITTEST, budget=3)
    assert "left to CI" in calc.expect("proven", FIX).notes[0]
    calc.expect("regression", FIX | {"calc.py": BREAKING})


NEEDS_DATA = CALC | {OTHER: cases(other="assert open('data.txt').read() == 'ok'; open('data.txt', 'w').close()")}


def test_set_up_runs_once_and_survives_rivals_failures_and_tests_that_write(project, home):
    calc = project(NEEDS_DATA | {"get.sh": "printf ok > data.txt"}, UNITTEST, setup="false")
    assert "`[tests] setup`" in calc.baseline().problem
    calc.settings["setup"] = "sh get.sh"
    with ThreadPoolExecutor() as pool:
        assert [found.failing for found in pool.map(lambda _: calc.baseline(), range(2))] == [[], []]
    calc.expect("proven", FIX | {"get.sh": "exit 1"})
    assert calc.runs().count("setup") == 2
    [ready] = home.path("cache").glob("*/ready.json")
    ready.unlink()  # as if killed half-way
    (ready.parent / "work/tree/data.txt").write_text("half")
    calc.expect("proven", FIX)


def test_set_up_gets_the_mirror_from_the_users_files(project, tmp_path, monkeypatch):
    write(tmp_path, {"pip.conf": "[global]\nindex-url = https://mirror.example/simple\n"})
    monkeypatch.setenv("PIP_CONFIG_FILE", str(tmp_path / "pip.conf"))
    monkeypatch.delenv("PIP_INDEX_URL", raising=False)
    assert project(CALC, UNITTEST, setup="echo $PIP_INDEX_URL | grep mirror.example").baseline().problem is None


def test_a_link_in_the_patch_does_not_lead_set_up_outside(project, tmp_path):
    calc = project(CALC | {"data/kept": ""}, UNITTEST, setup="touch data/made")
    (tmp_path / "outside").mkdir()
    shutil.rmtree(calc.path / "data")
    (calc.path / "data").symlink_to(tmp_path / "outside")
    calc.expect("proven", FIX)
    assert not list((tmp_path / "outside").iterdir())


def test_submodules_come_from_the_checkout_or_are_reported(project, tmp_path):
    library = make_repo(tmp_path / "library", {"value.txt": "ok"})
    calc = project(CALC | {OTHER: cases(other="open('vendored/value.txt').close()")}, UNITTEST)
    git(calc.path, "-c", "protocol.file.allow=always", "submodule", "add", library, "vendored")
    commit(calc.path, {})
    calc.base = calc.fetch()
    assert "submodule" in calc.expect("environment", FIX).summary
    calc.borrow = True
    assert not calc.expect("proven", FIX).notes


def test_an_lfs_pointer_is_not_blamed_on_the_patch(project):
    pointer = {".gitattributes": "*.bin filter=lfs\n", "big.bin": "version https://git-lfs.github.com/spec/v1\n"}
    patch = {"calc.py": FIXED, "tests/test_new.py": cases(new="assert os.path.getsize('big.bin') > 999")}
    assert "LFS" in project(CALC | pointer, UNITTEST).expect("environment", patch).summary


MANIFEST = '[project]\nname = "calc"\nversion = "1"\n'
SRC = {"pyproject.toml": MANIFEST, ".gitignore": ".venv\n", "src/calc/__init__.py": BUGGY, **CALC}
del SRC["calc.py"]
SRC_FIX = {"src/calc/__init__.py": FIXED, **NEW_TEST}


def make_venv(folder):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    return next(folder.glob("lib/*/site-packages"))


FINDER = """import sys
from importlib.machinery import PathFinder
class Finder:
    def find_spec(name, path=None, target=None):
        return PathFinder.find_spec(name, [{source!r}]) if name == "calc" else None
sys.meta_path.insert(0, Finder)
"""


def install_editable(site, source, style):
    """As build backends do it: a path, or an import hook that comes before every path."""
    hook = {"_calc_editable.py": FINDER.format(source=str(source)), "calc.pth": "import _calc_editable\n"}
    write(site, hook if style == "finder" else {"calc.pth": f"{source}\n"})


@pytest.mark.parametrize("style", ["pth", "finder"])
def test_an_editable_install_does_not_test_the_users_checkout(project, style):
    calc = project(SRC | {OTHER: cases("import library", other="pass")}, f".venv/bin/{UNITTEST}", borrow=True)
    calc.sandbox = {"readable": (str(calc.path),)}
    site = make_venv(calc.path / ".venv")
    write(site, {"library.py": ""})
    install_editable(site, calc.path / "src", style)
    head = calc.patch(SRC_FIX)
    assert calc.prover().prove(calc.base, head).proof.verdict == "proven"
    write(calc.path, {"src/calc/__init__.py": FIXED})
    assert calc.prover().prove(calc.base, head).proof.verdict == "proven"


def test_a_copy_installed_on_path_is_not_what_is_tested(project, tmp_path, monkeypatch):
    write(make_venv(tmp_path / "active"), {"calc/__init__.py": FIXED})
    monkeypatch.setenv("PATH", f"{tmp_path / 'active/bin'}{os.pathsep}{os.environ['PATH']}")
    calc = project(SRC, UNITTEST)
    calc.expect("proven", SRC_FIX)
    assert "setup" not in calc.runs()


def test_an_agent_tests_its_own_code_and_cannot_write_to_what_it_borrows(project, tmp_path, home):
    calc = project(SRC, UNITTEST, borrow=True)
    site = make_venv(calc.path / ".venv")
    install_editable(site, calc.path / "src", "pth")
    tree = calc.mirror.checkout(calc.base, tmp_path / "tree").path
    equipment = calc.prover().equip(tree, calc.base, calc.base)
    assert equipment.untracked == [".venv"]
    write(tree, SRC_FIX)
    sandbox = Sandbox(home, SandboxSettings())
    box = sandbox.box(writable=[tree, *equipment.writable], readable=equipment.readable)
    argv, env = child.shell(f"{UNITTEST} && ! touch {site}/poison.pth"), sandbox.environment(equipment.env)
    assert child.run(argv, cwd=tree, env=env, log=tmp_path / "log", timeout=60, box=box).status == 0


@pytest.mark.slow
@pytest.mark.parametrize("manager", ["pip", "uv", "uv.lock"])
def test_dependencies_are_installed_from_the_manifest(project, manager, monkeypatch, online):
    if manager == "pip":
        monkeypatch.setattr(
            shutil, "which", lambda name, real=shutil.which, **o: None if name == "uv" else real(name, **o)
        )
    backend = '[build-system]\nrequires = ["flit_core>=3.2,<4"]\nbuild-backend = "flit_core.buildapi"\n'
    manifest = MANIFEST + 'description = "Adds."\ndependencies = ["toolz==0.12.1"]\n' + backend
    calc = project(SRC | {"pyproject.toml": manifest, OTHER: cases("import toolz", other="pass")})
    if manager == "uv.lock":
        tools.run(shutil.which("uv"), "lock", "--python", sys.executable, cwd=calc.path)
        commit(calc.path, {})
        calc.base = calc.fetch()
    calc.expect("proven", SRC_FIX)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "old", "new", "verdict", "turned"),
    [("pathspec", "0.12.0", "0.12.1", "proven", 1), ("cachetools", "5.5.0", "5.5.1", "not_reproduced", 0)],
)
def test_published_releases(project, name, old, new, verdict, turned):
    def files(version):
        root = tools.release(name, version)
        return {str(path.relative_to(root)): path.read_bytes() for path in root.rglob("*") if path.is_file()}

    attempt = project(files(old)).prove(dict.fromkeys(files(old)) | files(new))
    assert (attempt.proof.verdict, len(attempt.proof.fail_to_pass)) == (verdict, turned), attempt
    assert attempt.full_runs == 1


def test_a_crash_without_the_patch_is_red(project):
    code = BUGGY.replace("abs(a)", "(a if a > 0 else __import__('os').abort())")
    project(CALC | {"calc.py": code}, UNITTEST).expect("proven", FIX | {"tests/test_new.py": cases(new=NEGATIVE)})
