"""`init`, `doctor` and `login`."""

import json

import click

from mendloop.agents import registry
from mendloop.cases import naming
from mendloop.cases.model import Options
from mendloop.cli import checkup, flags
from mendloop.cli.output import Answer, Command
from mendloop.forges import address
from mendloop.git.repo import clone_at
from mendloop.kernel import goals, grants
from mendloop.kernel.errors import UsageError
from mendloop.kernel.home import Home
from mendloop.kernel.settings import REPOSITORY_FILE
from mendloop.kernel.store import Store

_SETTINGS = """\
# Your own settings. `mendloop doctor` checks them; docs/reference.md lists them all.

[agent]
{agent}

[run]
# Issues in these repositories are taken up once someone with write access labels them `mendloop`.
repos = [{repos}]
"""


@click.command(cls=Command)
@flags.repo_path
@flags.agent_and_tests
@flags.allow
def init(
    repo_path: str | None,
    options: Options,
    allow: tuple[str, ...],
) -> Answer:
    """Set mendloop up for you and for this repository.

    It writes your settings file and the repository's mendloop.toml if they are missing, and never changes one.
    """

    def toml(text: str) -> str:
        return json.dumps(text, ensure_ascii=False)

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
    choice = f"name = {toml(options.agent)}" if options.agent else '# name = "claude"'
    if options.agent_command:
        choice = f"command = {toml(options.agent_command)}"
    wanted = {store.home.settings: _SETTINGS.format(agent=choice, repos=toml(repo.url) if repo else "")}
    if clone:
        test_command = options.test_command
        tests = f"command = {toml(test_command)}" if test_command else '# command = "pytest"  # detected if left out'
        wanted[clone / REPOSITORY_FILE] = f"[tests]\n{tests}\n\n[bounds]\nmax_lines = 500\n"
    written = [path for path in wanted if not path.exists()]
    for path in written:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.write_text(wanted[path], encoding="utf-8")
    lines = [f"Wrote {path}" if path in written else f"Kept {path} as it is; edit it to change it." for path in wanted]
    lines += [f"{REPOSITORY_FILE} counts once it is committed to the default branch."] if clone else []
    lines += [f"Granted {', '.join(scopes)} for {goal}."] if scopes else []
    data = {"goal": goal, "written": [str(path) for path in written], "granted": scopes, "next": "mendloop doctor"}
    return Answer(data, "\n".join([*lines, "Next: mendloop doctor"]))


@click.command(cls=Command)
def doctor() -> Answer:
    """Check git, the sandbox, your settings, agents and forges."""
    findings = checkup.examine(Store.open())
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
