"""`kill -9` around every write to Lark, and between a message's write-back and its acknowledgement."""

import pytest
from msgspec.structs import replace

import tests.support.crashing  # noqa: F401  It has the processes start with mendloop loaded.
from mendloop.kernel import todos
from mendloop.kernel.settings import Settings
from mendloop.notify import outbox
from mendloop.notify.base import Message
from tests.support.lark_state import BASE, DOCUMENT
from tests.support.lark_team import GOAL, call, killed_at

pytestmark = [pytest.mark.lark, pytest.mark.crash]

ENDS = ["after_write", "after_receipt"]


def die_around_every_write(lark, end, *arguments, between=lambda: None):
    """Each round dies twice before the next write and once after it. Lark's own de-duplication is no help."""
    for _ in range(10):
        for moment in ("before_intent", "after_intent", end):
            lark.remembered.clear()
            between()
            if not killed_at(f"notify.{moment}", *arguments):
                return
    pytest.fail("It never got through.")


@pytest.mark.parametrize("end", ENDS)
def test_the_kanban_and_the_stage_boards(lark, store, end):
    def through(*arguments):
        die_around_every_write(lark, end, *arguments, "--goal-id", GOAL)

    through("lark-kanban", "setup", "--bot", "calc", "--base-token", BASE, "--execute")
    assert (len(lark.tables), len(lark.table().views), len(lark.writes())) == (1, 3, 8)

    lark.requests.clear()
    todos.add(store, GOAL, "a gap", key="gap", kind="capability_gap")
    through("lark-kanban", "sync-todos", "--execute")
    call("configure-goal", "--explore-graph")
    call("explore", "feishu-visual-configure", "--docx-token", DOCUMENT, "--execute")
    through("refresh-state")
    assert call("refresh-state")["sinks_current"]
    assert (len(lark.rows("Node")), len(lark.blocks), len(lark.writes())) == (1, 2, 4)

    lark.requests.clear()
    todos.finish(store, "gap")
    through("lark-kanban", "sync-todos", "--execute")
    assert [row["Status"] for row in lark.rows("Todo")] == ["done"]
    reconcile = ("lark-kanban", "sync-projection", "--source-id", "todos", "--reconcile-source")
    call(*reconcile)
    through(*reconcile, "--execute")
    assert (lark.rows("Todo"), lark.writes()) == ([], ["BatchUpdateAppTableRecord", "BatchDeleteAppTableRecord"])


@pytest.mark.parametrize("end", ENDS)
def test_a_message(lark, store, end):
    def let_the_claim_lapse():
        for item in outbox.QUEUE.all(store).values():
            outbox.QUEUE.put(store, item.receipt, replace(item, retry_at=0), GOAL)

    outbox.post(store, Settings(), GOAL, GOAL, Message("ask", "Review", "please", None, "reviewer", "reviewer"))
    die_around_every_write(lark, end, "run", "--once", between=let_the_claim_lapse)
    assert (lark.writes(), outbox.QUEUE.all(store)) == (["CreateMessage"], {})


def test_the_inbox(lark, forge, store):
    command = ("issue-fix", "reviewer-feedback-inbox", "--execute")
    lark.say("ou_reviewer", "Look at the docs.")
    assert killed_at("inbox.after_keep", *command, "--goal-id", forge.goal)
    assert killed_at("inbox.before_commit", *command, "--goal-id", forge.goal)
    assert todos.listing(store, forge.goal) == []
    assert killed_at("inbox.before_acknowledge", *command, "--goal-id", forge.goal)
    assert call(*command, goal=forge.goal)["messages"] == []
    assert len(todos.listing(store, forge.goal)) == 1
