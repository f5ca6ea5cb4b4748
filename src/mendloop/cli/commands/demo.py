import click

from mendloop.cli.output import Answer, Command


@click.command(cls=Command)
@click.option("--board", is_flag=True, help="Then open the board on the demo's case, until Ctrl-C.")
def command(board: bool) -> Answer:
    """See a false claim caught and a real fix proven. Needs no key."""
    import tempfile
    from pathlib import Path

    from mendloop.cli.commands.board import serve
    from mendloop.cli.terminal import showing_progress
    from mendloop.fix.demo import fixture
    from mendloop.kernel.home import Home
    from mendloop.kernel.store import Store
    from mendloop.report import case as report

    with tempfile.TemporaryDirectory(prefix="mendloop-demo-", ignore_cleanup_errors=True) as scratch:
        store = Store(Home(Path(scratch, "state")))
        with showing_progress() as progress:
            progress.say(
                "The engine is real. The agent is a scripted stand-in, which claims success on both of its tries."
            )
            progress.say(f"The issue: {fixture.ISSUE.splitlines()[0]}\n")
            case = fixture.run(store, Path(scratch), progress)
        if board:
            serve(store, "127.0.0.1", 0, show=case.id)
        shown = report.view(store, case)
        shown.next = "mendloop doctor"
        store.close()
    return Answer(shown, report.as_text(shown), 0 if case.stage == "delivered" else 1)
