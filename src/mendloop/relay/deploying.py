"""The `deploying` round: no agent, only a check of which commit the health page names."""

import re
import time
from typing import Any

import msgspec

from mendloop.kernel.paths import matching
from mendloop.relay import claims, planning
from mendloop.relay.markers import Marker
from mendloop.relay.step import RelayStep

_LONGEST_PAGE = 2**16
_MOST_COMMITS = 20
_TIMEOUT = 15


def start(relay: RelayStep) -> None:
    step = relay.step
    settings = relay.settings
    passed = claims.latest(relay, "acceptance", "pass")
    claims.pin_staging(relay)
    claims.on_staging(relay, passed["sha"], "The accepted commit")
    claims.on_staging(relay, landing := passed["staging"], "The commit that was to bring it")
    relay.round.sha = relay.case.attempt.head = passed["sha"]
    changes = step.mirror.changes(f"{landing}^", landing)
    paths = [path for change in changes for path in (change.path, change.old_path) if path]
    if settings.health_url is None:
        _go_on(relay, "-", "No health URL is set, so no deployment was checked.")
    elif not matching(paths, settings.deploy_paths):
        _go_on(relay, "-", "The change touches no path that starts a deployment, so none was awaited.")
    else:
        step.go("deploying")


def check(relay: RelayStep) -> None:
    step = relay.step
    held = relay.round
    settings = relay.settings
    if settings.health_url is None:
        step.go("starting")
        return
    named, trouble = _read(settings.health_url, settings.health_field)
    if named != held.deployed and not any(map(step.mirror.resolve, named)):
        step.mirror.fetch(step.origin, f"refs/heads/{settings.staging}")
    held.deployed = named
    commits = [commit for commit in map(step.mirror.resolve, named) if commit]
    if commits and all(step.mirror.is_ancestor(held.sha, commit) for commit in commits):
        _go_on(relay, commits[0], f"The health page reports {commits[0]}, which contains {held.sha}.")
        return
    seen = trouble or (f"names {', '.join(commit[:7] for commit in commits)}" if commits else "names no known commit")
    if relay.side.forge.now() < held.since + settings.deploy_hours * 3600:
        step.wait("retry", f"the deployment of {held.sha[:7]}; the health page {seen}", settings.interval)
    else:
        late = f"{held.sha[:7]} is not deployed after {settings.deploy_hours:g} hours: the health page {seen}."
        step.ask("deploy", f"{late} Should the relay go on waiting?")


def _go_on(relay: RelayStep, deployed: str, news: str) -> None:
    path = claims.latest(relay, "acceptance", "pass")["checklist"]
    checklist = f" with the checklist {planning.link(relay, path)}" if path not in ("", "-") else ""
    back = f"say what is wrong and replace {relay.label('to_try')} with {relay.label('to_plan')}"
    text = f"{news}\n\n@{relay.side.owner} please try it{checklist}. Then close this issue, or {back}."
    relay.pack(Marker("deployed", {"sha": deployed}), text)
    relay.step.go("handing_over")


def _read(url: str, field: str | None) -> tuple[list[str], str | None]:
    """Return the commit ids on the health page, or else what is wrong with it. No credential of ours is sent."""
    import httpx

    from mendloop.kernel.http import TooLongError, read_body

    deadline = time.monotonic() + _TIMEOUT
    try:
        with httpx.stream("GET", url, timeout=_TIMEOUT, headers={"Cache-Control": "no-cache"}) as response:
            if not response.is_success:
                return [], f"answers {response.status_code}"
            page = read_body(response.iter_bytes(), _LONGEST_PAGE, deadline)
        found: Any = msgspec.json.decode(page) if field else page.decode(errors="replace")
        names = field.split(".") if field else []
        for name in names:
            found = found[name]
    except TooLongError:
        return [], "is too long"
    except (httpx.HTTPError, httpx.InvalidURL):
        return [], "cannot be reached"
    except (msgspec.DecodeError, LookupError, TypeError):
        return [], f"has no field `{field}`"
    return list(dict.fromkeys(re.findall(r"(?<![0-9a-f])[0-9a-f]{7,64}\b", str(found).lower())))[:_MOST_COMMITS], None
