"""The verdict, as a pure function of what the runs showed."""

from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

from msgspec import Struct

from mendloop.proof import obstacles
from mendloop.proof.model import Verdict
from mendloop.proof.results import WHOLE, Result, Run

_BAD = {"failed", "broken"}


class Evidence(Struct):
    bases: list[Run]
    """Base's tests on base's code: the cached run, then any reruns."""
    reds: list[Run] = []
    greens: list[Run] = []
    olds: list[Run] = []
    repeats: int = 2
    excused: Sequence[str] = ()
    """Names, files or patterns that are known to fail or not to run."""
    must_hold: Sequence[str] = ()
    harness: Sequence[str] = ()
    """Runner settings that the patch changed."""
    changed_tests: Sequence[str] = ()
    new_files: Sequence[str] = ()
    source_readers: Sequence[str] = ()
    changes_behaviour: bool = True
    adds_an_exit: bool = False

    def excuses(self, test: Result) -> bool:
        return is_excused(test, self.excused)


class Finding(Struct, frozen=True):
    verdict: Verdict
    reason: str
    """A sentence, with `{}` for the tests."""
    tests: Sequence[Result] = ()


def judge(evidence: Evidence) -> Finding:
    """The first rule that finds something decides."""
    if evidence.harness:
        return Finding("tests_changed", "The patch changes how the tests are run, so it was judged without that.")
    if any(run.timed_out for run in evidence.greens):
        return Finding("still_failing", "The tests did not end with the patch; they hang or flood their output.")
    if any(run.timed_out for run in evidence.olds):
        return Finding("tests_changed", "The tests in their old form did not end with the patch.")
    rules: tuple[tuple[Verdict, str, list[Result]], ...] = (
        ("still_failing", "With the patch, {} still failed.", still_failing(evidence)),
        ("regression", "With the patch, {} no longer passed.", regressions(evidence)),
        ("tests_changed", "In the old form, {} no longer passed with the patch.", weakened(evidence)),
        ("flaky", "On the same code, {} gave different results.", flaky(evidence)),
    )
    return next((Finding(*rule) for rule in rules if rule[2]), None) or _judge_red(evidence)


def _judge_red(evidence: Evidence) -> Finding:
    turned = fail_to_pass(evidence)
    if lost := sorted(set(evidence.must_hold) - {test.name for test in turned}):
        reason = "Unlike before, {} did not fail without the patch and pass with it."
        return Finding("not_reproduced", reason, [Result(name, "passed") for name in lost])
    if not turned:
        if any(run.timed_out for run in evidence.reds):
            return Finding(
                "unprovable", "Without the patch the tests never ended; the test needs a time limit of its own."
            )
        if hollow := [test for test in _failures(evidence.reds) if _fixed_but_hollow(evidence, test)]:
            reason = "Without the patch, {} failed only on an import, a compile error or a missing file."
            return Finding("unprovable", reason, hollow)
        return Finding("not_reproduced", "No test fails without the patch and passes with it.")
    if not evidence.changes_behaviour:
        return Finding("unprovable", "No old code changed; only documents, comments or additions make {} pass.", turned)
    if evidence.source_readers and all(test.file in ("", *evidence.source_readers) for test in turned):
        return Finding("unprovable", "The file of {} reads the changed code's text; test only what it does.", turned)
    if evidence.adds_an_exit and turned[0].name == WHOLE:
        return Finding("unprovable", "The patch adds an exit with status 0, and only the exit status can be seen.")
    return Finding("proven", "mendloop saw {} fail without the patch and pass with it.", turned)


def fail_to_pass(evidence: Evidence) -> list[Result]:
    """The tests that failed for a real reason in every red run and passed in every green one."""
    per_test = any(run.per_test for run in (*evidence.bases, *evidence.greens))
    return [
        test
        for test in _failures(evidence.reds)
        if _always(evidence.reds, test, "failed", evidence.repeats)
        and _always(evidence.greens, test, "passed", evidence.repeats)
        and not obstacles.is_hollow(test.detail, evidence.new_files)
        and not (per_test and test.name == WHOLE)
    ]


def still_failing(evidence: Evidence) -> list[Result]:
    """What fails with the patch and is new, was red, or is the only thing that the patch could have meant."""
    found = []
    turned, regressed = fail_to_pass(evidence), regressions(evidence)
    for test in _failures(evidence.greens):
        if evidence.excuses(test) or not _fails_steadily(evidence.greens, test):
            continue
        before = settled(evidence.bases, test)
        if before & _BAD:
            meant = test.file in evidence.changed_tests or not evidence.bases[0].per_test
            blamed = test.name in evidence.must_hold or (meant and not turned)
        elif before == {"passed"}:
            blamed = _was_red(evidence, test)
        else:  # new or once skipped; a file that stopped loading is told by the tests that went missing
            blamed = "passed" not in before and (test.outcome == "failed" or not regressed)
        if blamed:
            found.append(test)
    return found


def regressions(evidence: Evidence) -> list[Result]:
    """What passed on the base and now fails, is skipped, or is gone without passing in its old form."""
    changed = {test.name for test in weakened(evidence)}
    return [
        test
        for test in lost(evidence, evidence.greens)
        if test.name not in changed
        and (settled(evidence.greens, test) != {"missing"} or settled(evidence.olds, test) != {"passed"})
    ]


def weakened(evidence: Evidence) -> list[Result]:
    """What fails on the new code in its old form, but not in its new one."""
    elsewhere = {test.name for test in _failures([*evidence.bases, *evidence.greens])}
    unloadable = [test for test in _failures(evidence.olds) if test.outcome == "broken" and test.name not in elsewhere]
    found = []
    for test in lost(evidence, evidence.olds):
        now = settled(evidence.greens, test)
        if not now & _BAD and ("passed" in now or unloadable or settled(evidence.olds, test) & _BAD):
            found.append(test)
    found += [test for test in fail_to_pass(evidence) if settled(evidence.olds, test) == {"failed"}]
    return found or [test for test in unloadable if not evidence.excuses(test)]


def flaky(evidence: Evidence) -> list[Result]:
    """An unsteady test counts against the patch if it is new, or if nothing else turned green."""
    unsteady = [test for test in wavering(evidence) if not evidence.excuses(test)]
    new = [test for test in unsteady if test.name not in evidence.bases[0].results]
    return new if fail_to_pass(evidence) else unsteady


def wavering(evidence: Evidence) -> list[Result]:
    found = {
        test.name: test
        for runs in (evidence.reds, evidence.greens, evidence.bases)
        for test in _failures(runs)
        if "passed" in _outcomes(runs, test) and (test.name != WHOLE or not evidence.bases[0].per_test)
    }
    return list(found.values())


def lost(evidence: Evidence, runs: Sequence[Run]) -> list[Result]:
    """What always passed on the base and never in these runs."""
    widest = max(runs, key=_width).results if runs else {}
    return [
        test
        for test in evidence.bases[0].results.values()
        if test.outcome == "passed"
        and runs
        and not (test.name in widest and widest[test.name].outcome == "passed")  # the quick answer for most tests
        and (now := settled(runs, test))
        and "passed" not in now
        and (test.name != WHOLE or now != {"missing"})
        and settled(evidence.bases, test) == {"passed"}
        and not (evidence.excuses(test) or _by_chance(runs, test) or _by_chance(evidence.bases, test))
    ]


def settled(runs: Sequence[Run], test: Result) -> set[str]:
    """A test's outcomes in the widest runs that included it, since a test may depend on those before it."""
    seen = [(run, outcome) for run in runs if (outcome := run.outcome(test))]
    widest = max((_width(run) for run, _ in seen), default=0)
    return {outcome for run, outcome in seen if _width(run) == widest}


def is_excused(test: Result, patterns: Iterable[str]) -> bool:
    return any(
        name == pattern or fnmatchcase(name, pattern) for pattern in patterns for name in (test.name, test.place)
    )


def _fails_steadily(runs: Sequence[Run], test: Result) -> bool:
    return settled(runs, test) <= _BAD and "passed" not in _outcomes(runs, test)


def _by_chance(runs: Sequence[Run], test: Result) -> bool:
    """Whether the very same run, repeated, both passed and failed it."""
    seen = {(run.focus, run.outcome(test)) for run in runs}
    return any(outcome == "passed" and (focus, "failed") in seen for focus, outcome in seen)


def _width(run: Run) -> float:
    return float("inf") if run.focus is None else len(run.focus)


def _was_red(evidence: Evidence, test: Result) -> bool:
    return bool(settled(evidence.reds, test) & _BAD) and bool(evidence.changed_tests)


def _fixed_but_hollow(evidence: Evidence, test: Result) -> bool:
    hollow = test.outcome == "broken" or obstacles.is_hollow(test.detail, evidence.new_files)
    return hollow and not settled(evidence.greens, test) & _BAD


def _failures(runs: Iterable[Run]) -> list[Result]:
    return list({test.name: test for run in runs for test in run.failures}.values())


def _outcomes(runs: Iterable[Run], test: Result) -> list[str]:
    return [outcome for run in runs if (outcome := run.outcome(test))]


def _always(runs: Iterable[Run], test: Result, outcome: str, times: int) -> bool:
    outcomes = _outcomes(runs, test)
    return len(outcomes) >= times and set(outcomes) == {outcome}
