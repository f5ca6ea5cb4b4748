import json
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mendloop.kernel import grants
from mendloop.kernel.settings import Settings
from mendloop.lark import api, messages
from mendloop.lark.chat import Body, Posted
from mendloop.notify import outbox
from mendloop.notify.base import Message
from tests.support import lark_team
from tests.support.lark_state import CHAT, SECRET
from tests.support.lark_team import GOAL

pytestmark = pytest.mark.lark

TITLE = 'Fix <at user_id="all"></at> {name}'
PARTS = {"name": "owner/calc#2", "title": TITLE, "summary": ""}
ASK = Message("ask", "Review wanted", f"review {TITLE}?", "https://example.com/pull/2", "reviewer", "Reviewer", PARTS)


def send(store, sink=None):
    outbox.post(store, Settings(), GOAL, f"{GOAL}#1", ASK)
    return outbox.flush(store, Settings(), [sink or messages.ChatSink(store)])


def two_hours_later(lark, monkeypatch):
    later = time.time() + 7200
    monkeypatch.setattr(time, "time", lambda: later)
    lark.remembered.clear()
    lark.tokens.clear()


def test_it_mentions_the_reviewer_alone_reads_the_message_back_and_sends_it_once(lark, store):
    assert [each.status for each in send(store)] == ["sent_verified"]
    assert send(store) == []

    [message] = lark.sent()
    assert [mention["id"] for mention in message["mentions"]] == ["ou_reviewer"]
    assert {"tag": "text", "text": ASK.text} in json.loads(message["body"]["content"])["content"][0]
    assert lark.requests == ["Token", "BotInfo", "GetChatMembers", "GetChatMembers", "CreateMessage", "GetMessage"]


def test_a_chinese_bot_writes_chinese(lark, store, home):
    lark_team.configure(home, lark, 'language = "zh"')
    send(store)
    content = json.loads(lark.sent()[0]["body"]["content"])
    assert content["title"] == "请评审：owner/calc#2"
    assert content["content"][0][-1]["text"] == f"可以帮忙评审「{TITLE}」吗？"


@pytest.mark.parametrize("how", ["lost", "500", "200_error", "200_error_after", "200_refusal", "garbage", "429"])
def test_after_any_fault_it_arrives_once_though_lark_has_forgotten_the_uuid(lark, store, monkeypatch, how):
    lark.reset_seconds = 30
    lark.break_next("CreateMessage", how)
    if how not in ("429", "200_refusal"):
        lark.break_next("ListMessage", "500")
    assert [each.status for each in send(store)] == ["queued"]

    two_hours_later(lark, monkeypatch)
    for _ in range(60):
        lark.say("ou_owner", "chatter", to=())
    assert [each.status for each in send(store)] == ["sent_verified"]
    assert len(lark.sent()) == 1


def test_a_revoked_token_and_a_short_throttle_are_ridden_out(lark, store):
    assert api.connect(store.home, "calc").identity
    lark.tokens.clear()
    lark.break_next("CreateMessage", "400_throttled", times=2)
    assert [each.status for each in send(store)] == ["sent_verified"]
    assert (lark.requests.count("Token"), len(lark.sent())) == (2, 1)


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"sender_profile": None}, "own bot"),
        ({"sender_profile": "default"}, "no Lark bot `default`"),
        ({"bot_display_name": "everybody's bot"}, "another name"),
        ({"reviewer_identities": {}}, "no `member_id`"),
        ({"reviewer_identities": {"reviewer": {"member_id": "ou_left"}}}, "not in the Lark group"),
        ({"destination_id": "oc_elsewhere"}, "230002"),
        ({"destination_id": "../../x"}, "starts with oc_"),
    ],
)
def test_a_wrong_set_up_sends_nothing_stores_nothing_private_and_goes_once_mended(lark, store, change, said):
    lark_team.join(store, **change)
    sink = messages.ChatSink(store)
    [held] = send(store, sink)
    asked = len(lark.requests)
    assert (held.status, said in held.detail) == ("gate_required", True)
    assert (send(store, sink), len(lark.requests), lark.sent()) == ([], asked, [])
    assert not any(private in lark_team.everything_in(store) for private in ("oc_else", CHAT, "ou_", SECRET, "t-dummy"))

    lark_team.join(store)
    assert [each.status for each in send(store, sink)] == ["sent_verified"]


def test_without_the_grant_lark_hears_nothing(lark, store):
    grants.revoke(store, GOAL, ["notify"])
    assert ([each.status for each in send(store)], lark.requests) == (["gate_required"], [])


_JSON = st.recursive(
    st.none() | st.integers() | st.text(max_size=5),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["text", "title", "content", "tag", "href"]), inner)
    ),
)


@given(_JSON)
def test_any_content_reads_as_text(content):
    assert isinstance(Posted(message_id="om_1", create_time=1, body=Body(json.dumps(content))).text({}), str)
