"""The commands by which a person decides a gate or ends a case."""

import click

from mendloop.cases import naming
from mendloop.cli import following
from mendloop.cli.output import Answer, Command
from mendloop.fix import decisions
from mendloop.kernel.store import Store


@click.command(cls=Command)
@click.argument("gate")
@click.option("--for", "reach", type=click.Choice(["case", "repo"]), default="case", help="How far a grant reaches.")
@click.option("--later", is_flag=True, help="Only record it, and leave the case to `run`.")
def approve(gate: str, reach: str, later: bool) -> Answer:
    """Say yes to a gate, and go on with its case."""
    store = Store.open()
    return following.after_gate(store, decisions.decide(store, gate, for_goal=reach == "repo"), later)


@click.command(cls=Command)
@click.argument("gate")
@click.argument("text", nargs=-1, required=True)
@click.option("--later", is_flag=True, help="Only record it, and leave the case to `run`.")
def answer(gate: str, text: tuple[str, ...], later: bool) -> Answer:
    """Answer a gate in words, which go to the agent."""
    store = Store.open()
    return following.after_gate(store, decisions.decide(store, gate, " ".join(text)), later)


@click.command(cls=Command)
@click.argument("case")
def cancel(case: str) -> Answer:
    """End a case at once. What is on the forge stays there."""
    store = Store.open()
    return following.answer(store, decisions.cancel(store, naming.locate(store, case).id))
