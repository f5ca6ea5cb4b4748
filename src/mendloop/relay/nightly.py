"""The nightly review: the day's rounds, rejections and lessons, written up from the hand-over comments."""

import time
from collections import Counter
from datetime import datetime, timedelta

import msgspec

from mendloop.cases import store as cases
from mendloop.fix import prose
from mendloop.forges.text import inert_line, visible
from mendloop.git import push
from mendloop.git.mirror import Mirror
from mendloop.kernel import door, events, grants
from mendloop.kernel.errors import RefusedError
from mendloop.kernel.progress import Progress
from mendloop.relay import executing, staging
from mendloop.relay.label_state import Note
from mendloop.relay.side import Side

_COLUMNS = {
    "plan": "Plans",
    "report": "Reports",
    "pass": "Accepted",
    "fail": "Rejected",
    "deployed": "To the owner",
    "error": "Void",
    "escalate": "Questions",
}
_LISTS = {"fail": "Rejections", "error": "Void rounds", "escalate": "Questions to the owner"}


def review(side: Side, progress: Progress) -> None:
    """Write up the 24 hours before the set time, once. A machine that was off then does it at its next tick."""
    if side.role != "planner" or side.settings.nightly is None:
        return
    end = last_due(side.settings.nightly, datetime.now())
    store = side.store
    subject = f"{side.prefix} nightly"
    key = f"{subject} {end:%Y-%m-%d}".lower()
    if events.happened(store, key):
        return
    grants.give(store, subject, side.allow)
    start = (end - timedelta(days=1)).timestamp()
    worked_on = cases.select(store, "driver = 'relay' AND goal = ? AND updated_at >= ?", side.goal, start)
    grants.require(store, side.goal, subject, ["land"] if worked_on else [])
    ahead = side.forge.now() - time.time()  # Comments are stamped by the forge's clock.
    first = start + ahead
    last = end.timestamp() + ahead
    days = {
        case.number: [note for note in side.locate(case.number).notes if first <= note.comment.created_at < last]
        for case in sorted(worked_on, key=lambda case: case.number)
    }
    path = f"{side.settings.reviews.rstrip('/')}/relay-{end:%Y-%m-%d}.md"
    if text := write_up(f"{end:%Y-%m-%d}", days):
        (store.home.folder("runs", subject) / f"{end:%Y-%m-%d}.md").write_bytes(text.encode())
        _publish(side, subject, path, text)
        progress.say(f"the nightly review is {path} on {side.settings.staging}")
    events.record(store, side.goal, subject, "nightly_review", key=key, path=path if text else None)


def last_due(clock: str, now: datetime) -> datetime:
    hour, minute = map(int, clock.split(":"))
    today = now.replace(hour=hour, minute=minute, second=0, microsecond=0)
    return today if today <= now else today - timedelta(days=1)


def write_up(day: str, issues: dict[int, list[Note]]) -> str:
    """Write a day's review as Markdown, or return "" if nothing was handed over."""
    rows: list[str] = []
    lists: dict[str, list[str]] = {heading: [] for heading in (*_LISTS.values(), "Lessons")}
    for number, notes in issues.items():
        counts = Counter(note.marker.outcome for note in notes if note.marker)
        rows += [f"| {number} | {' | '.join(str(counts[outcome]) for outcome in _COLUMNS)} |"] if counts else []
        for note in notes:
            lines = visible(note.comment.body).strip().splitlines() or [""]
            if note.marker is None:
                lists["Lessons"].append(_item(number, f"{note.comment.author} said: {' '.join(lines)}"))
            elif note.marker.outcome in _LISTS:
                lists[_LISTS[note.marker.outcome]].append(_item(number, lines[0]))
            else:
                learned = (line for line in lines if line.startswith(executing.LESSON))
                lists["Lessons"] += [_item(number, line.removeprefix(executing.LESSON)) for line in learned]
    table = [f"| Issue | {' | '.join(_COLUMNS.values())} |", "|---" * (len(_COLUMNS) + 1) + "|", *rows]
    parts = [f"# The relay's day: {day}", "## Rounds", "\n".join(table)]
    parts += [f"## {heading}\n\n" + ("\n".join(items) or "None.") for heading, items in lists.items()]
    return "\n\n".join(parts) + "\n" if rows else ""


def _item(number: int, words: str) -> str:
    return f"- Issue {number}: {inert_line(prose.fit_to_store(words))}"


def _publish(side: Side, subject: str, path: str, text: str) -> None:
    mirror = Mirror(side.store.home, side.repo.url)
    remote = side.forge.remote()
    branch = side.settings.staging
    tip = mirror.fetch(remote, f"refs/heads/{branch}")
    if tip is None or mirror.read(tip, path) is not None:
        return
    commit = mirror.commit(staging.with_document(mirror, tip, path, text), [tip], "Add the relay's nightly review\n")
    policy = msgspec.structs.replace(side.policy, pusher="nightly")
    if refusal := policy.refusal(mirror, f"refs/heads/{branch}", tip, commit):
        raise RefusedError(f"{refusal} Correct the [relay] settings.")
    door.send(side.store, side.goal, subject, push.push(mirror, remote, commit, branch, [tip], "land"))
