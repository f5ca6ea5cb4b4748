"""`init`, `doctor` and `login`."""

import json

import click

from mendloop.agents import registry
from mendloop.cases import naming
from mendloop.cases.model import Options
from mendloop.cli import checkup, flags
from mendloop.cli.output import Answer, Command
from mendloop.cli.terminal import showing_progress
from mendloop.forges import address
from mendloop.git.repo import Repo, clone_at
from mendloop.kernel import goals, grants
from mendloop.kernel.errors import UsageError
from mendloop.kernel.home import Home
from mendloop.kernel.settings import REPOSITORY_FILE
from mendloop.kernel.store import Store
from mendloop.proof.model import Baseline
from mendloop.report.proof import baseline_sentence
from mendloop.verify.clone import try_tests
from mendloop.verify.proposals import APPROVED, Proposal, project_name

_SETTINGS = """\
# Your own settings. `mendloop doctor` checks them; docs/reference.md lists them all.

[agent]
{agent}

[run]
# Issues in these repositories are taken up once someone with write access labels them `mendloop`.
repos = [{repos}]
"""


_no_tests = click.option("--no-tests", is_flag=True, help="Do not try the repository's tests.")


@click.command(cls=Command)
@flags.repo_path
@flags.agent_and_tests
@flags.allow
@_no_tests
def init(repo_path: str | None, options: Options, allow: tuple[str, ...], no_tests: bool) -> Answer:
    """Set mendloop up for you and for this repository, and try its tests.

    It writes your settings file and the repository's mendloop.toml if they are missing, and never changes one.
    """
    store = Store.open()
    scopes = grants.expand(allow)
    clone = clone_at(repo_path)
    repo = address.origin(clone) if clone else None
    if scopes and repo is None:
        raise UsageError(
            "--allow needs a repository; run this in a clone whose forge is set up (see `mendloop doctor`)."
        )
    goal = goals.ensure(store, naming.name(store, repo), repo=repo.slug).id if repo else None
    if goal:
        grants.give(store, goal, scopes)
    wanted = {store.home.settings: _SETTINGS.format(agent=_agent_line(options), repos=_toml(repo.url) if repo else "")}
    tests = None
    approved = None
    if clone:
        with showing_progress() as progress:
            tests = None if no_tests else try_tests(store, Repo(clone), progress, options.test_command)
        approved = APPROVED.get(store, project_name(repo.url if repo else "", clone))
        wanted[clone / REPOSITORY_FILE] = f"{_tests_table(options, approved, tests)}\n\n[bounds]\nmax_lines = 500\n"
    written = [path for path in wanted if not path.exists()]
    for path in written:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.write_text(wanted[path], encoding="utf-8")
    lines = [f"Wrote {path}" if path in written else f"Kept {path} as it is; edit it to change it." for path in wanted]
    if approved and clone and clone / REPOSITORY_FILE not in written:
        lines.append(f"To share the test settings that you approved, put them in it:\n\n{approved.as_toml()}\n")
    if clone:
        lines.append(f"{REPOSITORY_FILE} counts once it is committed to the default branch.")
    if tests:
        lines.append(f"Tests: {baseline_sentence(tests)}")
    if scopes:
        lines.append(f"Granted {', '.join(scopes)} for {goal}.")
    data = {
        "goal": goal,
        "written": [str(path) for path in written],
        "granted": scopes,
        "tests": tests and {"command": tests.command, "problem": tests.problem, "passing": tests.passing},
        "next": "mendloop doctor",
    }
    return Answer(data, "\n".join([*lines, "Next: mendloop doctor"]))


@click.command(cls=Command)
@_no_tests
def doctor(no_tests: bool) -> Answer:
    """Check git, the sandbox, your settings, agents and forges, and try this clone's tests."""
    with showing_progress() as progress:
        findings = checkup.examine(Store.open(), progress, with_tests=not no_tests)
    well = not any(finding.state == "problem" for finding in findings)
    text = "\n".join(f"{finding.state:<8} {finding.name}: {finding.detail}" for finding in findings)
    return Answer({"ok": well, "findings": findings}, text, 0 if well else 1)


@click.command(cls=Command)
@click.argument("agent")
@click.argument("arguments", nargs=-1)
def login(agent: str, arguments: tuple[str, ...]) -> Answer:
    """Log an agent in, in a folder of its own.

    This runs the agent's own login, with any ARGUMENTS that follow `--`. Your own login is never read or changed.
    """
    home = Home.locate()
    folder = registry.login(agent, arguments, home)
    return Answer({"agent": agent, "folder": str(folder)}, f"{agent} is logged in; its folder is {folder}.")


def _agent_line(options: Options) -> str:
    if options.agent_command:
        return f"command = {_toml(options.agent_command)}"
    return f"name = {_toml(options.agent)}" if options.agent else '# name = "claude"'


def _tests_table(options: Options, approved: Proposal | None, tried: Baseline | None) -> str:
    """A command that was detected is only shown, so that detection goes on following the project."""
    if options.test_command:
        return f"[tests]\ncommand = {_toml(options.test_command)}"
    if approved:
        return approved.as_toml()
    return f"[tests]\n# command = {_toml((tried and tried.command) or 'pytest')}  # detected if left out"


def _toml(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
