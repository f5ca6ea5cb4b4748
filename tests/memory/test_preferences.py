import json
from typing import get_args

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mendloop.kernel import events
from mendloop.kernel.errors import UsageError
from mendloop.memory import preferences, signals
from mendloop.memory.signals import Part, Preference
from mendloop.notify.window import Window
from tests.support import recorded
from tests.support.cli import call

GOAL, AGENT, CASE = "owner/shop", "mendloop", "owner/shop#1"
PR, SUMMARY, SEND = get_args(signals.Surface)
CONFIGURED = Window("08:00", "12:00", "UTC")
OURS = "## Motivation\nIt was wrong.\n## Key code\n```\n# Approach\n```\n## Validation\nRan.\n## Risks\nFew of them.\n"
CHINESE = "## 动机\n金额算错了。\n## 验证\n测试通过。"


def configure(store, *stated, recall=True, ingest=True, corpora=("default",)):
    config = {
        "automation": {"automatic_recall": recall, "automatic_ingest": ingest},
        "surfaces": [{"surface_id": surface, "corpus_ids": corpora} for surface in (PR, SUMMARY, SEND)],
        "preferences": stated,
    }
    preferences.configure(store, GOAL, json.dumps(config), [AGENT])


def style(store, agent=AGENT, goal=GOAL):
    return preferences.pr_style(store, goal, agent, CASE)


def observe(store, number=1, **seen):
    return preferences.observe(store, GOAL, AGENT, f"{GOAL}#{number}", **seen)


def summary(store, text="修复金额的舍入。", head="a", **options):
    return preferences.reviewer_summary(store, GOAL, AGENT, CASE, pull="#2", head=head, text=text, **options)


def window(store):
    return preferences.delivery_window(store, GOAL, AGENT, CASE, CONFIGURED)


def test_it_is_off_unless_switched_on_for_this_goal_and_agent(store):
    assert (style(store), window(store), summary(store)) == (None, CONFIGURED, preferences.Summary())
    configure(store, {"surface_id": PR, "language": "zh"}, ingest=False)
    assert style(store).language == "zh"
    assert style(store, agent="other") is None and style(store, goal="other/goal") is None
    assert observe(store, published=OURS, merged=CHINESE) == 0
    configure(store, {"surface_id": PR, "language": "zh"}, recall=False)
    assert style(store) is None and not summary(store).hold


def test_corpora_are_read_in_order_up_to_the_first_that_answers(store):
    stated = [{"surface_id": PR, "corpus_id": corpus, "language": said} for corpus, said in (("b", "zh"), ("c", "en"))]
    configure(store, *stated, corpora=("a", "a", "b", "c"))
    recalled = preferences.recall(store, GOAL, AGENT, PR)
    assert (recalled.preference, recalled.corpora_read) == (Preference("zh"), 2)


def test_an_edit_teaches_the_shape_but_never_to_hide_the_proof(store):
    configure(store)
    edited = "## Risks\nFew of them.\n## Motivation\nIt was wrong.\n"
    assert observe(store, published=OURS, merged=edited)
    assert not observe(store, published=OURS, merged=edited)
    assert style(store).sections == ("risks", "motivation", "approach", "changes", "reproduction", "validation")


def test_a_correction_outweighs_acceptance_and_a_request_outweighs_both(store):
    configure(store)
    observe(store, 1, published=OURS, merged=OURS)
    assert style(store) is None
    observe(store, 2, published=OURS, merged=OURS.replace("\n", "\r\n"))
    assert style(store) == preferences.PrStyle("en", get_args(Part), "")
    observe(store, 3, published=OURS, merged=CHINESE)
    assert style(store).language == "zh"
    observe(store, 4, comments=[("owner", "Thanks. Please write PR descriptions in English.")])
    assert style(store).language == "en"


def test_windows_that_conflict_give_way_to_the_configured_one(store):
    configure(store)
    observe(store, comments=[("owner", "Please only ping me between 9:00 and 18:00 Europe/Berlin.")])
    assert window(store) == Window("09:00", "18:00", "Europe/Berlin")
    observe(store, comments=[("writer", "请只在 10:00-19:00（北京时间）通知我")])
    assert window(store) == CONFIGURED and preferences.recall(store, GOAL, AGENT, SEND).status == "conflict"
    observe(store, comments=[("Owner", "Please notify me 10:00-19:00 Asia/Shanghai")])
    assert window(store) == Window("10:00", "19:00", "Asia/Shanghai")
    assert "owner" not in str(store.rows("SELECT data FROM records WHERE kind = 'preference'")).lower()


@pytest.mark.parametrize(
    "comment",
    [
        "Please don't write the PR description in Chinese.",
        "> Please write the PR description in Chinese.",
        "The error message should be in English.",
        "Please keep the error messages in this PR in English.",
        "The option's description should be in English.",
        "Please remove the changes to the parser.",
        "Please remove the validation section.",
        "Please never ping me 22:00-08:00 UTC",
        "请不要在 22:00-08:00 北京时间通知我",
        "The log message should say 09:00-18:00 UTC",
        "Please ping me 09:00-18:00 Mars/Olympus",
        "Please ping me 09:00-18:00 UTC+8",
    ],
)
def test_what_is_no_plain_request_teaches_nothing(comment):
    assert list(signals.from_comment("owner", comment)) == []


@given(st.text(), st.text())
def test_any_text_can_be_observed_and_an_untouched_one_corrects_nothing(one, other):
    list(signals.from_comment("owner", one))
    list(signals.from_merge(CASE, one, other))
    assert {signal.weight for signal in signals.from_merge(CASE, one, one)} == {"accepted"}


def test_the_chat_message_is_held_without_a_receipt_for_this_commit_text_and_preference(store):
    configure(store)
    assert summary(store).hold
    configure(store, {"surface_id": SUMMARY, "language": "zh"})
    assert summary(store, None).hold and "in Chinese" in summary(store, "Round prices properly.").detail
    preview = summary(store, apply=False)
    assert preview.hold and preview.text and not recorded.of_kind(store, "preference_applied")

    applied = summary(store)
    assert not applied.hold and summary(store, apply=False) == applied
    assert [event.data for event in events.about(store, CASE)] == [{"surface": SUMMARY, "receipt": applied.receipt}]
    assert summary(store, head="b", apply=False).hold and summary(store, "另一段摘要。", apply=False).hold
    configure(store, {"surface_id": SUMMARY, "language": "zh", "guidance": "Name the module."})
    assert summary(store, apply=False).hold


@pytest.mark.parametrize(
    "stated",
    [
        {"surface_id": PR, "omit": ["validation"]},
        {"surface_id": PR, "langauge": "zh"},
        {"surface_id": PR, "corpus_id": "unlisted"},
        {"surface_id": SEND, "window": {"start": "9", "end": "18:00"}},
    ],
)
def test_a_wrong_configuration_changes_nothing(store, stated):
    with pytest.raises(UsageError):
        configure(store, stated)
    assert preferences.experiment(store, GOAL) is None


def test_the_commands(store):
    def ask(*command):
        return call(*command, "--goal-id", GOAL, "--format", "json").json

    assert ask("semantic-preference", "recall")["status"] == "off"
    configure(store, {"surface_id": SEND, "window": {"start": "09:00", "end": "18:00", "timezone": "UTC"}})
    observe(store, comments=[("owner", "Please drop the risks section")])
    assert ask("semantic-preference", "recall")["preference"] == {"omit": ["risks"]}
    assert "09:00-18:00 UTC" in call("semantic-preference", "recall", "--goal-id", GOAL, "--surface", SEND).out
    assert ask("reward-memory", "experiment-status", "--agent-id", AGENT)["enabled"]
    assert not ask("reward-memory", "experiment-status", "--agent-id", "other")["enabled"]
    ask("reward-memory", "forget")
    assert ask("semantic-preference", "recall")["status"] == "empty"
    ask("reward-memory", "off")
    assert not ask("reward-memory", "experiment-status")["enabled"]
