"""What the board shows of one case."""

import contextlib

import msgspec

from mendloop.agents.base import LOG
from mendloop.cases.model import Case
from mendloop.fix.results import FixResult
from mendloop.kernel import blobs, secrets
from mendloop.kernel.errors import StoreError
from mendloop.kernel.store import Store
from mendloop.process.output import tail
from mendloop.report import case as report
from mendloop.web import markup
from mendloop.web.visit import Visit

_LONGEST_OUTPUT = 20_000


class CasePage(msgspec.Struct):
    case: Case
    shown: report.CaseView
    diff: markup.Diff | None = None
    no_diff: str = ""
    """Why the diff is not shown, although there is a commit."""


def gather(visit: Visit, case: Case) -> CasePage:
    # Without its head the view leaves out the diff, which needs git and is kept between pages.
    headless = msgspec.structs.replace(case, attempt=msgspec.structs.replace(case.attempt, head=None))
    page = CasePage(case, report.view(visit.store, headless))
    if case.attempt.head:
        page.no_diff = _withheld(visit, page) or _add_diff(visit, page)
    return page


def risks(visit: Visit, page: CasePage) -> list[str]:
    case = page.case
    if case.report:
        return case.report.risks
    stated = []
    if case.attempt.draft:
        with contextlib.suppress(StoreError):  # A draft goes when its case ends.
            draft = blobs.get(visit.store, case.id, case.attempt.draft, FixResult)
            stated = [secrets.redact(risk)[:2000] for risk in (draft.risks, draft.not_covered) if risk.strip()]
    return stated + (case.attempt.proof.notes if case.attempt.proof else [])


def output(store: Store, case: Case) -> str:
    """Return the end of what the agent wrote in its latest turn, if that ran on this machine."""
    logs = store.home.path("runs", case.id).glob(f"*/{LOG}")
    latest = max(logs, key=lambda log: log.stat().st_mtime_ns, default=None)
    return tail(latest, _LONGEST_OUTPUT) if latest else ""


def _withheld(visit: Visit, page: CasePage) -> str:
    case = page.case
    gate = page.shown.gate
    if gate and gate.kind == "leak":
        return "The diff is not shown, because it may repeat the secret."
    # Looking at a page must not clone a repository, unless the owner has to decide on that code.
    elsewhere = case.repo is not None and not visit.store.home.path("mirrors", case.repo.url).exists()
    if elsewhere and not gate:
        return "This machine has no copy of the commit; `mendloop show` fetches it."
    return ""


def _add_diff(visit: Visit, page: CasePage) -> str:
    case = page.case

    def read() -> markup.Diff | None:
        text = report.view(visit.store, case, full=True).diff
        return None if text is None else markup.read_diff(text)

    try:
        page.diff = visit.memo.get((case.id, case.base, case.attempt.head), case.gate, read, wait=1)
    except TimeoutError:
        return "The diff is being fetched."
    except OSError as error:  # One case's trouble must not take the whole board down.
        return f"The diff cannot be read ({error.strerror})."
    return "" if page.diff else "The commit cannot be read now; it may have expired, or its forge is out of reach."
