"""Putting declared owners and history into one explained order. Nothing here reads git or a forge."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from math import inf
from typing import Literal

from msgspec import Struct

from mendloop.reviewers.declared import Claim
from mendloop.reviewers.familiarity import Context, Familiarity, Role, folder_of
from mendloop.reviewers.people import Person

Source = Literal["codeowners", "maintainer_primary", "history", "maintainer_fallback"]

_ORDER: tuple[Source, ...] = ("codeowners", "maintainer_primary", "history", "maintainer_fallback")
_CLAIMS = {
    "codeowners": "owns {} of the changed files in {}",
    "maintainer_primary": "is the contact for {} of the changed files in {}",
    "maintainer_fallback": "is a fallback for {} of the changed files in {}",
}
_FACTS: dict[tuple[Role, Context], str] = {
    ("reviewed", "files"): "reviewed {} change(s) to these files",
    ("wrote", "files"): "wrote {} change(s) to these files",
    ("reviewed", "nearby"): "reviewed {} change(s) in or near these folders",
    ("wrote", "nearby"): "wrote {} change(s) in or near these folders",
    ("reviewed", "author"): "reviewed {} change(s) by this author",
    ("reviewed", "anything"): "reviewed {} change(s) in all",
    ("wrote", "anything"): "wrote {} change(s) in all",
}
# Each open request costs this much of a score, up to a limit, so that load decides only a near-tie.
_LOAD_COST = 0.03
_MOST_LOAD = 5


class Candidate(Struct, frozen=True, kw_only=True):
    handle: str | None
    name: str
    source_kind: Source
    confidence: Literal["high", "medium", "low"]
    score: float
    """Comparable only within one `source_kind`."""
    reasons: list[str]
    path_coverage: float
    paths: list[str]
    history_count: int
    idle_days: int | None
    open_reviews: int | None
    routes: list[str]
    source_refs: list[str]


class SoleExpert(Struct, frozen=True):
    module: str
    person: str


class ReviewerEvidence(Struct, frozen=True, kw_only=True):
    paths: Mapping[str, str]
    """Each changed file's name in the change, by its name at the base."""
    claims: Mapping[Person, Sequence[Claim]]
    history: Mapping[Person, Familiarity]
    load: Mapping[str, int] | None
    departed_days: float
    link: Callable[[str, str], str]
    """A function that gives the address of a `file` or a `commit`."""

    def present(self, person: Person) -> bool:
        return person in self.history and self.history[person].idle_days <= self.departed_days

    def open_reviews(self, person: Person) -> int | None:
        return None if self.load is None or not person.handle else self.load.get(person.handle.lower(), 0)


def order(evidence: ReviewerEvidence, left_out: set[Person]) -> list[tuple[Person, Source, float]]:
    """Rank everyone who could review, best first. History chooses among declared owners, and never outranks one."""
    everyone = {*evidence.claims, *filter(evidence.present, evidence.history)} - left_out
    scores = {p: evidence.history[p].score if evidence.present(p) else 0 for p in everyone if not p.bot}
    best = max(scores.values(), default=0) or 1
    has_fallback = any(c.kind == "maintainer_fallback" for p in scores for c in evidence.claims.get(p, ()))
    ranked: list[tuple[tuple[float, float, str], tuple[Person, Source, float]]] = []
    for person, score in scores.items():
        claims = evidence.claims.get(person, ())
        kinds: set[Source] = {claim.kind for claim in claims}
        acquainted = evidence.present(person) and _acquainted(evidence.history[person])
        source: Source = min(kinds | {"history"} if acquainted or not kinds else kinds, key=_ORDER.index)
        score = score / best
        if source != "history":
            gone = person in evidence.history and not evidence.present(person)
            score = _strength(claims, source) / len(evidence.paths) * (0.05 if gone else 1 + score)
        score /= 1 + _LOAD_COST * min(evidence.open_reviews(person) or 0, _MOST_LOAD)
        # Being busy elsewhere in the project is less than being named as a fallback.
        tier = inf if source == "history" and has_fallback and not acquainted else _ORDER.index(source)
        ranked.append(((tier, -score, person.label), (person, source, score)))
    return [entry for _, entry in sorted(ranked, key=lambda pair: pair[0])]


def explain(evidence: ReviewerEvidence, person: Person, source: Source, score: float) -> Candidate:
    claims = evidence.claims.get(person, ())
    facts = evidence.history.get(person, Familiarity())
    claimed: dict[tuple[str, str], set[str]] = defaultdict(set)
    for claim in claims:
        claimed[claim.kind, claim.reference.partition("#L")[0]].add(claim.path)
    reasons = [_CLAIMS[kind].format(len(paths), place) for (kind, place), paths in claimed.items()]
    reasons += [text.format(facts.counts[key]) for key, text in _FACTS.items() if key in facts.counts][:4]
    if person in evidence.history and not evidence.present(person):
        reasons.append(f"has been away for {facts.idle_days:.0f} days")
    covered = {claim.path for claim in claims if claim.kind == source} or {evidence.paths[p] for p in facts.paths}
    links = [evidence.link("file", claim.reference) for claim in claims]
    links += [evidence.link("commit", commit) for commit in facts.commits[:3]]
    sure = source == "codeowners" or any(c.kind == "maintainer_primary" and c.weight >= 0.8 for c in claims)
    likely = source == "maintainer_primary" or (source == "history" and facts.paths and score >= 0.5)
    return Candidate(
        handle=person.handle,
        name=person.name,
        source_kind=source,
        confidence=_confidence(bool(sure), bool(likely)),
        score=round(score, 3),
        reasons=reasons,
        path_coverage=round(len(covered) / max(len(evidence.paths), 1), 3),
        paths=sorted(covered)[:20],
        history_count=len(facts.commits),
        idle_days=None if facts.idle_days == inf else int(facts.idle_days),
        open_reviews=evidence.open_reviews(person),
        routes=sorted({claim.route for claim in claims if claim.route})[:10],
        source_refs=list(dict.fromkeys(links))[:10],
    )


def sole_experts(evidence: ReviewerEvidence) -> list[SoleExpert]:
    """Find the changed folders in which only one person who is still active has written or reviewed."""
    experts: dict[str, list[Person]] = {folder_of(path): [] for path in sorted(evidence.paths)}
    for person in filter(evidence.present, evidence.history):
        for folder in evidence.history[person].folders:
            experts[folder].append(person)
    return [SoleExpert(folder or ".", people[0].label) for folder, people in experts.items() if len(people) == 1]


def _acquainted(facts: Familiarity) -> bool:
    return any(context in ("files", "folders", "nearby") for _, context in facts.counts)


def _strength(claims: Sequence[Claim], source: Source) -> float:
    """Add up, over the paths, the weight of the strongest claim to each."""
    ascending = sorted(claims, key=lambda claim: claim.weight)
    return sum({claim.path: claim.weight for claim in ascending if claim.kind == source}.values())


def _confidence(sure: bool, likely: bool) -> Literal["high", "medium", "low"]:
    if sure:
        return "high"
    return "medium" if likely else "low"
