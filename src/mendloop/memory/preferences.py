"""How maintainers like to be written to, and when. One mechanism serves every surface; it grants nothing."""

from collections.abc import Iterable, Sequence
from typing import Annotated, Any, Literal, get_args

import msgspec
from msgspec import Meta, Struct

from mendloop.kernel import events, goals
from mendloop.kernel.errors import UsageError
from mendloop.kernel.home import digest
from mendloop.kernel.inputs import read_json
from mendloop.kernel.records import Records
from mendloop.kernel.store import Store
from mendloop.memory import signals
from mendloop.memory.signals import Language, Part, Preference, Signal, Surface
from mendloop.notify.window import Window

_RECENT = 2  # how many of the latest edits, or acceptances, count


class Stated(Preference, frozen=True, kw_only=True):
    """A preference that the operator wrote down."""

    surface_id: Surface
    corpus_id: str = "default"

    def __post_init__(self) -> None:
        if "validation" in (self.omit or ()):
            raise ValueError("`validation` cannot be left out, since it says what was proven")


class SurfaceRoute(Struct, frozen=True):
    surface_id: str
    corpus_ids: Annotated[tuple[str, ...], Meta(min_length=1, max_length=8)] = ("default",)
    """Tried in this order, up to the first that holds something."""
    ingest_corpus_id: str | None = None

    def __post_init__(self) -> None:
        if self.surface_id not in get_args(Surface):
            raise ValueError(f"`surface_id` takes one of {', '.join(get_args(Surface))}")
        if self.ingest_corpus_id not in (None, *self.corpus_ids):
            raise ValueError("`ingest_corpus_id` must be one of `corpus_ids`")


class Automation(Struct, frozen=True, forbid_unknown_fields=True):
    automatic_recall: bool = False
    automatic_ingest: bool = False
    fail_open: bool = True

    def __post_init__(self) -> None:
        if not self.fail_open:
            raise ValueError("`fail_open` must be true")


class Config(Struct, frozen=True):
    automation: Automation
    surfaces: Annotated[tuple[SurfaceRoute, ...], Meta(max_length=3)]
    preferences: Annotated[tuple[Stated, ...], Meta(max_length=50)] = ()

    def __post_init__(self) -> None:
        routed = {(route.surface_id, corpus) for route in self.surfaces for corpus in route.corpus_ids}
        if len({route.surface_id for route in self.surfaces}) < len(self.surfaces):
            raise ValueError("a surface is listed twice")
        if any((stated.surface_id, stated.corpus_id) not in routed for stated in self.preferences):
            raise ValueError("a preference names a surface and corpus that `surfaces` does not list")

    def route(self, surface: Surface) -> SurfaceRoute | None:
        return next((route for route in self.surfaces if route.surface_id == surface), None)


class _Hook(Struct, frozen=True, forbid_unknown_fields=True):
    """A file that switches on one recall. Its `provider` is never run: preferences are in the store."""

    enabled: bool = True
    surfaces: dict[str, dict[str, Any]] | list[str] = []
    provider: Any = None
    schema_version: str = ""


class Experiment(Struct, frozen=True):
    config: Config
    agents: tuple[str, ...]


class Recalled(Struct, frozen=True):
    status: Literal["off", "empty", "conflict", "found"]
    preference: Preference | None = None
    corpora_read: int = 0
    receipt: str | None = None


class PrStyle(Struct, frozen=True):
    language: Language | None
    """The language to write in. None if only the layout is known."""
    sections: tuple[Part, ...]
    """The sections to write, in order."""
    guidance: str


class Summary(Struct, frozen=True):
    text: str | None = None
    """The summary to send. None where the surface is off, or the summary cannot be used."""
    hold: bool = False
    """The chat message must not be sent. The forge's review request never waits for this."""
    detail: str = ""
    receipt: str | None = None


_EXPERIMENTS = Records("reward_memory", Experiment)
_HEARD = Records("preference", list[Signal])


def configure(store: Store, goal: str, config_json: str | None, agents: Sequence[str]) -> Experiment:
    """Switch reward memory on for exactly these agents, and register them. With no file, the goal's config stays."""
    config = read_json(config_json, Config, "--reward-memory-config") if config_json else None
    with store.transaction():
        goal = goals.ensure(store, goal).id
        present = experiment(store, goal)
        if not (config := config or (present.config if present else None)):
            raise UsageError("Reward memory has no configuration yet; give `--reward-memory-config FILE` too.")
        names = tuple(goals.register_agent(store, goal, agent) for agent in agents) or (present and present.agents)
        if not names:
            raise UsageError("Reward memory is switched on per agent; give `--reward-memory-agent ID` too.")
        chosen = Experiment(config, tuple(dict.fromkeys(names)))
        _EXPERIMENTS.put(store, goal, chosen, goal)
        return chosen


def switch_off(store: Store, goal: str) -> bool:
    return _EXPERIMENTS.delete(store, goals.name(goal))


def forget(store: Store, goal: str) -> None:
    """Drop all that was learned. What the configuration states stays."""
    with store.transaction():
        for key in _HEARD.all(store, goals.name(goal)):
            _HEARD.delete(store, key)


def experiment(store: Store, goal: str) -> Experiment | None:
    return _EXPERIMENTS.get(store, goals.name(goal))


def recall(store: Store, goal: str, agent: str, surface: Surface) -> Recalled:
    config = config_for(store, goal, agent)
    route = config.route(surface) if config and config.automation.automatic_recall else None
    return _read(store, goal, agent, surface, route, config.preferences) if config and route else Recalled("off")


def recall_by_file(store: Store, goal: str, agent: str, surface: Surface, config_json: str) -> Recalled:
    """Recall a preference, with a file in place of the agent's switch to say whether the surface is on."""
    hook = read_json(config_json, _Hook, "--config")
    known = experiment(store, goal)
    if not (hook.enabled and surface in hook.surfaces):
        return Recalled("off")
    config = known.config if known else Config(Automation(), ())
    return _read(store, goal, agent, surface, config.route(surface) or SurfaceRoute(surface), config.preferences)


def _read(
    store: Store, goal: str, agent: str, surface: Surface, route: SurfaceRoute, written: Sequence[Stated]
) -> Recalled:
    """Find the preference in the first corpus that has one. Each is read once at most, and nothing is written."""
    corpora = list(dict.fromkeys(route.corpus_ids))
    for count, corpus in enumerate(corpora, 1):
        stated = [one for one in written if (one.surface_id, one.corpus_id) == (surface, corpus)]
        heard = _HEARD.get(store, _key(goal, corpus, surface)) or []
        preference, conflict = _settle(stated, heard)
        if preference != Preference():
            return Recalled("found", preference, count, _digest(goal, agent, surface, preference))
        if conflict:
            return Recalled("conflict", corpora_read=count)
    return Recalled("empty", corpora_read=len(corpora))


def pr_style(store: Store, goal: str, agent: str, subject: str) -> PrStyle | None:
    """Return the preferred style of a pull request's text. The caller adds the closing line, after any rewriting."""
    if not (found := _applied(store, goal, agent, subject, "issue_fix.pr_description")):
        return None
    order = dict.fromkeys((*(found.sections or ()), *get_args(Part)))
    return PrStyle(
        found.language, tuple(part for part in order if part not in (found.omit or ())), found.guidance or ""
    )


def delivery_window(store: Store, goal: str, agent: str, subject: str, configured: Window | None) -> Window | None:
    found = _applied(store, goal, agent, subject, "reviewer_notification.before_send")
    return (found and found.window) or configured


def reviewer_summary(
    store: Store, goal: str, agent: str, subject: str, *, pull: str, head: str, text: str | None, apply: bool = True
) -> Summary:
    """Check a summary against the recalled preference, and keep a receipt for this PR, commit and text.

    With `apply` false nothing is written, and the message is held unless that very receipt is there. A sender asks
    so at the moment of sending; a preview shows `text`.
    """
    recalled = recall(store, goal, agent, "reviewer_artifact.summary")
    text = " ".join((text or "").split())
    if recalled.status == "off":
        return Summary()
    if not recalled.preference:
        return Summary(hold=True, detail="No single preference is known for the summary; state one for the goal.")
    language = recalled.preference.language
    if not 0 < len(text) <= 500 or language not in (None, signals.language(text)):
        wanted = {"en": " in English", "zh": " in Chinese", None: ""}[language]
        return Summary(hold=True, detail=f"The message needs a summary of up to 500 characters{wanted}; give one.")
    receipt = _digest(recalled.receipt, pull, head, text)
    if apply:
        _keep(store, goal, subject, "reviewer_artifact.summary", receipt)
    if not events.happened(store, f"preference:{subject}:{receipt}"):
        return Summary(text, True, "The summary has no receipt for this commit; request the review again.")
    return Summary(text, receipt=receipt)


def observe(
    store: Store,
    goal: str,
    agent: str,
    subject: str,
    *,
    published: str | None = None,
    merged: str | None = None,
    comments: Iterable[tuple[str, str]] = (),
) -> int:
    """Learn from our PR text as published and as merged, and from trusted `(login, text)` comments, oldest first.

    Only choices are kept, never words or names. Return how many surfaces learned something new.
    """
    config = config_for(store, goal, agent)
    if not (config and config.automation.automatic_ingest):
        return 0
    new = [*signals.from_merge(subject, published, merged)] if published and merged else []
    new += (signal for login, text in comments for signal in signals.from_comment(login, text))
    learned = 0
    with store.transaction():
        for route in config.surfaces:
            key = _key(goal, route.ingest_corpus_id or route.corpus_ids[0], route.surface_id)
            heard = {(one.source, one.weight): one for one in _HEARD.get(store, key) or []}
            heard |= {(one.source, one.weight): one for one in new if one.surface == route.surface_id}
            learned += bool(heard) and _HEARD.put(store, key, list(heard.values())[-200:], goals.name(goal))
    return learned


def _settle(stated: Sequence[Preference], heard: list[Signal]) -> tuple[Preference, bool]:
    """Decide each field by its strongest signals, and say if any conflict. A field with a conflict stays unset."""
    settled: dict[str, Any] = {}
    conflict = False
    for field in Preference.__struct_fields__:

        def said(weight: str, field: str = field) -> list[Any]:
            values = (getattr(one.preference, field) for one in heard if one.weight == weight)
            return [value for value in values if value is not None]

        written = [value for one in stated if (value := getattr(one, field)) is not None]
        accepted = said("accepted")[-_RECENT:]
        if len(accepted) < _RECENT:
            accepted = []
        voices = written or said("asked") or said("corrected")[-_RECENT:] or accepted
        conflict |= len(set(voices)) > 1
        settled[field] = voices[0] if len(set(voices)) == 1 else None
    return Preference(**settled), conflict


def config_for(store: Store, goal: str, agent: str) -> Config | None:
    found = experiment(store, goal)
    return found.config if found and goals.agent_name(agent) in found.agents else None


def _applied(store: Store, goal: str, agent: str, subject: str, surface: Surface) -> Preference | None:
    recalled = recall(store, goal, agent, surface)
    if recalled.receipt:
        _keep(store, goal, subject, surface, recalled.receipt)
    return recalled.preference


def _keep(store: Store, goal: str, subject: str, surface: Surface, receipt: str) -> None:
    key = f"preference:{subject}:{receipt}"
    events.record(store, goal, subject, "preference_applied", key=key, surface=surface, receipt=receipt)


def _key(goal: str, corpus: str, surface: str) -> str:
    return f"{goals.name(goal)} {surface} {corpus}"


def _digest(*parts: object) -> str:
    return f"sha256:{digest(msgspec.json.encode(parts))}"
