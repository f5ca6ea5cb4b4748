"""Running the tests on a host agent's work tree, as the proof will."""

from msgspec import Struct

from mendloop.cases import naming
from mendloop.fix import turns
from mendloop.fix.step_context import StepContext
from mendloop.kernel import locks
from mendloop.kernel.errors import MendloopError, UsageError
from mendloop.kernel.progress import Progress
from mendloop.kernel.store import Store
from mendloop.proof.excerpt import around_failure
from mendloop.proof.results import CannotRunError

_MOST_NAMED = 20
_LONGEST_OUTPUT = 4000


class TestRun(Struct, frozen=True):
    ok: bool
    passed: int
    failed: list[str]
    output: str
    """Around the first failure."""


def run(store: Store, name: str, progress: Progress, *, whole: bool) -> TestRun:
    case = naming.locate(store, name)
    step = StepContext(store, case, progress)
    if not (case.attempt.turn and step.tree.exists()):
        raise UsageError(f"{case.id} has no work tree to test; `mendloop step next` says what is due.")
    with locks.alone(store, case.id):
        try:
            found = step.project.prover.try_out(case.base, turns.take_tree(step).tree, whole=whole)
        except CannotRunError as error:
            raise MendloopError(str(error)) from None
    failures = [test for test in found.tests if test.bad] or found.failures
    ok = not (failures or found.failed)
    detail = "\n\n".join(f"{test.name}\n{test.detail}" for test in failures if test.detail) or found.output
    output = "" if ok else around_failure(detail, _LONGEST_OUTPUT)
    return TestRun(ok, found.passes, [test.name for test in failures][:_MOST_NAMED], output)


def as_text(found: TestRun) -> str:
    counts = f"{found.passed} passed, {len(found.failed)} failed."
    return "\n".join(filter(None, [found.output, *(f"Failed: {name}" for name in found.failed), counts]))
