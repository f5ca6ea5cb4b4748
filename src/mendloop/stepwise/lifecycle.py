"""What a pull request needs next, by the monitor's own table, and the one todo that stands for it."""

import time
from typing import Annotated, Literal

from msgspec import Meta, Struct
from msgspec.structs import replace

from mendloop.cases import caller, lifecycle
from mendloop.cases import store as cases
from mendloop.cases.lifecycle import Decision
from mendloop.cases.model import Case
from mendloop.cases.reported import ReportedPull
from mendloop.kernel import goals, todos, words
from mendloop.kernel.home import digest
from mendloop.kernel.inputs import read_json
from mendloop.kernel.store import Store
from mendloop.stepwise import observation, public
from mendloop.stepwise.observation import Observation
from mendloop.stepwise.target import StepResult, Target, followed_as, in_its_goal, left_alone, writing

_NEEDS = {
    "actionable_patch": ("verification_plan", "pr_update_path"),
    "semantic_ambiguity": ("user_question",),
    "missing_authority": ("missing_authority_scopes",),
}


class LifecycleFlags(Struct, frozen=True, kw_only=True):
    metadata_json: str | None = None
    fetch_metadata: bool = False
    maintainer_correction_json: str | None = None
    claimed_by: str | None = None
    execute_transition: bool = False


class Transition(StepResult, kw_only=True):
    issue: str | None
    state: str
    checks: str
    decision: str
    action: str
    reason: str
    todo: str | None = None
    supplied: bool


class _Correction(Struct, frozen=True, forbid_unknown_fields=True):
    correction_kind: Literal["actionable_patch", "semantic_ambiguity", "missing_authority", "unchanged"]
    source_kind: Literal["review", "maintainer_comment"]
    source_ref: str
    summary: Annotated[str, Meta(min_length=1)]
    verification_plan: str | None = None
    pr_update_path: str | None = None
    user_question: str | None = None
    missing_authority_scopes: list[str] | None = None
    schema_version: str = ""

    def __post_init__(self) -> None:
        for field in _NEEDS.get(self.correction_kind, ()):
            if not getattr(self, field):
                raise ValueError(f"{self.correction_kind} needs `{field}`")


class _Need(Struct, frozen=True):
    decision: Decision
    kind: str
    key: str
    text: str


def observe(store: Store, target: Target, issue_ref: str | None, given: LifecycleFlags) -> Transition:
    issue = target.other(issue_ref, "--issue-ref") if issue_ref else None
    asked = _correction(target, given.maintainer_correction_json) if given.maintainer_correction_json else None
    agent = goals.agent_name(given.claimed_by) if given.claimed_by else None
    followed = followed_as(store, target)
    seen = _look(store, target, given, followed)
    closes = _closed_by(target, seen)
    with writing(store, target):
        holder, known = _known(store, target)
        pull = _updated(known or ReportedPull(number=target.number or 0), seen)
        issue = issue or _issue_of(target, followed or holder, closes)
        if issue:
            issue = in_its_goal(issue, cases.find(store, issue.subject))
            target = replace(target, goal=issue.goal)
        need = asked if asked and pull.facts.state == "open" else _from_facts(target, pull)
        answer = _answer(target, issue, pull, need.decision)
        if followed:
            answer.notes.append(left_alone(followed))
            answer.next = words.command("show", followed.id)
            return answer
        if seen and seen.facts.state != pull.facts.state:
            answer.notes.append("It is known to be merged, and that is final.")
        if issue and closes is not None and issue.ref not in closes:
            answer.notes.append(f"Its text does not close {issue.subject}; a complete fix says `Fixes #N` there.")
        _retire(store, pull)
        if need.decision.kind in ("runnable_successor", "user_gate"):
            pull = _act(store, target, pull, need, given, agent, answer)
        answer.changed = caller.record_pull(store, (issue or target).as_subject(), pull)
        if pull.facts.state == "merged":
            todos.announce_merge(store, target.goal, target.name, pull.number)
    return answer


def _known(store: Store, target: Target) -> tuple[Case | None, ReportedPull | None]:
    """Return the reported pull request and its case. A round's completed todo answers that round's feedback."""
    found = caller.find_pull(store, target.subject)
    if found is None:
        return None, None
    holder, pull = found
    todo = todos.first(store, "key = ?", pull.todos.get(f"round {pull.round}", ""))
    if pull.unanswered and todo and todo.status == "done":
        pull = replace(pull, handled=(*pull.handled, *pull.unanswered), unanswered=())
    return holder, pull


def _look(store: Store, target: Target, given: LifecycleFlags, followed: Case | None) -> Observation | None:
    """Read the pull request's state, or return None to reuse the last supplied facts for a correction or transition."""
    if given.metadata_json:
        seen = observation.read(target, given.metadata_json)
        return replace(seen, title=_title(seen.title))
    _, known = _known(store, target)
    acts = given.maintainer_correction_json or given.execute_transition
    if acts and known and not (known.fetched or given.fetch_metadata):
        return None
    from mendloop.stepwise import fetching

    seen = fetching.fetch(store, target, followed, known)
    return replace(seen, title=_title(seen.title))


def _issue_of(target: Target, holder: Case | None, closes: list[str] | None) -> Target | None:
    """Return the issue that a pull request was linked to before, else the only one that it closes."""
    if holder and "#pull_" not in holder.id and not holder.tracker:
        return replace(target, ref=holder.id.rpartition("#")[2])
    return replace(target, ref=closes[0]) if closes and len(closes) == 1 else None


def _updated(pull: ReportedPull, seen: Observation | None) -> ReportedPull:
    if seen is None or pull.facts.state == "merged":
        return pull
    head = seen.head or pull.head
    is_news = (
        head != pull.head
        or lifecycle.decide(seen.facts).action != lifecycle.decide(pull.facts).action
        or not set(seen.unanswered) <= set(pull.unanswered)
    )
    return replace(
        pull,
        title=pull.title or seen.title,
        facts=seen.facts,
        head=head,
        head_at=seen.head_at or (pull.head_at if head == pull.head else time.time()),
        opened_at=seen.opened_at or pull.opened_at,
        ended_at=None if seen.facts.state == "open" else seen.ended_at or pull.ended_at,
        fetched=seen.fetched,
        unanswered=seen.unanswered,
        handled=seen.handled or pull.handled,
        round=pull.round + is_news,
    )


def _closed_by(target: Target, seen: Observation | None) -> list[str] | None:
    if seen is None or seen.closes is None:
        return None
    return [target.other(str(number), "The closing issue").ref for number in seen.closes]


def _title(given: str) -> str:
    if not given:
        return ""
    from mendloop.fix import prose

    return prose.fit_to_store(given, 250)


def _from_facts(target: Target, pull: ReportedPull) -> _Need:
    decision = lifecycle.decide(pull.facts)
    return _Need(decision, "repair", f"round {pull.round}", f"Repair {target.url}: {decision.reason}.")


def _correction(target: Target, argument: str) -> _Need | None:
    given = read_json(argument, _Correction, "--maintainer-correction-json")
    source = public.reference(given.source_ref, "source_ref", target.repo.server)
    parts = [f"{public.text(given.summary, 'summary', 2000)} ({source})"]
    for field in _NEEDS.get(given.correction_kind, ()):
        value = getattr(given, field)
        said = public.text(", ".join(value) if isinstance(value, list) else value, field, 2000)
        parts.append(f"{field.replace('_', ' ').capitalize()}: {said}")
    text = "\n".join([f"Feedback on {target.url}:", *parts])
    key = f"correction {digest(' '.join(parts))[:16]}"
    if given.correction_kind == "actionable_patch":
        decision = lifecycle.decide(lifecycle.Facts(corrections=1))
        return _Need(decision, "issue_fix_maintainer_correction_patch", key, text)
    if given.correction_kind == "unchanged":
        return None
    reason = "a permission is missing" if given.missing_authority_scopes else "the feedback is ambiguous"
    return _Need(Decision("user_gate", "ask", reason), "user_gate", key, text)


def _retire(store: Store, pull: ReportedPull) -> None:
    """End outdated todos: a repair's once the facts have moved on, and all of them once the pull request has ended."""
    for purpose, key in pull.todos.items():
        if pull.facts.state != "open" or (purpose.startswith("round") and purpose != f"round {pull.round}"):
            todos.finish(store, key, "superseded")


def _act(
    store: Store,
    target: Target,
    pull: ReportedPull,
    need: _Need,
    given: LifecycleFlags,
    agent: str | None,
    answer: Transition,
) -> ReportedPull:
    if not given.execute_transition:
        said = ("--maintainer-correction-json", "FILE") if need.kind != "repair" else ()
        answer.next = target.command("pr-lifecycle", *said, "--execute-transition")
        return pull
    key = pull.todos.get(need.key, f"{target.goal} {target.subject} {need.key}")
    if need.decision.kind == "user_gate":
        blocked = agent or goals.ANONYMOUS
        todo = todos.add(store, target.goal, need.text, key=key, kind=need.kind, role="user", blocks=blocked)
    else:
        todo = todos.add(store, target.goal, need.text, key=key, kind=need.kind, priority=1, claimed_by=agent)
    answer.todo = todo.id
    answer.next = words.command(
        "quota", "should-run", "--goal-id", target.goal, *(("--agent-id", agent) if agent else ())
    )
    return replace(pull, todos=pull.todos | {need.key: key})


def _answer(target: Target, issue: Target | None, pull: ReportedPull, decision: Decision) -> Transition:
    waits = decision.action == "wait"
    return Transition(
        goal=target.goal,
        subject=target.subject,
        issue=issue.subject if issue else None,
        state=pull.facts.state,
        checks=pull.facts.ci,
        decision=decision.kind,
        action=decision.action,
        reason=f"it waits for {decision.reason}" if waits else decision.reason,
        supplied=not pull.fetched,
        next=target.command("pr-lifecycle", "--fetch-metadata") if waits else target.command("outcome"),
    )
