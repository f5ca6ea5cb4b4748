"""The demo's project, and its run through the real engine."""

import shlex
import subprocess
import sys
from pathlib import Path

from mendloop.cases.model import Case, Options
from mendloop.fix import open_case
from mendloop.fix.advance import advance
from mendloop.git.repo import Repo
from mendloop.kernel.progress import Progress
from mendloop.kernel.store import Store

ISSUE = """\
The last page is missing

page_count(11, per_page=5) gives 2, so the eleventh item can never be shown. It should give 3.
"""
_FILES = {
    "paging.py": """\
def page_count(items, per_page):
    return items // per_page
""",
    "test_paging.py": """\
import unittest

from paging import page_count


class PageCountTest(unittest.TestCase):
    def test_full_pages(self):
        self.assertEqual(page_count(10, per_page=5), 2)
""",
}


def run(store: Store, folder: Path, progress: Progress) -> Case:
    """Make the project in `folder`, and take its issue to a proven branch."""
    project = folder / "paging"
    issue = folder / "issue.txt"
    _create(project)
    issue.write_text(ISSUE, encoding="utf-8")
    options = Options(
        agent_command=_command_line(sys.executable, "-I", str(Path(__file__).with_name("stand_in.py"))),
        test_command=_command_line(sys.executable, "-m", "unittest"),
        repo_path=str(project),
    )
    # Only code that ships with mendloop runs here, so it may run where no sandbox works.
    case = open_case.begin(store, str(issue), options, allow=["unsandboxed"])
    return advance(store, case.id, progress)


def _create(project: Path) -> None:
    project.mkdir(parents=True)
    for name, content in _FILES.items():
        (project / name).write_text(content, encoding="utf-8", newline="\n")
    repo = Repo(project)
    repo.run("init", "--quiet", "--template=", "--initial-branch=main")
    for key, value in (("user.name", "demo"), ("user.email", "demo@example.invalid"), ("commit.gpgSign", "false")):
        repo.run("config", key, value)
    repo.run("add", "--force", ".")
    repo.run("commit", "--quiet", "--message", "Count pages")


def _command_line(*argv: str) -> str:
    return subprocess.list2cmdline(argv) if sys.platform == "win32" else shlex.join(argv)
