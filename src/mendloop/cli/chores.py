"""What a driver does besides stepping cases. None of it may hold a fix up."""

from collections.abc import Callable

from mendloop.kernel.errors import MendloopError
from mendloop.kernel.progress import Progress
from mendloop.kernel.settings import Settings
from mendloop.kernel.store import Store
from mendloop.notify import outbox
from mendloop.runner import housekeeping


def every(store: Store) -> list[Callable[[], object]]:
    return [lambda: outbox.flush(store, Settings.load(store.home)), lambda: housekeeping.tidy(store)]


def run_all(store: Store, progress: Progress) -> None:
    for chore in every(store):
        try:
            chore()
        except (MendloopError, OSError) as error:
            progress.say(str(error))
