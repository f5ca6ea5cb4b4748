"""Looking into the store, as only tests do."""

from mendloop.kernel import events, todos


def of_kind(store, kind):
    return events._select(store, "kind = ?", kind)


def finish_all(store, subject, status="done"):
    for todo in todos.select(store, "subject = ? AND live = 1", subject):
        todos.end(store, todo, status)
