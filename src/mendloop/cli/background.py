"""What a driver does besides stepping cases. None of it may hold a fix up."""

from collections.abc import Callable

from mendloop.fix import duplicates
from mendloop.kernel.errors import MendloopError
from mendloop.kernel.progress import Progress
from mendloop.kernel.settings import Settings
from mendloop.kernel.store import Store
from mendloop.notify import outbox
from mendloop.notify.base import Delivery
from mendloop.runner import housekeeping

Job = Callable[[], object]


def run_all(store: Store, progress: Progress) -> None:
    """Run the jobs that are worth a moment at the end of any command that stepped a case."""
    for job in _quick_jobs(store, eager=False):
        try:
            job()
        except (MendloopError, OSError) as error:
            progress.say(str(error))


def every(store: Store, *, eager: bool = False) -> list[Job]:
    """List the jobs of `run`. `eager` cuts their waits short."""
    from mendloop.cli.commands.explore import publishers_for
    from mendloop.report.explore import harness, refresh
    from mendloop.report.metrics import daily

    views = [
        lambda: daily.take_snapshots(store),
        lambda: harness.propose(store),
        lambda: refresh.refresh_all(store, publishers_for),
    ]
    return [*_quick_jobs(store, eager), *views, lambda: store.connection().checkpoint()]


def flush(store: Store, settings: Settings) -> list[Delivery]:
    """Send what is due. Lark's code is loaded only for a message that goes there."""
    if all(item.sink_kind != "lark_chat" for item in outbox.QUEUE.all(store).values()):
        return outbox.flush(store, settings)
    from mendloop.lark.messages import sink

    return outbox.flush(store, settings, [sink(store)])


def _quick_jobs(store: Store, eager: bool) -> list[Job]:
    jobs: list[Job] = [
        lambda: flush(store, Settings.load(store.home)),
        lambda: duplicates.remove_late_ones(store),
        lambda: housekeeping.tidy(store),
    ]
    if Settings.load(store.home).has("lark"):
        from mendloop.lark import background as lark

        if eager:
            lark.make_all_due(store)
        jobs.append(lambda: lark.run_due_jobs(store))
    return jobs
