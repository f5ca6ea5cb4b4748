"""`issue-fix reviewer-request`: ask the best candidate to review a pull request."""

from pathlib import Path

import click
import msgspec

from mendloop.cases import store as cases
from mendloop.cases.model import OWN_AGENT
from mendloop.cli import background
from mendloop.cli.commands.reviewer_plan import HintFlags, hint_options
from mendloop.cli.goal_support import chosen_goal, goal_options
from mendloop.cli.output import Answer, Command
from mendloop.forges import address, connect
from mendloop.forges.base import Forge
from mendloop.forges.model import Pull
from mendloop.git.repo import Repo
from mendloop.kernel import goals
from mendloop.kernel.errors import UsageError
from mendloop.kernel.settings import Settings
from mendloop.kernel.store import Store
from mendloop.memory import preferences
from mendloop.notify import destinations
from mendloop.reviewers import asking
from mendloop.reviewers.asks import Ask
from mendloop.stepwise.fetching import mirrored

_STATUS = {"blocked": 1, "not_granted": 3, "nobody": 3}


@click.command(cls=Command)
@click.option("--url", required=True, metavar="PULL", help="The pull request: its URL, or `owner/repo#N`.")
@click.option("--repo-path", type=click.Path(exists=True, file_okay=False, path_type=Path), help="A clone, to read.")
@click.option("--base-ref", metavar="REF", help="The base, in that clone. By default, the pull request's own.")
@hint_options
@click.option("--notification-sinks-json", metavar="JSON", help="Where else to tell the reviewer.")
@goal_options
@click.option(
    "--agent-id", default=OWN_AGENT, show_default=True, metavar="ID", help="Whose remembered preferences apply."
)
@click.option("--reviewer-summary", metavar="TEXT", help="A sentence on the change, for the second channel.")
@click.option("--reviewer-summary-reasoning", metavar="TEXT", expose_value=False, help="Accepted, and not kept.")
@click.option("--execute", is_flag=True, help="Act, as far as the grants allow. Without it, only preview.")
def reviewer_request(
    url: str,
    repo_path: Path | None,
    base_ref: str | None,
    notification_sinks_json: str | None,
    goal_id: str | None,
    project: str | None,
    agent_id: str,
    reviewer_summary: str | None,
    execute: bool,
    given: HintFlags,
) -> Answer:
    """Ask one person to review a pull request, unless someone has been asked."""
    store = Store.open()
    where = address.parse(url, repo_path or Path())
    if where.number is None:
        raise UsageError("--url names no pull request; give one's URL, or `owner/repo#123`.")
    settings = Settings.load(store.home, where.repo.slug)
    hints = given.read(settings)
    sinks = destinations.point_at(store.home, notification_sinks_json) if notification_sinks_json else None
    forge = connect.connect(where.repo)
    pull = forge.pull(where.number)
    name = goals.repository_name(store, where.repo.slug, where.repo.server, reserve=execute)
    case = cases.for_pull(store, where.repo, pull.number)
    subject = case.id if case else asking.subject_of(name, pull.number)
    goal = case.goal if case else name
    if goal_id:
        goal = chosen_goal(store, goal_id, project).id
    if execute or goal_id:
        goal = goals.ensure(store, goal, repo=where.repo.slug).id
    summary = preferences.reviewer_summary(
        store, goal, agent_id, subject, pull=pull.url, head=pull.head, text=reviewer_summary, apply=execute
    )
    options = asking.AskOptions(
        hints=hints,
        preview=not execute,
        sinks=sinks,
        window=preferences.delivery_window(store, goal, agent_id, subject, None) if execute else None,
        hold=summary.detail if summary.hold and (execute or not summary.text) else None,
    )
    repo, base = _history(store, forge, pull, repo_path, base_ref)
    text = summary.text or reviewer_summary
    ask = asking.attend(store, settings, goal, subject, forge, repo, pull, base, summary=text, options=options)
    sent = {each.receipt: each for each in background.flush(store, settings)} if execute and ask.deliveries else {}
    ask.deliveries = [sent.get(each.receipt, each) for each in ask.deliveries]
    return _answer(ask, {"reviewer_artifact_reward_memory_preview": summary} if summary.text or summary.hold else {})


def _history(store: Store, forge: Forge, pull: Pull, path: Path | None, base_ref: str | None) -> tuple[Repo, str]:
    """The user's clone if it has both ends of the change, else our own mirror, so that theirs is never fetched into."""
    clone = Repo(path or Path())
    named = clone.resolve(base_ref) if base_ref else None
    if base_ref and not named:
        raise UsageError(f"There is no commit `{base_ref}` in {clone.path}; fetch it, or leave --base-ref out.")
    if named and clone.resolve(pull.head):
        return clone, named
    mirror, base, _ = mirrored(store, forge, pull)
    return mirror, (named and mirror.resolve(named)) or base or pull.base_branch


def _answer(ask: Ask, more: dict[str, object]) -> Answer:
    shown = ("pull", "state", "detail", "requests", "pending", "reviewed_by", "due_at", "deliveries")
    data = {name: value for name, value in msgspec.structs.asdict(ask).items() if name in shown}
    lines = [ask.detail]
    if ask.latest:
        lines += [f"  {reason}" for reason in ask.latest.why]
    lines += [f"{each.sink_kind}: {each.status}. {each.detail}".strip() for each in ask.deliveries]
    held = any(each.status == "gate_required" for each in ask.deliveries)
    return Answer({"reviewer": ask.reviewer} | data | more, "\n".join(lines), _STATUS.get(ask.state, 3 if held else 0))
