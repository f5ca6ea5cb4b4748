"""The commands on figures."""

import re
from datetime import UTC, datetime
from pathlib import Path

import click
import msgspec

from mendloop.cli.goal_support import chosen_goal, fields_text, goal_options, holder
from mendloop.cli.output import Answer, Command, bundle, chosen_format
from mendloop.forges import address
from mendloop.kernel import goals
from mendloop.kernel.errors import UsageError
from mendloop.kernel.inputs import read_json
from mendloop.kernel.store import Store
from mendloop.report.metrics import export, snapshots, stock
from mendloop.report.metrics.impact import Overrides, impact
from mendloop.report.metrics.snapshots import Snapshot
from mendloop.report.metrics.supplement import Batch, Supplement, compose, totals


class Among(msgspec.Struct, frozen=True):
    """Whose figures, and for which period. What is None is not narrowed."""

    goal: str | None
    repo: str | None
    since: float | None
    until: float | None


def _among(
    goal_id: str | None, project: str | None, repo: str | None, month: str | None, since: str | None, until: str | None
) -> Among:
    store = Store.open()
    goal = chosen_goal(store, goal_id, project).id if goal_id or project else None
    repo = holder(store, repo) if repo else None
    if repo and not re.fullmatch(rf"(?:\S+/)?{goals.REPO}", repo):
        raise UsageError(f"`{repo}` does not name a repository; write it as owner/name.")
    if month and (since or until):
        raise UsageError("Give --month, or --since and --until, not both.")
    start, end = _month(month.strip()) if month else (_time(since, "--since"), _time(until, "--until"))
    if start and end and start >= end:
        raise UsageError("The period ends before it begins; give an earlier --since.")
    return Among(goal, repo, start.timestamp() if start else None, end.timestamp() if end else None)


def _month(given: str) -> tuple[datetime, datetime]:
    if not re.fullmatch(r"[12]\d{3}-(0[1-9]|1[0-2])", given):
        raise UsageError("--month takes a month such as 2027-01; correct it.")
    start = datetime.fromisoformat(f"{given}-01T00:00Z")
    return start, start.replace(year=start.year + start.month // 12, month=start.month % 12 + 1)


def _time(given: str | None, option: str) -> datetime | None:
    if given is None:
        return None
    try:
        moment = datetime.fromisoformat(given.strip())
        if 1970 <= moment.year < 3000:
            return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
    except ValueError:
        pass
    raise UsageError(f"{option} takes a date or time such as 2027-01-31 or 2027-01-31T12:00Z; correct it.")


scope_options = bundle(
    "among",
    _among,
    goal_options,
    click.option("--repo", metavar="OWNER/REPO", help="Only this repository."),
    click.option("--month", metavar="YYYY-MM", help="Only this month, in UTC."),
    click.option("--since", "--period-start", metavar="TIME", help="From this date or time on."),
    click.option("--until", "--period-end", metavar="TIME", help="Up to, and not including, this date or time."),
)


@click.command(cls=Command, formats=("text", "json", "markdown", "csv", "prometheus"))
@scope_options
@click.option("--repository-baseline-json", metavar="JSON", help="In place of the stored snapshot at the start.")
@click.option("--repository-current-json", metavar="JSON", help="In place of the stored snapshot at the end.")
@click.option("--supplement-json", metavar="JSON", help="Counts to use in place of mendloop's own.")
def metrics(
    among: Among, repository_baseline_json: str | None, repository_current_json: str | None, supplement_json: str | None
) -> Answer:
    """Show what the work was worth, across all repositories by default. Writes nothing."""
    store = Store.open()
    baseline = _snapshot(repository_baseline_json, "--repository-baseline-json")
    current = _snapshot(repository_current_json, "--repository-current-json")
    repo = among.repo
    for snapshot in filter(None, (baseline, current)):
        its_repo = holder(store, snapshot.repo)
        if repo not in (None, its_repo):
            raise UsageError(f"A snapshot is of {its_repo}, not of {repo}; give one of the same.")
        repo = its_repo
    counts = totals(read_json(supplement_json, Supplement, "--supplement-json")) if supplement_json else {}
    overrides = Overrides(baseline=baseline, current=current, totals=counts)
    found = impact(store, goal=among.goal, repo=repo, since=among.since, until=among.until, overrides=overrides)
    write = {"csv": export.csv, "prometheus": export.prometheus}.get(chosen_format(), export.markdown)
    return Answer(found, write(found).removesuffix("\n"))


@click.command(cls=Command)
@scope_options
@click.option("--event-json", metavar="JSON", help="A batch of events that mendloop did not see.")
def supplement(among: Among, event_json: str | None) -> Answer:
    """Compose counts for `metrics --supplement-json`. Writes nothing."""
    store = Store.open()
    batch = read_json(event_json, Batch, "--event-json") if event_json else None
    made = compose(store, batch, goal=among.goal, repo=among.repo, since=among.since, until=among.until)
    return Answer(made, fields_text({name: "not available" if n is None else n for name, n in made.counts.items()}))


@click.command(cls=Command)
@goal_options
@click.option("--repo", metavar="OWNER/REPO", help="The repository, or its URL. By default, the goal's.")
@click.option("--repository-baseline-json", metavar="JSON", help="Also give the flow since this snapshot.")
@click.option("--retain-material-snapshot", "--retain", "retain", is_flag=True, help="Store it, if it is news.")
def repository_snapshot(
    goal_id: str | None, project: str | None, repo: str | None, repository_baseline_json: str | None, retain: bool
) -> Answer:
    """Count a repository's issues and pull requests on its forge."""
    from mendloop.report.metrics import capture  # Only this command needs a forge.

    store = Store.open()
    baseline = _snapshot(repository_baseline_json, "--repository-baseline-json")
    if not repo:
        chosen = chosen_goal(store, goal_id, project)
        known = goals.find(store, chosen.id)
        repo = chosen.repo or (known and known.repo) or (chosen.id if "/" in chosen.id else None)
    if not repo:
        raise UsageError("That goal has no repository; give `--repo`.")
    taken = capture.capture(store, address.parse(repo, Path(project or ".").expanduser()).repo)
    if baseline and baseline.repo.strip().lower() != taken.repo:
        raise UsageError(f"The baseline is not of {taken.repo}; give one that is.")
    stored = retain and snapshots.keep(store, taken)
    data = msgspec.to_builtins(taken) | {"stored": stored}
    shown = {name: value for name, value in data.items() if not name.endswith("_states")}
    if flow := baseline and stock.flow(baseline, taken):
        data["flow_since_baseline"] = flow
        shown |= {f"{name} since": value for name, value in msgspec.structs.asdict(flow).items()}
    return Answer(data, fields_text(shown | {"stored": "yes" if stored else "no"}))


def _snapshot(argument: str | None, option: str) -> Snapshot | None:
    return read_json(argument, Snapshot, option) if argument else None
