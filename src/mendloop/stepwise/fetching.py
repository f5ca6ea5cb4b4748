"""The state of a pull request from its forge, read just as the monitor reads it."""

import time

from msgspec.structs import replace

from mendloop.cases.lifecycle import Facts
from mendloop.cases.model import Case
from mendloop.cases.reported import ReportedPull
from mendloop.fix import facts, monitor
from mendloop.fix.step_context import StepContext
from mendloop.fix.trust import Trust
from mendloop.forges.base import Forge
from mendloop.forges.connect import connect
from mendloop.forges.model import Pull, ci_state
from mendloop.git.mirror import Mirror
from mendloop.kernel.errors import UnavailableError
from mendloop.kernel.progress import Progress
from mendloop.kernel.store import Store
from mendloop.stepwise.observation import Observation
from mendloop.stepwise.target import Target


def fetch(store: Store, target: Target, followed: Case | None, known: ReportedPull | None) -> Observation:
    forge = connect(target.repo)
    pull = forge.pull(target.number or 0)
    seen = Observation(
        facts=Facts(),
        title=pull.title,
        head=pull.head,
        opened_at=pull.created_at,
        ended_at=pull.closed_at,
        closes=tuple(forge.closing_issues(pull.number)),
        fetched=True,
    )
    if pull.state != "open":
        return replace(seen, facts=Facts(state=pull.state, ci=ci_state(forge.checks(pull.head))))
    if followed and not followed.finished:  # The step is never committed.
        return replace(seen, facts=monitor.read(StepContext(store, followed, Progress()), pull).facts)
    mirror, tip, head = mirrored(store, forge, pull)
    if tip is None or head is None:
        raise UnavailableError(f"The commits of {pull.url} cannot be fetched; try again.")
    history = facts.History(
        head=pull.head,
        pushed_at=_pushed_at(pull, known),
        base=mirror.merge_base(tip, head),
        base_tip=tip,
        handled=_handled(pull, known),
    )
    reading = facts.read_facts(forge, mirror, Trust.of(store, forge), pull, history)
    return replace(
        seen,
        facts=reading.facts,
        head_at=history.pushed_at,
        unanswered=tuple(request.fingerprint for request in reading.feedback.requests),
        handled=tuple(history.handled),
    )


def mirrored(store: Store, forge: Forge, pull: Pull) -> tuple[Mirror, str | None, str | None]:
    """Fetch a pull request into our mirror, and return the mirror, the tip of the base and the head."""
    mirror = Mirror(store.home, forge.repo.url)
    remote = forge.remote()
    base = mirror.fetch(remote, f"refs/heads/{pull.base_branch}")
    return mirror, base, mirror.fetch(remote, f"refs/pull/{pull.number}/head")


def _pushed_at(pull: Pull, known: ReportedPull | None) -> float:
    if known is None or known.head is None:
        return pull.created_at
    return known.head_at if known.head == pull.head else time.time()


def _handled(pull: Pull, known: ReportedPull | None) -> tuple[str, ...]:
    """Return the feedback that counts as handled. A new head answers all that the caller was shown."""
    if known is None:
        return ()
    return known.handled if known.head == pull.head else (*known.handled, *known.unanswered)
