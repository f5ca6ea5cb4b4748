"""The commands that show a goal in Lark: its todos, outcomes and metrics in a Base, and its graph in a document."""

import click
import msgspec

from mendloop.cli.goal_support import chosen_goal, command_line, goal_options
from mendloop.cli.output import Answer, Command, options
from mendloop.kernel import goals
from mendloop.kernel.errors import UsageError
from mendloop.kernel.store import Store
from mendloop.lark import api, kanban, projection, publishers
from mendloop.lark.kanban import Synced

lark_kanban = click.Group("lark-kanban", help="A goal's todos, outcomes and metrics in a Lark Base.")

board_options = options(
    goal_options, click.option("--execute", is_flag=True, help="Act, as the grants allow. Without it, only preview.")
)
bot_option = click.option("--bot", metavar="NAME", help="A bot of the settings. By default, the goal's last.")


@lark_kanban.command(cls=Command)
@board_options
@bot_option
@click.option("--base-token", metavar="BASE", help="The Base: its address or its token.")
@click.option("--table-id", metavar="ID", help="A table in it. By default, one named `mendloop`.")
def setup(
    execute: bool,
    bot: str | None,
    base_token: str | None,
    table_id: str | None,
    goal_id: str | None,
    project: str | None,
) -> Answer:
    """Add the table, fields and views that are missing."""
    done = kanban.set_up(*open_goal(goal_id, project), bot, base_token, table_id, execute)
    lines = [f"{'Added' if execute else 'Would add'} the {change}." for change in done.changes]
    data = {"executed": execute, "changes": done.changes, "notes": done.notes}
    return Answer(data, "\n".join([*(lines or ["Nothing is missing."]), *done.notes]))


@lark_kanban.command("sync-todos", cls=Command)
@board_options
@click.option("--limit", type=click.IntRange(0), help="The most unfinished todos to add. Outcomes have no limit.")
def sync_todos(execute: bool, limit: int | None, goal_id: str | None, project: str | None) -> Answer:
    """Bring the todos, the outcomes and the monthly metrics up to date. Nothing is deleted."""
    store, goal = open_goal(goal_id, project)
    most = api.configured(store.home).todos if limit is None else limit
    synced = kanban.sync(
        store, goal, lambda shown: kanban.derived(store, goal, kanban.KINDS, most, shown), execute=execute
    )
    return _answer(synced, limit_policy={"todos": most, "outcomes": "all"})


lark_kanban.add_command(sync_todos, "sync-loopx-todos")


@lark_kanban.command("sync-projection", cls=Command)
@board_options
@click.option("--projection-json", metavar="JSON", help="An answer of `issue-fix outcome` or `issue-fix metrics`.")
@click.option(
    "--source-id", metavar="NAME", help="Its own namespace. With no JSON: outcomes, todos, impact or explore."
)
@click.option("--reconcile-source", is_flag=True, help="Delete the namespace's other rows, as a preview has shown.")
@click.option("--source-snapshot-complete", is_flag=True, help="Declare that the JSON is the whole of its namespace.")
def sync_projection(
    execute: bool,
    projection_json: str | None,
    source_id: str | None,
    reconcile_source: bool,
    source_snapshot_complete: bool,
    goal_id: str | None,
    project: str | None,
) -> Answer:
    """Bring the rows of one namespace up to date."""
    if projection_json and reconcile_source and not source_snapshot_complete:
        raise UsageError(
            "Reconciling deletes what the JSON leaves out; if it is whole, add --source-snapshot-complete."
        )
    store, goal = open_goal(goal_id, project)
    if projection_json:
        source, rows = projection.read(store, goal, projection_json, source_id)
    else:
        source, rows = projection.derive(store, goal, source_id or "outcomes")
    synced = kanban.sync(store, goal, lambda _: rows, execute=execute, reconcile=source if reconcile_source else None)
    return _answer(synced, source=source)


def open_goal(goal_id: str | None, project: str | None) -> tuple[Store, str]:
    store = Store.open()
    chosen = chosen_goal(store, goal_id, project)
    return store, goals.ensure(store, chosen.id, repo=chosen.repo).id


def _answer(synced: Synced, **more: object) -> Answer:
    counts = f"{synced.created} added, {synced.updated} changed and {len(synced.retired)} deleted"
    lines = [f"{'Synced' if synced.executed else 'Preview of'} {synced.rows} rows: {counts}."]
    return Answer(msgspec.structs.asdict(synced) | more, "\n  ".join([*lines, *synced.retired]))


@click.command(cls=Command)
@board_options
@bot_option
@click.option("--docx-token", required=True, metavar="DOCUMENT", help="The document: its address or its token.")
@click.option("--whiteboard-token", metavar="TOKEN", help="A whiteboard for the first stage. It is overwritten.")
@click.option("--stage-capacity", type=click.IntRange(10, 20), help="The most nodes in a stage.")
def configure_document(
    execute: bool,
    bot: str | None,
    docx_token: str,
    whiteboard_token: str | None,
    stage_capacity: int | None,
    goal_id: str | None,
    project: str | None,
) -> Answer:
    """Have each stage of the graph drawn in a Lark document."""
    store, goal = open_goal(goal_id, project)
    document = publishers.configure(store, goal, bot, docx_token, whiteboard_token, execute)
    if execute and stage_capacity:
        goals.update(store, goal, stage_capacity=stage_capacity)
    name, *flags = ["refresh-state"] if goals.get(store, goal).explore_graph else ["configure-goal", "--explore-graph"]
    following = command_line(name, "--goal-id", goal, *flags) if execute else "the same command with --execute"
    data = {"executed": execute, "goal": goal, "bot": document.bot, "next": following}
    return Answer(data, f"The bot {document.bot} can read the document.\nNext: {following}")
