"""What a newcomer meets: help, errors, `init`, `doctor`, `demo`, and an installation from a wheel or a git URL."""

import graphlib
import os
import re
import subprocess
import sys
from pathlib import Path

import grimp
import pytest

from mendloop.cli import table
from mendloop.cli.groups import walk
from mendloop.cli.main import program
from scripts import reference
from tests.support import cli, journey, repos, tools

ROOT = Path(__file__).parents[2]


def test_the_help_is_short_and_leaves_the_specification_s_names_out():
    text = cli.call("--help").out
    listed = re.findall(r"^  ([a-z]+)  +[A-Z]", text, re.MULTILINE)
    assert (len(listed), listed[0], "issue-fix" in text) == (20, "fix", False)
    assert {"cancel", "pause", "grant", "verify", "metrics"} <= set(listed)
    assert max(map(len, text.splitlines())) <= 80


def test_the_table_has_every_command_and_no_other():
    commands = dict(walk(program))
    names = {*commands, *(path.split()[0] for path in commands)}
    assert {table.access(path) for path in commands} == {"person", "routine", "tool", "shell"}
    assert {*table.ACCESS, *table.FROM_THE_SPECIFICATION, *(n for each in table.HELP.values() for n in each)} <= names
    for path, flag in table.PERSON_ONLY_FLAGS:
        assert any(flag in parameter.opts for parameter in commands[path].params), path


def test_every_command_has_help_and_takes_json():
    for path, command in walk(program):
        assert command.help, path
        assert any("json" in p.type.choices for p in command.params if p.name == "format"), path


@pytest.mark.parametrize(
    "arguments", [["nope"], ["fix"], ["show", "o/r#1"], ["approve", "g-1"], ["run", "--allow", "all"]]
)
def test_a_mistake_is_one_sentence_and_one_json_object(arguments):
    ran = cli.call(*arguments, "--format", "json")
    assert (ran.status, list(ran.json), len(ran.err.splitlines())) == (2, ["error"], 1)


def test_a_missing_token_and_an_unreachable_forge_name_the_next_step(monkeypatch):
    monkeypatch.setenv("GITEA_URL", server := f"http://127.0.0.1:{tools.free_port()}/git")
    assert "GITEA_TOKEN" in cli.call("fix", f"{server}/o/r/issues/1").err
    monkeypatch.setenv("GITEA_TOKEN", "dummy-token-value")
    ran = cli.call("fix", f"{server}/o/r/issues/1")
    assert (ran.status, len(ran.err.splitlines())) == (1, 1)


def test_the_quick_commands_import_nothing_heavy():
    code = "import sys; from mendloop.cli.main import run; run(sys.argv[1:]); print(*sys.modules)"
    for arguments in (["status"], ["todo", "add", "--goal-id", "g", "--text", "t"], ["--help"]):
        loaded = subprocess.check_output([sys.executable, "-c", code, *arguments], text=True).splitlines()[-1].split()
        assert not {"httpx", "rich", "jinja2", "psutil", "mendloop.lark", "mendloop.fix.step_context"} & set(loaded)


@pytest.mark.github
def test_init_writes_what_doctor_accepts_and_never_overwrites(github_world, home, tmp_path, monkeypatch):
    github_world.create(journey.PROJECT)
    repos.git(tmp_path, "clone", "-q", f"{github_world.url}.git", "clone")
    monkeypatch.chdir(tmp_path / "clone")
    monkeypatch.setattr("mendloop.agents.program.Program.locate", lambda self: None)
    flags = ("--agent-command", 'my "agent" \\ é', "--test-command", "pytest -q", "--allow", "push")
    assert len(journey.expect(cli.call("init", *flags, "--format", "json"))["written"]) == 2
    assert journey.expect(cli.call("init", "--format", "json"))["written"] == []
    findings = {f["name"]: f for f in journey.expect(cli.call("doctor", "--format", "json"))["findings"]}
    assert [findings[name]["state"] for name in ("settings", "sandbox", "agent", github_world.repo.slug)] == ["ok"] * 4

    journey.configure(home, "[run]\nworkres = 2")
    ran = cli.call("doctor")
    assert (ran.status, "workres" in ran.out) == (1, True)


def test_the_demo_catches_a_false_claim_and_proves_the_second_try(home):
    ran = cli.call("demo")
    assert ran.status == 0
    assert re.search("scripted stand-in.*all tests pass!.*still_failing.*proven", ran.err, re.DOTALL)
    assert not home.database.exists()


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_it_works_installed_outside_the_checkout(source, tmp_path):
    uv, package = (sys.executable, "-m", "uv", "--system-certs"), f"git+{ROOT.as_uri()}"
    if source == "wheel":
        tools.run(*uv, "build", "--wheel", "--out-dir", tmp_path, ROOT)
        [package] = tmp_path.glob("*.whl")
    tools.run(sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv")
    tools.run(*uv, "pip", "install", "--python", tmp_path / "venv/bin/python", "-c", ROOT / "constraints.txt", package)
    shown = subprocess.run([tmp_path / "venv/bin/mendloop", "demo"], cwd=tmp_path, env=os.environ, capture_output=True)
    assert b"failed -> passed" in shown.stdout, shown.stderr
    code = "from mendloop.cli.groups import walk; from mendloop.cli.main import program; list(walk(program))"
    assert subprocess.call([tmp_path / "venv/bin/python", "-c", code], cwd=tmp_path) == 0


def test_the_reference_is_current():
    assert reference.PAGE.read_text(encoding="utf-8") == reference.page(), "run `python scripts/reference.py`"


def test_every_link_in_the_docs_leads_somewhere():
    for page in (*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")):
        for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"


def test_no_module_imports_itself_by_way_of_others():
    graph = grimp.build_graph("mendloop", exclude_type_checking_imports=True, cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert len(list(graphlib.TopologicalSorter(imports).static_order())) == len(imports)
