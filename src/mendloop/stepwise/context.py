"""How well a plan is grounded in the repository, and what memory has to add."""

import binascii
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from mendloop.cases import store as cases
from mendloop.cases.reported import Context, Grounding
from mendloop.kernel import words
from mendloop.kernel.inputs import read_json
from mendloop.kernel.store import Store
from mendloop.stepwise import public
from mendloop.stepwise.target import Target

if TYPE_CHECKING:
    from mendloop.git.repo import Repo
    from mendloop.memory.service import Memory, Moment

Aspect = Literal["architecture", "ownership", "change_scope", "reproduction", "validation"]
_NEEDED: tuple[Aspect, ...] = ("change_scope", "reproduction", "validation")


class ContextFlags(Struct, frozen=True, kw_only=True):
    """The flags that say where to look."""

    repo_path: str | None = None
    repository_context_json: str | None = None
    repository_memory_json: str | None = None
    repository_memory_provider_json: str | None = None
    repository_memory_query: str | None = None


class MemoryHints(Struct, frozen=True):
    status: str
    confirmed: int
    stale: int
    hints: list[str]
    detail: str


class _Source(Struct, frozen=True, forbid_unknown_fields=True):
    source_id: str
    source_kind: Literal[
        "repository_policy",
        "architecture_doc",
        "maintainer_map",
        "test_surface",
        "source_code",
        "prior_fix",
        "memory_retrieval",
        "external_expert",
        "knowledge_bundle",
    ]
    reference: str
    trust: Literal["authoritative", "verified", "advisory"]
    supports: list[Aspect]
    freshness: Literal["current", "stale", "unknown"] = "unknown"
    summary: str = ""
    consultation_state: Literal["not_applicable", "available", "queried", "unavailable"] = "not_applicable"

    def __post_init__(self) -> None:
        if self.source_kind in ("memory_retrieval", "external_expert") and self.trust != "advisory":
            raise ValueError(f"the `trust` of a {self.source_kind} must be advisory")


class _Input(Struct, frozen=True, forbid_unknown_fields=True):
    sources: Annotated[list[_Source], Meta(max_length=200)]
    repository_revision: str | None = None
    schema_version: str = ""

    def __post_init__(self) -> None:
        if len({source.source_id for source in self.sources}) < len(self.sources):
            raise ValueError("a `source_id` is used twice")
        if not self.repository_revision and any(source.freshness == "current" for source in self.sources):
            raise ValueError("a current source needs `repository_revision`")


def gather(
    store: Store, target: Target, grounds: ContextFlags, moment: "Moment", query: str
) -> tuple[Context | None, MemoryHints | None]:
    """Return memory's hints, and the context: the caller's, else the one it gave before, else what the clone shows."""
    clone = open_clone(grounds.repo_path) if grounds.repo_path else None
    context = cases.reported(store, target.subject).context
    if grounds.repository_context_json:
        given = read_json(grounds.repository_context_json, _Input, "--repository-context-json")
        context = _weigh(target, given.sources, public.text(given.repository_revision, "repository_revision", 120))
    elif clone and not (context and context.supplied) and (head := clone.resolve("HEAD")):
        context = msgspec.structs.replace(_weigh(target, _look(clone, head), head), supplied=False)
    return context, _recall(store, target, grounds, clone, moment, grounds.repository_memory_query or query)


def open_clone(repo_path: str) -> "Repo":
    from mendloop.git.repo import Repo, clone_at

    return Repo(clone_at(repo_path) or Path(repo_path))


def _look(clone: "Repo", head: str) -> list[_Source]:
    from mendloop.fix import repository_rules
    from mendloop.kernel.paths import is_test_module

    rules = [source.path for source in repository_rules.policy(clone, head)]
    tests = [path for path in clone.files(head) if is_test_module(path)][:1]
    return [
        *(_Source(path, "repository_policy", path, "authoritative", ["architecture"], "current") for path in rules),
        *(_Source(path, "test_surface", path, "verified", ["validation"], "current") for path in tests),
    ]


def _weigh(target: Target, sources: Sequence[_Source], revision: str) -> Context:
    aspects: dict[str, Grounding] = dict.fromkeys(_NEEDED, "missing")
    for source in sources:
        holds = source.freshness == "current" and source.trust != "advisory"
        for aspect in source.supports:
            aspects[aspect] = "grounded" if holds or aspects.get(aspect) == "grounded" else "advisory"
    grounded = [aspects[aspect] == "grounded" for aspect in _NEEDED]
    otherwise: Literal["partial", "ungrounded"] = "partial" if any(grounded) else "ungrounded"
    return Context(
        status="grounded" if all(grounded) else otherwise,
        revision=revision or None,
        fingerprint=f"{binascii.crc32(msgspec.json.encode((revision, sources))):08x}",
        aspects=aspects,
        references=tuple(public.reference(source.reference, "reference", target.repo.server) for source in sources),
        supplied=True,
    )


def _recall(
    store: Store, target: Target, grounds: ContextFlags, clone: "Repo | None", moment: "Moment", query: str
) -> MemoryHints | None:
    head = (clone and clone.resolve("HEAD")) or ""
    if grounds.repository_memory_json:
        from mendloop.memory.supplied import read_result

        recall = read_result(store, target.goal, target.subject, clone, head, grounds.repository_memory_json, moment)
    elif clone and (memory := open_memory(store, target, clone, grounds.repository_memory_provider_json)):
        recall = memory.recall(moment, query, head)
    elif not clone and (grounds.repository_memory_query or grounds.repository_memory_provider_json):
        from mendloop.memory import supplied

        recall = supplied.NO_CHECKOUT
    else:
        return None
    hints = [words.clip(f"{hit.kind} {hit.id}: {hit.path}", 120) for hit in recall.hits]
    return MemoryHints(recall.status, recall.confirmed, recall.stale, hints, recall.detail)


def open_memory(store: Store, target: Target, clone: "Repo", provider_json: str | None) -> "Memory | None":
    from mendloop.memory import service

    return service.open_for_clone(store, target.repo.slug, target.goal, target.subject, clone, provider_json)
