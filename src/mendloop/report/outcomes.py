"""What became of each issue: one card for it, whether mendloop follows it or a caller has only reported on it."""

from typing import Literal

from msgspec import Struct

from mendloop.cases import caller, lifecycle
from mendloop.cases import store as cases
from mendloop.cases.model import Case
from mendloop.cases.reported import Delivery, Reported, ReportedPull
from mendloop.cases.stages import STAGES
from mendloop.fix.discovery import DISCOVERIES, Discovery
from mendloop.kernel import goals
from mendloop.kernel.paths import is_test
from mendloop.kernel.store import Store
from mendloop.verify.clone import PROVEN

Validation = Literal["passed", "failed", "partial", "not_run", "unverified", "declared", "unknown"]

_NEXT_ACTIONS = {
    "discovered": "Promote it to an issue.",
    "intake": "Decide its route.",
    "fixing": "Fix it, and prove the fix.",
    "commenting": "Publish the comment.",
    "delivery_blocked": "Remove what blocks the delivery.",
    "delivery_evidence_unverified": "Have mendloop check the commit and prove it.",
}


class Outcome(Struct, kw_only=True, gc=False):
    key: str
    """`owner/repo#123` in lower case; `#pull_456` with no known issue, and `#discovered-x` with none yet."""
    goal: str
    repo: str
    """`owner/name`, or empty for an issue in a text file."""
    case: str | None = None
    """The case's name, if mendloop itself follows it."""
    issue: int | None = None
    issue_url: str | None = None
    pull: int | None = None
    pull_url: str | None = None
    title: str = ""
    route: str | None = None
    stage: str = "intake"
    reproduction: str = "unknown"
    validation: Validation = "unknown"
    """`passed` only where mendloop has a proof."""
    checks: str = "unknown"
    review: str = "unknown"
    mergeability: Literal["ready", "stale", "draft", "unknown"] = "unknown"
    result: str | None = None
    """The stage in which it ended."""
    changed_files: tuple[str, ...] = ()
    commit: str | None = None
    revision: str | None = None
    """The commit at which the repository was read."""
    context_fingerprint: str | None = None
    outputs: tuple[str, ...] = ()
    risks: tuple[str, ...] = ()
    next_action: str = ""
    context_tags: tuple[str, ...] = ()
    supplied: bool = False
    """The card rests on a caller's reports, not on mendloop's own checks."""
    created_at: float = 0
    updated_at: float = 0
    pull_opened_at: float | None = None
    ended_at: float | None = None


def outcomes(store: Store, goal: str | None = None) -> list[Outcome]:
    """Return every card of one goal or of all, oldest first."""
    goal = goal and goals.name(goal)
    where, parameters = ("AND goal = ?", (goal,)) if goal else ("", ())
    cards = {
        case.id.lower(): of_own_case(case) for case in cases.select(store, f"driver <> 'caller' {where}", *parameters)
    }
    own_pulls = {card.pull_url.lower() for card in cards.values() if card.pull_url}
    for case, said in cases.all_reported(store, goal):
        if case.driver == "caller" and (case.number or not case.pull or case.pull.url.lower() not in own_pulls):
            cards[case.id.lower()] = of_reports(store, case, said)
    for found in DISCOVERIES.all(store, goal).values():
        if found.subject not in cards:
            cards[found.subject] = _of_stored(store, found.subject) or _from_discovery(found)
    return sorted(cards.values(), key=lambda card: (card.created_at, card.key))


def outcome(store: Store, key: str) -> Outcome | None:
    """Return the card with this key, if there is one."""
    defects = (found for found in DISCOVERIES.all(store).values() if found.subject == key.lower())
    return _of_stored(store, key) or next(map(_from_discovery, defects), None)


def _of_stored(store: Store, key: str) -> Outcome | None:
    case = cases.find(store, key)
    if case is None:
        return None
    return of_reports(store, case, cases.reported(store, key)) if case.driver == "caller" else of_own_case(case)


def of_reports(store: Store, case: Case, said: Reported) -> Outcome:
    """Build the card of a caller's case. `said` need not be stored yet."""
    assert case.repo, "a caller's case is on a forge"
    pull = said.pull
    card = Outcome(
        key=case.id.lower(),
        goal=case.goal,
        repo=case.repo.slug,
        issue=case.number or None,
        issue_url=case.url,
        title=case.title,
        route=said.route,
        stage=case.stage if case.stage == "cancelled" else caller.stage_of(case, said)[0],
        supplied=True,
        created_at=case.created_at,
        updated_at=max(said.updated_at, pull.updated_at if pull else 0),
    )
    if said.context:
        card.revision = said.context.revision
        card.context_fingerprint = said.context.fingerprint
    if said.feasibility:
        card.reproduction = said.feasibility.reproduction_status or "unknown"
        card.validation = "declared" if said.feasibility.validation_label else "unknown"
    if pull:
        _add_pull(card, pull, case.repo.pull_url(pull.number))
    elif not case.number:
        card.stage = "discovered"
    if said.delivery:
        _add_delivery(store, card, said.delivery)
    card.next_action = _NEXT_ACTIONS.get(card.stage, card.next_action)
    return _complete(card, bool(said.context and said.context.status == "grounded"))


def validation_of(store: Store, said: Delivery) -> Validation:
    """Return a delivery's validation. A caller's "passed" counts only for a commit that mendloop has proven."""
    proven = said.checked and PROVEN.get(store, said.checked.commit)
    return "unverified" if said.validation_status == "passed" and not proven else said.validation_status


def of_own_case(case: Case) -> Outcome:
    tracker = case.tracker or case.repo
    pull = case.pull
    proof = case.attempt.proof
    verdict: str | None = proof.verdict if proof and proof.head == case.attempt.head else None
    if pull:
        verdict = "unjudged" if pull.unjudged else pull.verdict
    waits = {"gate": case.detail, "forge": f"Wait for {case.detail}.", "nothing": ""}
    card = Outcome(
        key=case.id.lower(),
        goal=case.goal,
        repo=case.repo.slug if case.repo else "",
        case=case.id,
        issue=case.number or None,
        issue_url=f"{tracker.url}/issues/{case.number}" if tracker else None,
        title=case.title,
        route=case.route,
        stage=case.stage,
        reproduction=_REPRODUCTION.get(verdict, "unknown"),
        validation=_VALIDATION.get(verdict, "failed"),
        changed_files=tuple(case.attempt.files),
        commit=case.attempt.head,
        revision=case.base or None,
        risks=tuple(case.report.risks) if case.report else (),
        next_action=case.report.next_step if case.report else waits.get(case.awaits, "mendloop is working on it."),
        created_at=case.created_at,
        updated_at=case.updated_at,
    )
    if pull:
        card.pull = pull.number
        card.pull_url = pull.url
        card.pull_opened_at = pull.opened_at
        card.checks = pull.ci
        card.commit = pull.merge_commit or pull.head
        card.mergeability = "ready" if pull.ready and case.stage == "monitoring" else "unknown"
        if pull.ready:
            card.review = "approved"
        elif case.task and case.task.kind == "feedback":
            card.review = "changes_requested"
    return _complete(card, grounded=verdict == "proven")


_REPRODUCTION: dict[str | None, str] = {"not_reproduced": "missing", "environment": "blocked"}
_REPRODUCTION |= dict.fromkeys(("proven", "still_failing", "regression"), "confirmed")
_VALIDATION: dict[str | None, Validation] = {None: "not_run", "environment": "not_run", "proven": "passed"}
_VALIDATION |= {"unprovable": "unverified", "tests_changed": "unverified", "unjudged": "unverified"}


def _from_discovery(found: Discovery) -> Outcome:
    card = Outcome(
        key=found.subject,
        goal=found.goal,
        repo=found.repo.slug,
        issue=found.number,
        issue_url=found.url,
        title=found.title,
        stage="intake" if found.number else "discovered",
        supplied=True,
        created_at=found.created_at,
        updated_at=found.created_at,
    )
    card.next_action = _NEXT_ACTIONS[card.stage]
    return _complete(card, grounded=False)


def _add_pull(card: Outcome, pull: ReportedPull, url: str) -> None:
    facts = pull.facts
    card.pull = pull.number
    card.pull_url = url
    card.pull_opened_at = pull.opened_at
    card.ended_at = pull.ended_at
    card.checks = facts.ci
    card.commit = pull.head
    if facts.changes_requested:
        card.review = "changes_requested"
    elif facts.approved:
        card.review = "approved"
    if facts.mergeable:
        card.mergeability = "ready"
    elif facts.state == "open" and (facts.stale or facts.draft):
        card.mergeability = "stale" if facts.stale else "draft"
    decision = lifecycle.decide(facts)
    opening = {"wait": "Wait for", "close_out": "None:"}.get(decision.action, "Repair it:")
    card.next_action = f"{opening} {decision.reason}."


def _add_delivery(store: Store, card: Outcome, said: Delivery) -> None:
    card.changed_files = said.changed_files
    card.risks = said.risks
    card.outputs = said.outputs
    card.commit = said.commit or card.commit
    card.validation = validation_of(store, said)
    if card.stage in ("merged", "closed", "commented", "cancelled"):
        return
    if said.outcome_status == "blocked":
        card.stage = "delivery_blocked"
    elif card.validation == "unverified" and card.stage != "triaged":
        card.stage = "delivery_evidence_unverified"
    elif card.validation == "passed" and not card.pull:
        card.stage = "publishing"
        card.next_action = "Open the pull request."


def _complete(card: Outcome, grounded: bool) -> Outcome:
    if card.stage in STAGES and STAGES[card.stage].is_final:
        card.result = card.stage
        card.ended_at = card.ended_at or card.updated_at
    tags = (
        card.route or ("pr_only" if card.pull and not card.issue else None),
        card.stage,
        card.reproduction != "unknown" and f"reproduction_{card.reproduction}",
        card.validation != "unknown" and f"validation_{card.validation}",
        any(map(is_test, card.changed_files)) and "tests_changed",
        len(card.changed_files) > 1 and "multi_file",
        grounded and "context_grounded",
    )
    card.context_tags = tuple(tag for tag in tags if tag)
    return card
