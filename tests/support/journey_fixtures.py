from types import SimpleNamespace

import pytest

from tests.support import journey, repos


@pytest.fixture
def agent(tmp_path_factory):
    """A scripted command agent that makes the honest fix, until a test gives it other rules."""
    return journey.ScriptedAgent(tmp_path_factory.mktemp("agent")).does(journey.FIX)


@pytest.fixture
def local(tmp_path, agent):
    """The project as a clone with no forge, and its issue in a text file."""
    clone, issue = repos.make_repo(tmp_path / "calc", journey.PROJECT), tmp_path / "issue.txt"
    issue.write_text(f"{journey.TITLE}\n\n{journey.BODY}\n", encoding="utf-8")

    def fix(*flags, **options):
        return journey.fix(issue, agent, "--repo-path", clone, *flags, **options)

    return SimpleNamespace(clone=clone, issue=issue, fix=fix)


class Scene:
    """The project on a forge, with its issue."""

    def __init__(self, world, agent):
        self.world, self.agent = world, agent

    def set_up(self, files=None, body=journey.BODY, **options):
        self.world.create(journey.PROJECT | (files or {}), **options)
        self.number = self.world.issue(journey.TITLE, body)
        self.url, self.case = self.world.issue_url(self.number), f"{self.world.repo.slug}#{self.number}"
        return self

    def fix(self, *flags, **options):
        return journey.fix(self.url, self.agent, *flags, **options)

    def publish(self, *flags):
        shown = self.fix("--allow", "push,pull_request,comment", *flags)
        self.branch, self.pull = shown["branch"], int(shown["pull_request"].rpartition("/")[2])
        return shown

    def run(self, status=0):
        journey.run_once(status=status)
        return journey.show(self.case)

    @property
    def head(self):
        return self.world.head(self.branch)

    def our_comments(self, number):
        return [body for login, body in self.world.comments(number) if login == self.world.login("bot")]


_GITHUB = pytest.param("github_world", marks=pytest.mark.github, id="github")
_GITEA = pytest.param("gitea_world", marks=[pytest.mark.gitea, pytest.mark.slow], id="gitea")


@pytest.fixture(params=[_GITHUB, _GITEA])
def scene(request, agent):
    """On both forges, with the costly real one left to CI."""
    return Scene(request.getfixturevalue(request.param), agent)
