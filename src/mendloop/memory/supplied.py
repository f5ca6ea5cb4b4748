"""What a host agent hands in as JSON: a search that it made itself, and a lesson."""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from mendloop.git.repo import Repo
from mendloop.kernel.errors import UsageError
from mendloop.kernel.inputs import read_json
from mendloop.kernel.store import Store
from mendloop.memory import checkout, service
from mendloop.memory.base import Claim, Hit
from mendloop.memory.cards import CARDS, Lesson
from mendloop.memory.confirm import confirm

NO_CHECKOUT = service.Recall("checkout_unavailable", "Memory counts only once a clone confirms it; add --repo-path.")


class _Result(Struct, frozen=True):
    memory_ref: str
    summary: str = ""
    verification_status: Literal["confirmed", "refuted", "unverified"] = "unverified"
    verification_reference: str | None = None
    verification_revision: str | None = None
    decision_influence: list[service.Decision] | service.Decision = []


class _Read(Struct, frozen=True):
    status: Literal["completed", "unavailable", "disabled"]
    visibility: Literal["public"] = "public"
    results: Annotated[list[_Result], Meta(max_length=6)] = []


class _Knowledge(Struct, frozen=True, forbid_unknown_fields=True):
    symptom_signature: str
    reproduction_contract: str
    root_cause: str
    violated_invariant: str
    repair_pattern: str
    validation_contract: str
    applicability: str
    non_applicability: str
    verification_references: list[str]
    schema_version: str = ""


class _LearningCard(_Knowledge, frozen=True, kw_only=True):
    confidence: Literal["high", "medium", "low"]
    affected_modules: list[str]
    invalidation_conditions: Annotated[list[str], Meta(max_length=8)]
    revalidation_contract: str
    current_checkout_verification_required: bool

    def __post_init__(self) -> None:
        if not self.current_checkout_verification_required:
            raise ValueError("`current_checkout_verification_required` must be true")


def read_result(
    store: Store, goal: str, subject: str, repo: Repo | None, revision: str, argument: str, moment: service.Moment
) -> service.Recall:
    """Take `--repository-memory-json`. What it calls confirmed is checked again, and its summaries are dropped."""
    read = read_json(argument, _Read, "--repository-memory-json")
    results = read.results if read.status == "completed" else []
    commit = repo.resolve(revision) if repo else None
    if not (repo and commit):  # What could not be checked is not known to be stale.
        return NO_CHECKOUT if results else service.Recall(read.status)
    checked = [(result, _confirm(store, repo, commit, result)) for result in results]
    hits = {hit.id: hit for _, hit in checked if hit}
    stale = sum(hit is None for _, hit in checked)
    recall = service.Recall(read.status, "", list(hits.values()), len(hits) + stale, len(hits), stale)
    service.record(store, goal, subject, moment, revision, recall)
    for result, hit in checked:
        influence = result.decision_influence
        decisions = [influence] if isinstance(influence, str) else influence
        for decision in decisions:
            if hit:
                service.influenced(store, goal, subject, hit.id, decision)
    return recall


def _confirm(store: Store, repo: Repo, commit: str, result: _Result) -> Hit | None:
    """Confirm a caller's result. The file that it checked must be the same at our commit as at the caller's."""
    if result.verification_status != "confirmed":
        return None
    if card := CARDS.get(store, result.memory_ref.rpartition("/")[2].removesuffix(".md")):
        claim = Claim("card", card.id)
    else:
        path = result.verification_reference or ""
        seen = repo.resolve(result.verification_revision or "")
        copy = checkout.files(repo, seen, [path]).get(path, b"") if seen else b""
        claim = Claim("file", path, checkout.text(copy))
    hits, _ = confirm(repo, commit, [claim], [card] if card else [], result.summary)
    return hits[0] if hits else None


def lesson(reusable_knowledge: dict[str, Any]) -> Lesson:
    """Convert the `reusable_knowledge` of delivery evidence, in either of its forms, to a lesson."""
    extra = reusable_knowledge.keys() - _Knowledge.__struct_fields__
    full = extra or "learning_card" in str(reusable_knowledge.get("schema_version"))
    try:
        given = msgspec.convert(reusable_knowledge, _LearningCard if full else _Knowledge)
    except msgspec.ValidationError as error:
        raise UsageError(f"`reusable_knowledge` is not in the expected form: {error}. Correct it.") from None
    caveats = []
    if isinstance(given, _LearningCard):
        caveats = [
            f"Confidence is {given.confidence}; it affects {', '.join(given.affected_modules)}.",
            *(f"Void if: {condition}" for condition in given.invalidation_conditions),
            f"Check again by: {given.revalidation_contract}",
        ]
    return Lesson(
        symptom=given.symptom_signature,
        reproduction=given.reproduction_contract,
        root_cause=given.root_cause,
        invariant=given.violated_invariant,
        repair=given.repair_pattern,
        validation=given.validation_contract,
        applies=given.applicability,
        does_not_apply=given.non_applicability,
        files=given.verification_references,
        caveats=caveats,
    )
