"""`show`."""

import click

from mendloop.cases import naming
from mendloop.cli.output import Answer, Command
from mendloop.kernel.store import Store
from mendloop.report import case as report


@click.command(cls=Command)
@click.argument("case")
def show(case: str) -> Answer:
    """Show one case: timeline, proof, diff and cost.

    CASE is its name, or the URL of its issue or pull request.
    """
    store = Store.open()
    shown = report.view(store, naming.locate(store, case), full=True)
    return Answer(shown, report.as_text(shown))
