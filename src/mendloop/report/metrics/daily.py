"""The background job that takes snapshots."""

from mendloop.cases import queries
from mendloop.kernel import clock
from mendloop.kernel.store import Store
from mendloop.report.metrics.snapshots import DUE


def take_snapshots(store: Store) -> None:
    """Take one snapshot a day of each repository that has a case. If none is due, this costs two small queries."""
    due = DUE.all(store)
    for slug in queries.repositories(store):
        if clock.is_over(due.get(slug, 0), longest=2 * 86_400):
            from mendloop.report.metrics import capture

            capture.daily(store, slug)
