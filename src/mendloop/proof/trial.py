"""Which runs a proof needs, and in what order: focused first, then wider, then whatever is in doubt again."""

from collections.abc import Callable, Iterable

from mendloop.proof import verdict
from mendloop.proof.patch import Patch
from mendloop.proof.results import WHOLE, Result, Run
from mendloop.proof.verdict import Evidence

Focus = frozenset[str] | None


class Trial:
    def __init__(self, patch: Patch, evidence: Evidence, run: Callable[[str, str, Focus, float], Run]) -> None:
        """`run` takes a label, a tree, a focus and a time limit. The results gather in `evidence`."""
        self._patch, self._evidence, self._run = patch, evidence, run
        self._base = evidence.bases[0]
        self._wide = self._base.focus
        self._runs = {"base": evidence.bases, "red": evidence.reds, "green": evidence.greens, "old": evidence.olds}
        self._trees: dict[str, str] = {}
        self.full_runs = 0

    def conduct(self) -> None:
        evidence = self._evidence
        focus = self._narrowed(self._patch.modules & self._patch.head.files.keys())
        if focus != frozenset():
            for _ in range(2 * evidence.repeats if self._base.narrows and self._patch.draws_on_chance() else 1):
                self._add("red", focus)
                self._add("green", focus)
            if any(map(self._is_new, evidence.greens[0].failures)):
                self._add("green", focus)
                if focus != self._wide and any(map(self._is_new, verdict.still_failing(evidence))):
                    return
        if focus != self._wide:
            self._add("green", self._wide)
        self._find_red()
        self._check_old_forms()
        self._repeat()
        self._rerun_doubts("green")
        self._rerun_doubts("old")

    def _find_red(self) -> None:
        """Tests outside the focus can be red too: those that failed on the base, or read changed data."""
        reds, passed = self._evidence.reds, self._evidence.greens[-1].results.values()
        before = self._base.results
        turned = [test for test in passed if test.outcome == "passed" and test.name != WHOLE]
        turned = [test for test in turned if test.name not in before or before[test.name].outcome != "passed"]
        unseen = [test for test in turned if not verdict.settled(reds, test)]
        if unseen and not any(test.outcome == "broken" and self._is_new(test) for test in self._red_failures()):
            self._add("red", self._around(unseen))
        if self._patch.support and not self._red_failures() and all(run.focus != self._wide for run in reds):
            self._add("red", self._wide)

    def _check_old_forms(self) -> None:
        edited = self._patch.modules & self._patch.base.files.keys()
        if self._patch.reaches_other_tests():
            self._add("old", self._wide)
        elif edited:
            self._add("old", self._narrowed(edited))

    def _repeat(self) -> None:
        """Green goes before red here, so that neither side always runs first."""
        evidence = self._evidence
        candidates = [test for test in self._red_failures() if "passed" in verdict.settled(evidence.greens, test)]
        for _ in range(evidence.repeats if candidates else 0):
            for side in ("green", "red"):
                counts = (sum(run.outcome(test) is not None for run in self._runs[side]) for test in candidates)
                if min(counts) < evidence.repeats:
                    self._add(side, self._around(candidates))

    def _rerun_doubts(self, side: str) -> None:
        """Before the patch is blamed for a test, that test runs again on both sides."""
        evidence = self._evidence
        in_doubt = verdict.regressions if side == "green" else verdict.weakened
        doubts = in_doubt(evidence)
        focus = self._around(doubts)
        for _ in range(1 if focus == self._wide else evidence.repeats):
            if doubts:
                self._add("base", focus)
                self._add(side, focus)
                doubts = in_doubt(evidence)
        if not doubts:
            return
        before, after = evidence.bases[-1], self._runs[side][-1]
        first = self._base
        confirmed = all(before.outcome(t) == first.outcome(t) and after.outcome(t) != "passed" for t in doubts)
        if focus != self._wide and not confirmed:
            self._add("base", self._wide)
            self._add(side, self._wide)

    def _around(self, tests: list[Result]) -> Focus:
        first = self._evidence.reds[0] if self._evidence.reds else None
        if first and all(test.name in first.results and not test.file for test in tests):
            return first.focus
        return self._narrowed(test.file for test in tests) if all(test.file for test in tests) else self._wide

    def _narrowed(self, files: Iterable[str]) -> Focus:
        return frozenset(files) if self._base.narrows else self._wide

    def _is_new(self, test: Result) -> bool:
        return test.name not in self._base.results

    def _red_failures(self) -> list[Result]:
        return [test for run in self._evidence.reds for test in run.failures]

    def _add(self, side: str, focus: Focus) -> None:
        if any(run.timed_out for run in (*self._evidence.greens, *self._evidence.olds)):
            return  # the verdict is settled
        if side not in self._trees:
            patch = self._patch
            makers = {"red": patch.red, "green": patch.green, "old": patch.old}
            self._trees[side] = makers[side]() if side in makers else patch.base.mirror.tree(patch.base.id)
        self.full_runs += focus is None
        self._runs[side].append(self._run(side, self._trees[side], focus, self._patience(side)))

    def _patience(self, side: str) -> float:
        """What runs far longer than on the base is taken to hang. A test that hangs without the patch is red."""
        if side == "red" and self._evidence.greens and any(run.timed_out for run in self._evidence.reds):
            return 10 + 5 * self._evidence.greens[0].seconds
        return 120 + 5 * self._base.seconds
