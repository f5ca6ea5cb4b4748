"""Which runs a proof needs, and in what order: focused first, then wider, then whatever is in doubt again."""

from collections.abc import Iterable, Sequence

from mendloop.proof import reading, verdict
from mendloop.proof.lanes import Lanes
from mendloop.proof.patch import Patch
from mendloop.proof.results import Request, Result
from mendloop.proof.verdict import Observations

Focus = frozenset[str] | None
Names = frozenset[str]


class RunScheduler:
    def __init__(self, patch: Patch, observed: Observations, lanes: Lanes, timeout: float) -> None:
        """The results gather in `observed`. No run may take longer than `timeout`."""
        self._patch = patch
        self._observed = observed
        self._lanes = lanes
        self._timeout = timeout
        self._base = observed.bases[0]
        self._wide = self._base.focus
        self._repeats = observed.repeats
        self._runs = {"base": observed.bases, "red": observed.reds, "green": observed.greens, "old": observed.olds}
        self._trees: dict[str, str] = {}
        self._narrows = self._base.narrows
        self._picks_tests = self._base.narrows
        """Whether runs may leave out the tests of a file that are not in question."""
        self.full_runs = 0

    def run_all(self) -> None:
        self._start("green", self._wide)
        goes_on = self._look_for_red_and_green()
        if self._narrowing_lost_a_test():
            self._forget_narrowed_runs()
            goes_on = self._look_for_red_and_green()
        if self._picking_may_have_misled():
            self._forget_picked_runs()
            goes_on = self._look_for_red_and_green()
        if goes_on:
            self._rerun_doubts("green")
            self._rerun_doubts("old")

    def _look_for_red_and_green(self) -> bool:
        """Return False if a new test fails with the patch, which settles the verdict."""
        observed = self._observed
        focus = self._narrowed(self._patch.modules & self._patch.head.files.keys())
        if focus != frozenset() and not self._try_changed_files(focus):
            return False
        if not any(run.focus == self._wide for run in observed.greens):
            self._run_side("green", self._wide)
        self._find_red()
        if not observed.olds and (old_focus := self._old_forms()) != frozenset():
            self._run_side("old", old_focus)
        self._repeat()
        return True

    def _try_changed_files(self, focus: Focus) -> bool:
        observed = self._observed
        self._run_side("red", focus)  # Whole files, since a new test may be red only without those before it.
        left_out = self._passing_on_base(focus or ()) - {test.name for test in self._red_failures()}
        self._run_side("green", focus, left_out)
        self._start_what_follows()
        if self._narrows and self._patch.draws_on_chance():
            self._start("red", focus, left_out, times=2 * self._repeats - 1)
            self._start("green", focus, left_out, times=2 * self._repeats - 1)
            for _ in range(2 * self._repeats - 1):
                self._run_side("red", focus, left_out)
                self._run_side("green", focus, left_out)
        if any(self._is_new(test) for run in observed.greens for test in run.failures):
            self._run_side("green", focus, left_out)
            return focus == self._wide or not any(map(self._is_new, verdict.still_failing(observed)))
        return True

    def _start_what_follows(self) -> None:
        if (old_focus := self._old_forms()) != frozenset() and not self._observed.olds:
            self._start("old", old_focus)
        red = [test for test in self._red_failures() if test.outcome == "failed" and not self._failed_on_base(test)]
        if red and not self._patch.draws_on_chance():
            focus, left_out = self._only(red)
            self._start("red", focus, left_out, times=self._repeats - 1)
            self._start("green", focus, left_out, times=self._repeats - 2)

    def _find_red(self) -> None:
        """Tests outside the focus can be red too: those that failed on the base, or read changed data."""
        reds = self._observed.reds
        before = self._base.results
        turned = [test for test in verdict.widest(self._observed.greens).tests if test.outcome == "passed"]
        turned = [test for test in turned if test.name not in before or before[test.name].outcome != "passed"]
        unseen = [test for test in turned if not verdict.widest_outcomes(reds, test)]
        if unseen and not any(test.outcome == "broken" and self._is_new(test) for test in self._red_failures()):
            self._run_side("red", self._focus_for(unseen))
        if self._patch.support and not self._turned() and all(run.focus != self._wide for run in reds):
            self._run_side("red", self._wide)

    def _old_forms(self) -> Focus:
        """The test files that must also run as they were."""
        if self._patch.reaches_other_tests:
            return self._wide
        edited = (self._patch.modules & self._patch.base.files.keys()) - self._patch.extended
        return self._narrowed(edited) if edited else frozenset()

    def _repeat(self) -> None:
        """Green goes before red here, so that neither side always runs first."""
        repeats = self._observed.repeats
        candidates = self._turned()
        if not candidates:
            return
        focus, left_out = self._only(candidates)

        def lacking(side: str) -> int:
            return repeats - min(sum(run.outcome(test) is not None for run in self._runs[side]) for test in candidates)

        for side in ("green", "red"):
            self._start(side, focus, left_out, times=lacking(side))
        for _ in range(repeats):
            for side in ("green", "red"):
                if lacking(side) > 0:
                    self._run_side(side, focus, left_out)

    def _narrowing_lost_a_test(self) -> bool:
        """A runner may name the helper that defined a test, and then not find the test by that file."""
        narrowed = [run for run in self._observed.greens if run.focus != self._wide and not run.failures]
        return any(run.outcome(test) == "missing" for test in self._turned() for run in narrowed)

    def _forget_narrowed_runs(self) -> None:
        self._narrows = False
        self._picks_tests = False
        for runs in (self._observed.reds, self._observed.greens, self._observed.olds):
            runs[:] = [run for run in runs if run.focus == self._wide]

    def _picking_may_have_misled(self) -> bool:
        """A test can depend on those before it in its file, so only a clean result of picked tests counts."""
        observed = self._observed
        if not any(run.left_out for run in (*observed.reds, *observed.greens)):
            return False
        failures = [test for run in observed.greens if run.left_out for test in run.failures]
        unsteady = [test for test in verdict.unsteady_tests(observed) if test.file in observed.changed_tests]
        return bool(unsteady) or not all(map(self._failed_on_base, failures)) or not verdict.fail_to_pass(observed)

    def _forget_picked_runs(self) -> None:
        """Twice the repeats make up for the second chance that this gives a test which passes by luck."""
        self._picks_tests = False
        self._observed.repeats *= 2
        for runs in (self._observed.reds, self._observed.greens):
            runs[:] = [run for run in runs if not run.left_out]

    def _rerun_doubts(self, side: str) -> None:
        """Before the patch is blamed for a test, that test runs again on both sides."""
        observed = self._observed
        if side == "old" and verdict.corrected(observed):
            return  # A person decides, and nobody is blamed.
        in_doubt = verdict.regressions if side == "green" else verdict.weakened
        doubts = in_doubt(observed)
        focus = self._focus_for(doubts)
        rounds = 1 if focus == self._wide else self._repeats
        for _ in range(rounds):
            if doubts:
                self._run_side("base", focus)
                self._run_side(side, focus)
                doubts = in_doubt(observed)
        if not doubts:
            return
        before = observed.bases[-1]
        after = self._runs[side][-1]
        same_on_base = all(before.outcome(test) == self._base.outcome(test) for test in doubts)
        confirmed = same_on_base and all(after.outcome(test) != "passed" for test in doubts)
        if focus != self._wide and not confirmed:
            self._run_side("base", self._wide)
            self._run_side(side, self._wide)

    def _only(self, tests: Sequence[Result]) -> tuple[Focus, Names]:
        """The files of these tests, and the other tests in them."""
        focus = self._focus_for(tests)
        if focus == self._wide or not self._picks_tests:
            return focus, frozenset()
        known = (test for run in (self._base, *self._observed.reds) for test in run.tests)
        others = frozenset(test.name for test in known if focus and test.file in focus)
        return focus, others - {test.name for test in tests}

    def _passing_on_base(self, files: Iterable[str]) -> Names:
        wanted = set(files) if self._picks_tests else set()
        passing = frozenset(test.name for test in self._base.tests if test.file in wanted and test.outcome == "passed")
        return passing.difference(self._observed.must_hold)

    def _focus_for(self, tests: Sequence[Result]) -> Focus:
        first = self._observed.reds[0] if self._observed.reds else None
        if first and all(test.name in first.results and not test.file for test in tests):
            return first.focus
        return self._narrowed(test.file for test in tests) if all(test.file for test in tests) else self._wide

    def _narrowed(self, files: Iterable[str]) -> Focus:
        return frozenset(files) if self._narrows else self._wide

    def _is_new(self, test: Result) -> bool:
        return test.name not in self._base.results

    def _failed_on_base(self, test: Result) -> bool:
        return not self._is_new(test) and self._base.results[test.name].bad

    def _red_failures(self) -> list[Result]:
        return [test for run in self._observed.reds for test in run.failures]

    def _turned(self) -> list[Result]:
        """The tests that have failed without the patch and passed with it."""
        red = [test for test in self._red_failures() if not (test.is_status and self._base.per_test)]
        return [test for test in red if "passed" in verdict.widest_outcomes(self._observed.greens, test)]

    def _start(self, side: str, focus: Focus, left_out: Names = frozenset(), times: int = 1) -> None:
        if not any(run.timed_out for runs in self._runs.values() for run in runs):
            self._lanes.start(self._request(side, focus, left_out), self._time_limit(side), times)

    def _run_side(self, side: str, focus: Focus, left_out: Names = frozenset()) -> None:
        if any(run.timed_out for run in (*self._observed.greens, *self._observed.olds)):
            return  # the verdict is settled
        if focus is None:
            self.full_runs += 1
        run = self._lanes.run(self._request(side, focus, left_out), self._time_limit(side))
        self._runs[side].append(reading.with_names_of(self._base, run))

    def _request(self, side: str, focus: Focus, left_out: Names) -> Request:
        if side not in self._trees:
            patch = self._patch
            makers = {"red": patch.red, "green": patch.green, "old": patch.old}
            self._trees[side] = makers[side]() if side in makers else patch.base.mirror.tree(patch.base.id)
        return Request(side, self._trees[side], focus, left_out)

    def _time_limit(self, side: str) -> float:
        """What runs far longer than on the base is taken to hang. A test that hangs without the patch is red."""
        if side == "red" and self._observed.greens and any(run.timed_out for run in self._observed.reds):
            return min(10 + 5 * self._observed.greens[0].seconds, self._timeout)
        return min(120 + 5 * self._base.seconds, self._timeout)
