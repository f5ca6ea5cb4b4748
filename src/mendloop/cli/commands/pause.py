"""`pause` and `resume`."""

import click

from mendloop.cli.output import Answer, Command
from mendloop.kernel import pause
from mendloop.kernel.store import Store


@click.command("pause", cls=Command)
@click.argument("case", required=False)
def pause_work(case: str | None) -> Answer:
    """Stop work at once: on one case, or on everything."""
    return _switch(case, paused=True)


@click.command(cls=Command)
@click.argument("case", required=False)
def resume(case: str | None) -> Answer:
    """Undo `pause`, and remove the STOP file."""
    return _switch(case, paused=False)


def _switch(name: str | None, *, paused: bool) -> Answer:
    store = Store.open()
    if name is None:
        (pause.turn_on if paused else pause.turn_off)(store)
        return Answer({"paused": paused}, "Paused; `mendloop resume` undoes it." if paused else "Resumed.")
    from mendloop.cases import naming
    from mendloop.fix import decisions

    case = decisions.set_paused(store, naming.locate(store, name).id, paused)
    switched = "paused" if paused else "resumed"
    state = case.stage if case.finished else switched
    return Answer({"case": case.id, "stage": case.stage, "paused": case.paused}, f"{case.id} is {state}.")
