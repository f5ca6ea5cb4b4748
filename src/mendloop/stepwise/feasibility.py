"""Choose the one route of an issue from what the caller has seen."""

import msgspec
from msgspec import Struct

from mendloop.cases import store as cases
from mendloop.cases.reported import Context, Feasibility
from mendloop.fix import feasibility
from mendloop.forges import tokens
from mendloop.kernel.errors import RefusedError, UnavailableError
from mendloop.kernel.store import Store
from mendloop.stepwise import context, public
from mendloop.stepwise.context import MemoryHints
from mendloop.stepwise.target import StepResult, Target, followed_as, left_alone, record, title_of


class FeasibilityFlags(Struct, frozen=True, kw_only=True):
    reproduction_status: str
    scope_class: str
    reproduction_label: str | None = None
    validation_label: str | None = None
    comment_value: str = "none"


class Routed(StepResult, kw_only=True):
    route: str
    reason: str
    reproduction_status: str
    context: str
    memory: MemoryHints | None
    supplied: bool = True


def choose(store: Store, target: Target, seen: FeasibilityFlags, grounds: context.ContextFlags) -> Routed:
    reproduction = public.text(seen.reproduction_label, "--reproduction-label")
    validation = public.text(seen.validation_label, "--validation-label")
    followed = followed_as(store, target)
    notes = [left_alone(followed)] if followed else []
    title = title_of(store, target)
    preflight = cases.reported(store, target.subject).preflight
    if target.number and tokens.may_exist(target.repo):
        from mendloop.stepwise import candidates

        try:
            title, preflight = candidates.look_again(store, target, preflight) or (title, preflight)
        except (RefusedError, UnavailableError) as error:
            notes.append(f"The forge was not read, so this rests on what was given: {error}")
    found, memory = context.gather(store, target, grounds, "reproduction", f"{title}\n{reproduction}\n{validation}")
    held = preflight if preflight and preflight.route != "proceed" else None
    route = feasibility.route(
        seen.reproduction_status,
        seen.scope_class,
        named=bool(reproduction and validation) and not held,
        worth_a_comment=seen.comment_value != "none" or bool(held and held.route == "comment_only"),
    )
    decided = Feasibility(
        route=route,
        reproduction_status=seen.reproduction_status,
        reproduction_label=reproduction,
        scope_class=seen.scope_class,
        validation_label=validation,
    )
    changed = record(store, target, title, feasibility=decided, context=found, preflight=preflight)
    otherwise = target.command("workflow-plan" if held and not held.route else "outcome")
    return Routed(
        goal=target.goal,
        subject=target.subject,
        route=route,
        reason=f"The preflight did not admit it. {held.reason}" if held else _reason(decided),
        reproduction_status=seen.reproduction_status,
        context=(found or Context()).status,
        memory=memory,
        changed=changed,
        notes=notes,
        next=target.start() if route == "fix_pr" else otherwise,
    )


def _reason(decided: Feasibility) -> str:
    said = f"Its reproduction is {decided.reproduction_status} and its scope {decided.scope_class}"
    unnamed = [name for name, label in msgspec.structs.asdict(decided).items() if name.endswith("label") and not label]
    return said + "".join(f"; --{name.replace('_', '-')} is missing" for name in unnamed) + "."
