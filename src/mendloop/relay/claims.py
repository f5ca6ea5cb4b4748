"""Checking what the markers say against git. A check that fails raises, and the round is void."""

import msgspec

from mendloop.fix import intake
from mendloop.forges.text import hides_words, visible
from mendloop.kernel.inputs import decode
from mendloop.relay import markers
from mendloop.relay.markers import Marker
from mendloop.relay.step import RelayStep


class FalseClaimError(Exception):
    pass


def latest(relay: RelayStep, what: str, *outcomes: str) -> Marker:
    if found := relay.on_forge.since_plan(*outcomes):
        return found[-1]
    raise FalseClaimError(
        f"There is no {what} from a trusted account in a comment that nobody else edited. "
        "If the other side has a login of its own, name it with `--peer`."
    )


def pin_staging(relay: RelayStep) -> None:
    if relay.step.mirror.tip(relay.step.origin, relay.settings.staging) is None:
        raise FalseClaimError(f"There is no branch `{relay.settings.staging}`.")
    intake.pin(relay.step, relay.settings.staging)


def take_orders(relay: RelayStep, branch: str) -> None:
    """Pin staging, and read from it the brief and the latest fix order."""
    pin_staging(relay)
    ref = f"refs/heads/{branch}"
    policy = msgspec.structs.replace(relay.side.policy, pusher="executor")
    if policy.bars(ref) or not ref.isprintable() or relay.step.mirror.attempt("check-ref-format", ref).returncode:
        raise FalseClaimError(f"`{branch}` is not a work branch; their names begin with `{policy.branch_prefix}`.")
    plans = relay.on_forge.since_plan("plan")
    fix_orders = relay.on_forge.since_plan("fail")
    for plan in plans:
        on_staging(relay, plan["base"], "The plan's base")
    briefs = [_document(relay, order["brief"]) for order in (*plans, *fix_orders[-1:])]
    relay.case.branch = branch
    relay.case.plan = relay.step.put("\n\n".join(briefs))


def on_staging(relay: RelayStep, commit: str, what: str) -> None:
    if not (markers.is_commit(commit) and relay.step.mirror.is_ancestor(commit, relay.case.base)):
        raise FalseClaimError(f"{what}, `{commit}`, is not on `{relay.settings.staging}`.")


def is_head(relay: RelayStep, commit: str, tip: str | None) -> None:
    if commit != tip:
        now = f"which is at `{tip}`" if tip else "which does not exist"
        raise FalseClaimError(f"The reported commit `{commit}` is not the head of `{relay.case.branch}`, {now}.")


def _document(relay: RelayStep, path: str) -> str:
    content = relay.step.mirror.read(relay.case.base, path) if path.isprintable() else None
    if content is None:
        raise FalseClaimError(f"The brief `{path}` is not on `{relay.settings.staging}`.")
    text = decode(content, path)
    if hides_words(text):
        relay.step.notice(f"Withheld from the agent: some words of {path}, since its page does not show them.")
    return visible(text).strip()
