"""Finding out cheaply which pull requests changed, and waking only their cases."""

import contextlib
from collections.abc import Sequence

from mendloop.cases import queries
from mendloop.cases import store as cases
from mendloop.cases.model import Case, Published
from mendloop.fix import availability, monitor
from mendloop.fix.step_context import StepContext
from mendloop.forges.connect import connect
from mendloop.forges.model import RepoRef, Watch
from mendloop.kernel import grants
from mendloop.kernel.errors import DamagedRecordError, MendloopError
from mendloop.kernel.progress import Progress
from mendloop.kernel.store import Store
from mendloop.report.metrics.polls import POLLS, Polls

Followed = tuple[Case, Published]

_FOLLOWED = """awaits IN ('forge', 'gate', 'step', 'retry') AND pull IS NOT NULL AND driver = 'fix' AND paused = 0
               AND (stage = 'monitoring' OR awaits = 'gate')"""


def repositories(store: Store) -> list[str]:
    return queries.repositories(store, _FOLLOWED)


def repository(store: Store, slug: str) -> int:
    """Sweep a repository, wake the cases that need a full read, and return how many."""
    followed = _followed(store, "repo", slug)
    return sum(_sweep(store, repo, watched, repo.url) for repo, watched in followed.items())


def one_case(store: Store, case_id: str) -> int:
    """Sweep for one case. It has a cursor of its own, since this says nothing of the repository's other cases."""
    followed = _followed(store, "key", case_id.lower())
    return sum(_sweep(store, repo, watched, case_id) for repo, watched in followed.items())


def _followed(store: Store, column: str, value: str) -> dict[RepoRef, list[Followed]]:
    by_repo: dict[RepoRef, list[Followed]] = {}
    # A damaged one is reported when it falls due.
    for case in cases.select(store, f"{column} = ? AND {_FOLLOWED}", value, on_damage=lambda error: None):
        if case.repo and case.pull:
            by_repo.setdefault(case.repo, []).append((case, case.pull))
    return by_repo


def _sweep(store: Store, repo: RepoRef, watched: Sequence[Followed], key: str) -> int:
    polls = POLLS.get(store, key) or Polls()
    watches = [Watch(pull.number, pull.head, pull.ci, pull.unsettled or pull.settling) for _, pull in watched]
    seen = availability.unless_down(store, repo, lambda: connect(repo).sweep(watches, polls.cursor))
    if seen is None:
        return 0
    due = {
        case.id
        for case, pull in watched
        if pull.number in seen.changed
        or (pull.ready and not grants.missing(store, case.goal, case.id, ["merge"]))
        or _upset_by_base(store, case, pull, seen.tips.get(case.base_branch))
    }
    with store.transaction():
        for case, pull in watched:
            with contextlib.suppress(DamagedRecordError):
                if case.id in due:
                    cases.wake(store, cases.load(store, case.id))
                elif pull.settling:
                    _settle(store, case.id)
        POLLS.put(store, key, Polls(seen.cursor, polls.unchanged + len(watched) - len(due)))
    return len(due)


def _settle(store: Store, case_id: str) -> None:
    case = cases.load(store, case_id)
    if case.pull and case.awaits in ("forge", "gate"):
        case.pull.settling = False
        cases.save(store, case)


def _upset_by_base(store: Store, seen: Case, pull: Published, tip: str | None) -> bool:
    """Whether a moved base affects a pull request. Asking git spares the forge a read of every pull request."""
    if tip is None or tip == pull.base_tip or seen.stage != "monitoring":
        return False
    try:
        return not _only_gained(StepContext(store, cases.load(store, seen.id), Progress()), tip)
    except (MendloopError, OSError):  # The case's own step meets the error again, and blocks no other there.
        return True


def _only_gained(step: StepContext, tip: str) -> bool:
    """Whether the base has merely gained commits that do not concern the pull request. If so, that is noted."""
    published = step.published
    mirror = step.mirror
    if not mirror.resolve(tip):
        mirror.fetch(step.origin, f"refs/heads/{step.case.base_branch}")
    if not mirror.is_ancestor(published.base_tip or step.case.base, tip) or monitor.is_stale(step, tip):
        return False
    published.base_tip = tip
    cases.save(step.store, step.case)
    return True
