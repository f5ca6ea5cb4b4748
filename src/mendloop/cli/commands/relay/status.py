import click

from mendloop.cli.output import Answer, Command
from mendloop.kernel import pause
from mendloop.kernel.store import Store


@click.command(cls=Command)
def command() -> Answer:
    """Show which sides are running here, and what the relay's cases wait for."""
    return answer()


def answer() -> Answer:
    from mendloop.relay import service

    store = Store.open()
    sides, paused = [service.describe(place) for place in service.every(store.home)], pause.is_on(store)
    sql = "SELECT id, stage, awaits, detail FROM cases WHERE driver = 'relay' AND awaits <> 'nothing' ORDER BY id"
    cases = [dict(zip(("case", "stage", "awaits", "detail"), row, strict=True)) for row in store.rows(sql)]
    lines = ["Paused."] if paused else []
    lines += [f"{s.name}: {f'running as process {s.pid}' if s.pid else 'stopped'}; its log is {s.log}" for s in sides]
    lines += [f"{case['case']}  {case['stage']}  {case['detail']}" for case in cases]
    return Answer({"paused": paused, "sides": sides, "cases": cases}, "\n".join(lines) or "No relay is running here.")
