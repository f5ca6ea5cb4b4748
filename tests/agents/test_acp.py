import json
import shlex
import sys

import pytest

from mendloop.agents.base import Usage
from mendloop.kernel.errors import InterruptedWorkError
from tests.support import repos
from tests.support.agent_turns import Desk

SCRIPTED = shlex.join([sys.executable, repos.__file__.replace("repos", "agent_acp")])


def replying(*replies):
    lines = (json.dumps({"jsonrpc": "2.0", "id": number, **reply}) for number, reply in enumerate(replies, 1))
    return "; ".join(f"read -r line; echo '{line}'" for line in lines)


OPENED = ({"result": {"protocolVersion": 1}}, {"result": {"sessionId": "one"}})


@pytest.mark.parametrize(("role", "allowed"), [("fix", "read edit execute"), ("review", "read execute")])
def test_each_role_has_its_allow_list(home, role, allowed):
    outcome = Desk(home, name=f"acp:{SCRIPTED}").take(role=role)
    assert (outcome.status, outcome.result.summary, outcome.usage) == ("done", allowed, Usage())


@pytest.mark.parametrize(
    ("command", "status", "said"),
    [
        ("echo oops >&2; exit 4", "crashed", "oops"),
        ("cat /dev/zero", "crashed", "printed too much"),
        (replying(OPENED[0], {"error": {"code": -32000, "message": "Log in first"}}), "api_error", "Log in first"),
        (replying(*OPENED, {"error": {"code": -32603, "message": "Overloaded"}}), "unavailable", "Overloaded"),
        (replying(*OPENED, {"result": {"stopReason": "max_tokens"}}), "crashed", "max_tokens"),
        (replying(*OPENED, {"result": {"stopReason": "end_turn"}}) + "; sleep 600", "broken_result", "there is none"),
    ],
    ids=["exit", "flood", "login", "outage", "cut", "silent"],
)
def test_a_bad_end_is_named(home, command, status, said):
    outcome = Desk(home, name=f"acp:{command}").take()
    assert outcome.status == status and said in outcome.detail


def test_an_agent_that_never_reads_the_prompt_is_ended(home):
    desk = Desk(home, name=f"acp:{replying(*OPENED)}; sleep 600")
    assert desk.take("long " * 10**6, timeout=0.3).status == "timed_out"
    desk.progress.stop = True
    with pytest.raises(InterruptedWorkError):
        desk.take()
