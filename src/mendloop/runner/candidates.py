"""Taking up the issues that someone with write access has labelled, the most promising first."""

import contextlib
import re
from collections.abc import Callable, Sequence

from mendloop.cases import naming, queries
from mendloop.cases.model import Options
from mendloop.fix import availability, open_case, repositories
from mendloop.fix.trust import Trust
from mendloop.forges.base import Forge
from mendloop.forges.connect import connect
from mendloop.forges.model import Issue, RepoRef
from mendloop.kernel import grants
from mendloop.kernel.errors import StaleError, StoreError, ThrottledError, UsageError
from mendloop.kernel.progress import Progress
from mendloop.kernel.store import Store

_SIGNS = (
    (4, r"Traceback \(most recent call|^\s+at .+:\d+|panicked at|^goroutine \d+|^\w*(Error|Exception)\b"),
    (3, r"failing test|\bFAIL(ED)?\b|\bassert|\btest_\w+"),
    (2, r"```|reproduc|复现"),
    (1, r"\bexpected\b|\bactual\b|\w\.(py|js|ts|go|rs|c|java)\b"),
    (-4, r"\b(redesign|rewrite|refactor|proposal|RFC|feature request|discussion|in production)\b"),
)


def promise(issue: Issue) -> float:
    """Score how promising an issue is: higher for a traceback, a failing test and a small scope."""
    text = f"{issue.title}\n{issue.body[:20_000]}"
    signs = sum(weight for weight, sign in _SIGNS if re.search(sign, text, re.IGNORECASE | re.MULTILINE))
    return signs - len(text) / 10_000


class Candidates:
    def __init__(self, store: Store, repo: RepoRef, label: str, options: Options, allow: Sequence[str]) -> None:
        self._store = store
        self.repo = repo
        self._label = label
        self._options = options
        self._allow = allow
        self._passed_over: set[tuple[int, float]] = set()

    def take(self, progress: Progress, on_error: Callable[[str, Exception], None]) -> int:
        """Open a case for each issue that is new, and return how many."""
        return availability.unless_down(self._store, self.repo, lambda: self._take(progress, on_error)) or 0

    def _take(self, progress: Progress, on_error: Callable[[str, Exception], None]) -> int:
        store = self._store
        forge = connect(self.repo)
        labelled = forge.labelled([self._label])
        self._passed_over &= {(issue.number, issue.updated_at) for issue in labelled}
        if not (labelled and self._fresh(labelled, repositories.name(store, forge))):
            return 0
        repo = repositories.identify(store, forge).ref  # Its name may have passed to another repository.
        name = naming.name(store, repo)
        forge = connect(repo)
        trust = Trust.of(store, forge)
        taken = 0
        for issue in sorted(self._fresh(labelled, name), key=promise, reverse=True):
            try:
                self._open(forge, issue, trust)
                taken += 1
            except UsageError as reason:
                progress.say(f"{name}#{issue.number} is passed over: {reason}")
                self._passed_over.add((issue.number, issue.updated_at))
            except (StoreError, ThrottledError):
                raise
            except Exception as error:  # One issue's trouble must not keep the others out.
                if availability.is_outage(store, repo, error):
                    break
                on_error(f"{name}#{issue.number}", error)
        return taken

    def _fresh(self, labelled: Sequence[Issue], name: str) -> list[Issue]:
        unseen = (issue for issue in labelled if (issue.number, issue.updated_at) not in self._passed_over)
        return [issue for issue in unseen if not queries.is_ours(self._store, f"{name}#{issue.number}")]

    def _open(self, forge: Forge, issue: Issue, trust: Trust) -> None:
        label = self._label.lower()
        event = next(
            (e for e in reversed(forge.label_events(issue.number)) if e.added and e.label.lower() == label), None
        )
        if event is None or not trust.person(event.actor, event.bot):
            raise UsageError("its label was not set by a person with write access.")
        # Only an issue's author and writers can edit it, so a writer's own issue stays approved.
        edited = not trust.person(issue.author) and forge.edited_since(issue.number, event.at)
        step = open_case.from_label(self._store, forge.repo, issue, self._options, edited=edited, by=event.actor)
        with contextlib.suppress(StaleError), self._store.transaction():
            if not queries.is_ours(self._store, step.case.id):  # Another process may have been quicker.
                grants.give(self._store, step.commit().id, self._allow)
