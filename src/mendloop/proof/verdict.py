"""The verdict, as a pure function of what the runs showed."""

from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

from msgspec import Struct

from mendloop.proof import obstacles
from mendloop.proof.model import Verdict
from mendloop.proof.results import Result, Run

_BAD = {"failed", "broken"}


class Observations(Struct):
    """The runs of one proof, and what was read from the patch."""

    bases: list[Run]
    """Base's tests on base's code: the cached run, then any reruns."""
    reds: list[Run] = []
    greens: list[Run] = []
    olds: list[Run] = []
    repeats: int = 2
    excused: Sequence[str] = ()
    """Names, files or patterns that are known to fail or not to run."""
    must_hold: Sequence[str] = ()
    runner_changes: Sequence[str] = ()
    """Runner settings that the patch changed."""
    changed_tests: Sequence[str] = ()
    new_files: Sequence[str] = ()
    source_readers: Sequence[str] = ()
    changes_behaviour: bool = True
    adds_an_exit: bool = False

    def excuses(self, test: Result) -> bool:
        return is_excused(test, self.excused)


class Judgement(Struct, frozen=True):
    verdict: Verdict
    reason: str
    """A sentence, with `{}` for the tests."""
    tests: Sequence[Result] = ()


def judge(observed: Observations) -> Judgement:
    """The first rule that finds something decides."""
    if observed.runner_changes:
        return Judgement("tests_changed", "The patch changes how the tests are run, so it was judged without that.")
    if any(run.timed_out for run in observed.greens):
        return Judgement("still_failing", "The tests did not end with the patch; they hang or flood their output.")
    if any(run.timed_out for run in observed.olds):
        return Judgement("tests_changed", "The tests in their old form did not end with the patch.")
    rules: tuple[tuple[Verdict, str, list[Result]], ...] = (
        ("still_failing", "With the patch, {} still failed.", still_failing(observed)),
        ("regression", "With the patch, {} no longer passed.", regressions(observed)),
        ("tests_changed", "In the old form, {} no longer passed with the patch.", weakened(observed)),
        ("flaky", "On the same code, {} gave different results.", flaky(observed)),
    )
    for outcome, reason, tests in rules:
        if tests:
            return Judgement(outcome, reason, tests)
    return _judge_red(observed)


def _judge_red(observed: Observations) -> Judgement:
    turned = fail_to_pass(observed)
    if lost := sorted(set(observed.must_hold) - {test.name for test in turned}):
        reason = "Unlike before, {} did not fail without the patch and pass with it."
        return Judgement("not_reproduced", reason, [Result(name, "passed") for name in lost])
    if not turned:
        if any(run.timed_out for run in observed.reds):
            reason = "Without the patch the tests never ended; the test needs a time limit of its own."
            return Judgement("unprovable", reason)
        if unloaded := [test for test in _failures(observed.reds) if _only_lacked_new_code(observed, test)]:
            reason = "Without the patch, {} failed only on an import, a compile error or a missing file."
            return Judgement("unprovable", reason, unloaded)
        hint = "" if observed.changed_tests else " It changes no file that is known to be a test."
        return Judgement("not_reproduced", f"No test fails without the patch and passes with it.{hint}")
    if not observed.changes_behaviour:
        reason = "No old code changed; only documents, comments or additions make {} pass."
        return Judgement("unprovable", reason, turned)
    if observed.source_readers and all(test.file in ("", *observed.source_readers) for test in turned):
        return Judgement("unprovable", "The file of {} reads the changed code's text; test only what it does.", turned)
    if observed.adds_an_exit and turned[0].is_status:
        return Judgement("unprovable", "The patch adds an exit with status 0, and only the exit status can be seen.")
    return Judgement("proven", "mendloop saw {} fail without the patch and pass with it.", turned)


def fail_to_pass(observed: Observations) -> list[Result]:
    """The tests that failed for a real reason in every red run and passed in every green one."""
    per_test = any(run.per_test for run in (*observed.bases, *observed.greens))
    return [
        test
        for test in _failures(observed.reds)
        if _always(observed.reds, test, "failed", observed.repeats)
        and _always(observed.greens, test, "passed", observed.repeats)
        and not obstacles.lacks_new_code(test.detail, observed.new_files)
        and not (per_test and test.is_status)
    ]


def still_failing(observed: Observations) -> list[Result]:
    """What fails with the patch and is new, was red, or is the only thing that the patch could have meant."""
    found = []
    turned = fail_to_pass(observed)
    regressed = regressions(observed)
    for test in _failures(observed.greens):
        if observed.excuses(test) or not _fails_steadily(observed.greens, test):
            continue
        before = widest_outcomes(observed.bases, test)
        if before & _BAD:
            meant = test.file in observed.changed_tests or not observed.bases[0].per_test
            blamed = test.name in observed.must_hold or (meant and not turned)
        elif before == {"passed"}:
            blamed = _was_red(observed, test)
        else:  # new or once skipped; a file that stopped loading is told by the tests that went missing
            blamed = "passed" not in before and (test.outcome == "failed" or not regressed)
        if blamed:
            found.append(test)
    return found


def regressions(observed: Observations) -> list[Result]:
    """What passed on the base and now fails, is skipped, or is gone without passing in its old form."""
    changed = {test.name for test in weakened(observed)}
    no_longer_passing = lost(observed, observed.greens)
    return [test for test in no_longer_passing if test.name not in changed and not _was_only_removed(observed, test)]


def weakened(observed: Observations) -> list[Result]:
    """What fails on the new code in its old form, but not in its new one."""
    elsewhere = {test.name for test in _failures([*observed.bases, *observed.greens])}
    unloadable = [test for test in _failures(observed.olds) if test.outcome == "broken" and test.name not in elsewhere]
    found = []
    for test in lost(observed, observed.olds):
        now = widest_outcomes(observed.greens, test)
        if not now & _BAD and ("passed" in now or unloadable or widest_outcomes(observed.olds, test) & _BAD):
            found.append(test)
    found += [test for test in fail_to_pass(observed) if widest_outcomes(observed.olds, test) == {"failed"}]
    return found or [test for test in unloadable if not observed.excuses(test)]


def corrected(observed: Observations) -> list[Result]:
    """The weakened tests, if the new form of each is red without the patch: the old form expected the fault."""
    changed = [test for test in weakened(observed) if not (test.is_status and observed.bases[0].per_test)]
    turned = {test.name for test in fail_to_pass(observed)}
    return changed if all(test.name in turned for test in changed) and not observed.runner_changes else []


def flaky(observed: Observations) -> list[Result]:
    """An unsteady test counts against the patch if it is new, or if nothing else turned green."""
    unsteady = [test for test in unsteady_tests(observed) if not observed.excuses(test)]
    new = [test for test in unsteady if test.name not in observed.bases[0].results]
    return new if fail_to_pass(observed) else unsteady


def unsteady_tests(observed: Observations) -> list[Result]:
    found = {
        test.name: test
        for runs in (observed.reds, observed.greens, observed.bases)
        for test in _failures(runs)
        if "passed" in _outcomes(runs, test) and not (test.is_status and observed.bases[0].per_test)
    }
    return list(found.values())


def lost(observed: Observations, runs: Sequence[Run]) -> list[Result]:
    """What always passed on the base and never in these runs."""
    if not runs:
        return []
    most = widest(runs).results
    return [
        test
        for test in observed.bases[0].results.values()
        if test.outcome == "passed"
        and not (test.name in most and most[test.name].outcome == "passed")  # the quick answer for most tests
        and (now := widest_outcomes(runs, test))
        and "passed" not in now
        and not (test.is_status and now == {"missing"})
        and widest_outcomes(observed.bases, test) == {"passed"}
        and not (observed.excuses(test) or _by_chance(runs, test) or _by_chance(observed.bases, test))
    ]


def widest(runs: Sequence[Run]) -> Run:
    """The latest of the runs that included most."""
    return max(reversed(runs), key=_width)


def widest_outcomes(runs: Sequence[Run], test: Result) -> set[str]:
    """A test's outcomes in the widest runs that included it, since a test may depend on those before it."""
    seen = [(run, outcome) for run in runs if (outcome := run.outcome(test))]
    width = max((_width(run) for run, _ in seen), default=0)
    return {outcome for run, outcome in seen if _width(run) == width}


def is_excused(test: Result, patterns: Iterable[str]) -> bool:
    return any(
        name == pattern or fnmatchcase(name, pattern) for pattern in patterns for name in (test.name, test.place)
    )


def _fails_steadily(runs: Sequence[Run], test: Result) -> bool:
    return widest_outcomes(runs, test) <= _BAD and "passed" not in _outcomes(runs, test)


def _by_chance(runs: Sequence[Run], test: Result) -> bool:
    """Whether the very same run, repeated, both passed and failed it."""
    seen = {((run.focus, run.left_out), run.outcome(test)) for run in runs}
    return any(outcome == "passed" and (scope, "failed") in seen for scope, outcome in seen)


def _width(run: Run) -> float:
    return float("inf") if run.focus is None else len(run.focus) - bool(run.left_out) / 2


def _was_only_removed(observed: Observations, test: Result) -> bool:
    is_gone = widest_outcomes(observed.greens, test) == {"missing"}
    return is_gone and widest_outcomes(observed.olds, test) == {"passed"}


def _was_red(observed: Observations, test: Result) -> bool:
    return bool(widest_outcomes(observed.reds, test) & _BAD) and bool(observed.changed_tests)


def _only_lacked_new_code(observed: Observations, test: Result) -> bool:
    lacked = test.outcome == "broken" or obstacles.lacks_new_code(test.detail, observed.new_files)
    return lacked and not widest_outcomes(observed.greens, test) & _BAD


def _failures(runs: Iterable[Run]) -> list[Result]:
    return list({test.name: test for run in runs for test in run.failures}.values())


def _outcomes(runs: Iterable[Run], test: Result) -> list[str]:
    return [outcome for run in runs if (outcome := run.outcome(test))]


def _always(runs: Iterable[Run], test: Result, outcome: str, times: int) -> bool:
    outcomes = _outcomes(runs, test)
    return len(outcomes) >= times and set(outcomes) == {outcome}
