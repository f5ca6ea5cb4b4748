"""Cases put straight into the store, for pages that only read it. Their forge does not exist."""

from mendloop.cases import store as cases
from mendloop.cases.events import Opened
from mendloop.cases.model import Case, Options, Text
from mendloop.fix.step_context import StepContext
from mendloop.forges.model import RepoRef
from mendloop.git.mirror import Mirror
from mendloop.git.remote import Remote
from mendloop.kernel import goals
from mendloop.kernel.progress import Progress
from tests.support import journey, repos


def start(store, name, title="A fault", **fields):
    """The work on a new case, to be committed."""
    slug, _, number = name.partition("#")
    repo = RepoRef("gitea", "https://forge.invalid", *slug.split("/"))
    goal = goals.ensure(store, slug, repo=slug).id
    step = StepContext(
        store, Case(id=name, goal=goal, title=title, repo=repo, number=int(number), **fields), Progress()
    )
    step.case.options = step.put(Options())
    step.note(Opened())
    return step


def add(store, name, title="A fault", **fields):
    return start(store, name, title, **fields).commit()


def at_gate(store, name, title="A fault", kind="question", question="Which one?", **options):
    step = start(store, name, title, stage="fixing")
    step.ask(kind, question, **options)
    return step.commit()


def with_commit(step, folder, before=journey.PROJECT, after=journey.FIX, body="It adds now."):
    """Give the case a real commit in this machine's mirror, and the text of its pull request."""
    case, clone = step.case, repos.make_repo(folder, before)
    case.base, case.attempt.head = repos.git(clone, "rev-parse", "HEAD"), repos.commit(clone, after)
    Mirror(step.home, case.repo.url).fetch(Remote(str(clone)), "refs/heads/main")
    case.branch, case.attempt.text = f"mendloop/{case.number}", step.put(Text(case.title, body))
    return step


def reloaded(store, case):
    return cases.load(store, case.id)
