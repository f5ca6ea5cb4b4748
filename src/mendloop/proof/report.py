"""Writing the public proof, and the excerpt for the agent, from the runs and their verdict."""

from collections.abc import Iterable, Sequence

from mendloop.git.repo import legible
from mendloop.proof import verdict
from mendloop.proof.excerpt import around_failure
from mendloop.proof.model import Proof, Row
from mendloop.proof.results import WHOLE, Result, Run
from mendloop.proof.verdict import Judgement, Observations

MOST_NAMES = 50
EXCERPT = 6000
_MOST_ROWS = 8
_WORDS = {"broken": "does not load", "missing": "absent"}


def write(
    observed: Observations, judgement: Judgement, base: str, head: str, command: str, notes: Sequence[str]
) -> Proof:
    turned = sorted(verdict.fail_to_pass(observed), key=lambda test: test.name not in observed.must_hold)
    wide = max(observed.greens, key=lambda run: len(run.results))
    skipped = [test for test in wide.results.values() if test.outcome == "skipped"]
    changed = observed.runner_changes or _files_of(judgement.tests, observed.changed_tests)
    return Proof(
        judgement.verdict,
        base,
        head,
        command,
        judgement.reason.format(some(test.name for test in judgement.tests)),
        fail_to_pass=_names(turned),
        regressions=_names(verdict.regressions(observed)),
        skipped=_names(skipped),
        per_test=observed.bases[0].per_test or wide.per_test,
        table=_table(observed, [*judgement.tests, *turned], wide),
        notes=[*_notes(observed, wide, skipped), *notes],
        changed_tests=[*map(legible, changed[:MOST_NAMES])] if judgement.verdict == "tests_changed" else [],
    )


def excerpt(observed: Observations, judgement: Judgement) -> str:
    if judgement.verdict == "proven":
        return ""
    if observed.runner_changes:
        paths = "\n".join(observed.runner_changes[:MOST_NAMES])
        return f"These files steer the test runner; put them back:\n{legible(paths)}"
    sides = {"tests_changed": observed.olds, "unprovable": observed.reds, "not_reproduced": observed.reds}
    runs = sides.get(judgement.verdict) or [*observed.reds, *observed.greens]
    shown = runs if judgement.verdict == "flaky" else runs[-1:]
    failed = {test.name: test for run in shown for test in run.failures if test.detail}
    tests = [failed[test.name] for test in judgement.tests if test.name in failed][:3]
    parts = [f"{test.name}\n{around_failure(test.detail, EXCERPT // len(tests) - 300)}" for test in tests]
    return "\n\n".join(parts) or around_failure(runs[-1].output, EXCERPT)


def some(names: Iterable[str]) -> str:
    """A few names for a sentence."""
    quoted = [_quoted(name) for name in dict.fromkeys(names)]
    listed = ", ".join(quoted[:3])
    return f"{listed} and {len(quoted) - 3} more" if len(quoted) > 3 else listed


def _quoted(name: str) -> str:
    return name[1:-1] if name.startswith(WHOLE[:-1]) else "`" + legible(name).replace("`", "'") + "`"


def _files_of(tests: Sequence[Result], changed: Sequence[str]) -> Sequence[str]:
    files = {test.file for test in tests}
    return sorted(files) if files and files <= set(changed) else changed


def _names(tests: Iterable[Result]) -> list[str]:
    return [test.name for test in tests][:MOST_NAMES]


def _table(observed: Observations, tests: list[Result], wide: Run) -> list[Row]:
    shown = list({test.name: test for test in tests}.values())[:_MOST_ROWS]
    rows = []
    for test in shown:
        before = verdict.widest_outcomes(observed.reds, test) or verdict.widest_outcomes(observed.bases, test)
        rows.append(Row(test.name, _words(before), _words(verdict.widest_outcomes(observed.greens, test))))
    if wide.per_test and wide.focus == observed.bases[0].focus:
        name = "All tests" if wide.focus is None else "Affected tests"
        rows.append(Row(name, _counts(observed.bases[0]), _counts(wide)))
    return rows


def _words(outcomes: set[str]) -> str:
    return " or ".join(sorted(_WORDS.get(outcome, outcome) for outcome in outcomes)) or "not run"


def _counts(run: Run) -> str:
    outcomes = ["failed" if test.bad else test.outcome for test in run.tests]
    counts = [f"{outcomes.count(word)} {word}" for word in ("passed", "failed", "skipped") if word in outcomes]
    return ", ".join(counts) or "none"


def _notes(observed: Observations, wide: Run, skipped: list[Result]) -> Iterable[str]:
    base = observed.bases[0]
    if not (base.per_test or wide.per_test):
        yield "The test command gave only an exit status, so no single test was seen to run, fail or be skipped."
    if base.focus is not None:
        yield "The whole suite takes longer than the time budget, so only affected tests ran; the rest is left to CI."
    if skipped:
        yield f"Skipped here: {some(test.name for test in skipped)}."
    if excused := sorted({test.place for test in wide.failures if observed.excuses(test)}):
        yield f"Known to fail or not to run here, and left out: {some(excused)}."
    failing = {test.name for test in base.failures if not observed.excuses(test)}
    if both := [test.name for test in wide.failures if test.name in failing]:
        yield f"Failing with and without the patch: {some(both)}."
    if unsteady := verdict.unsteady_tests(observed):
        yield f"Passing in some runs and failing in others: {some(test.name for test in unsteady)}."
