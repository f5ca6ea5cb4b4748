"""The commands on a goal's graph."""

from collections.abc import Sequence

import click
import msgspec

from mendloop.cli.goal_support import chosen_goal, command_line, goal_options
from mendloop.cli.output import Answer, Command, chosen_format, exit_status
from mendloop.kernel import goals
from mendloop.kernel.errors import UsageError
from mendloop.kernel.store import Store
from mendloop.report.explore import refresh
from mendloop.report.explore.graph import graph
from mendloop.report.explore.mermaid import mermaid
from mendloop.report.explore.publishers import CONFIGURED, Publisher


@click.command(cls=Command, formats=("text", "json", "mermaid"))
@goal_options
@click.option("--stage", type=click.IntRange(1), help="Draw this stage. By default, the last.")
def show(goal_id: str | None, project: str | None, stage: int | None) -> Answer:
    """Show one stage of a goal's graph; as JSON, the whole graph too. Writes nothing."""
    store = Store.open()
    drawn = graph(store, chosen_goal(store, goal_id, project).id)
    if stage and stage > len(drawn.stages):
        raise UsageError(f"The graph has no stage {stage}, only {len(drawn.stages)}; leave out --stage for the last.")
    data = msgspec.structs.asdict(drawn)
    if not drawn.stages:
        return Answer(data | {"mermaid": None}, f"{drawn.goal} has no issue or capability gap yet.")
    shown = drawn.stages[stage - 1 if stage else -1]
    names = {node.id: node.ref for node in drawn.nodes}
    lines = [f"Stage {shown.number} of {len(drawn.stages)}"]
    for lane, nodes in shown.lanes.items():
        lines += ["", lane.capitalize(), *(f"  {node.status:<11} {node.ref}  {node.title}" for node in nodes)]
    if links := [f"  {names[e.source]} {e.relation} {names[e.target]}" for e in shown.edges if e.relation != "led to"]:
        lines += ["", "Links", *links]
    picture = mermaid(shown)
    return Answer(data | {"mermaid": picture}, picture if chosen_format() == "mermaid" else "\n".join(lines))


@click.command(cls=Command)
@goal_options
@click.option("--suppress-external-sinks", is_flag=True, help="Write nothing outside; leave a todo to do so later.")
@click.option("--agent-id", metavar="AGENT", expose_value=False, help="Accepted, and not kept.")
def refresh_state(goal_id: str | None, project: str | None, suppress_external_sinks: bool) -> Answer:
    """Redraw a goal's Explore graph, and publish what changed."""
    store = Store.open()
    chosen = chosen_goal(store, goal_id, project)
    goal = goals.ensure(store, chosen.id, repo=chosen.repo).id
    done = refresh.refresh(store, goal, publishers_for, suppress=suppress_external_sinks)
    if not done.enabled:
        switch = command_line("configure-goal", "--goal-id", goal, "--explore-graph")
        return Answer(done, f"The Explore graph of {goal} is off; `{switch}` turns it on.")
    lines = [f"The graph {'changed' if done.changed else 'is unchanged'}; stages: {done.stages}."]
    lines += [
        f"{publisher.name}: {publisher.status.replace('_', ' ')}. {publisher.detail}".strip()
        for publisher in done.sinks
    ]
    if done.todo:
        lines.append(f"What is shown outside is not current; todo {done.todo} stays until it is.")
    statuses = {publisher.status for publisher in done.sinks}
    return Answer(
        done, "\n".join(lines), exit_status(failed="failed" in statuses, needs_person="needs_person" in statuses)
    )


def publishers_for(store: Store, goal: str) -> Sequence[Publisher]:
    if not CONFIGURED.get(store, goal):
        return ()
    from mendloop.lark.publishers import for_goal

    return for_goal(store, goal)
