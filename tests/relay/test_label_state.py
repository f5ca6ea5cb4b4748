"""Reading an issue's place from its labels and comments."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mendloop.forges import marks
from mendloop.forges.model import Comment, Issue, LabelEvent
from mendloop.kernel.errors import UsageError
from mendloop.kernel.settings import Settings
from mendloop.relay import flow, label_state, markers
from mendloop.relay.markers import Marker
from mendloop.relay.settings import RelaySettings

SETTINGS = RelaySettings()
NAMES = flow.names(SETTINGS)


def locate(labels, comments=()):
    """`labels` are (label, who set it), oldest first, and `comments` (author, body)."""
    issue = Issue(number=1, title="", body="", open=True, author="", url="", labels=tuple(NAMES[n] for n, _ in labels))
    events = [LabelEvent(label=NAMES[name].upper(), actor=by, added=True, at=100) for name, by in labels]
    said = [Comment(id="", author=author, body=body) for author, body in comments]
    return label_state.locate(issue, events, said, SETTINGS, lambda login, _: login == "owner", "owner".__eq__)


def by_owner(*labels):
    return [(label, "owner") for label in ("pilot", *labels)]


def test_a_label_counts_only_from_someone_who_may_set_it():
    assert locate([("pilot", "owner"), ("to_do", "triager")]).state is None
    assert locate([("pilot", "triager"), ("to_do", "owner")]).state is None
    found = locate([*by_owner("to_plan"), ("to_do", "triager"), ("planning", "triager")])
    assert (found.state, found.trouble, "planning" in found.set_at) == ("to_plan", None, False)


def test_a_move_that_was_cut_short_is_no_contradiction():
    round_ = locate(by_owner("to_plan")).round
    plan = [("owner", marks.mark("<!-- agent:claude plan -->", label_state.purpose(round_, "plan")))]
    assert locate(by_owner("to_plan", "planning"), plan).goes_to == "to_do"
    half = locate(by_owner("to_plan", "planning", "to_do"), plan)
    assert (half.state, half.trouble, half.spent) == ("to_do", None, {"to_plan", "planning"})
    assert locate(by_owner("to_plan", "to_do")).trouble


_BODIES = st.sampled_from(
    [
        "<!-- agent:claude plan brief=a branch=codex/a base=b -->",
        "<!-- agent:grok report branch=codex/a sha=c -->",
        "<!-- agent:claude review sha=c verdict=fail -->",
        "<!-- agent:grok error -->",
        "<!-- agent:claude escalate -->",
        "Words",
    ]
)


@given(
    st.lists(st.sampled_from(list(flow.FLOW)), unique=True),
    st.lists(st.tuples(st.sampled_from(["owner", "outsider"]), _BODIES)),
)
def test_what_outsiders_write_changes_nothing(labels, comments):
    heard = [comment for comment in comments if comment[0] == "owner"]
    assert locate(by_owner(*labels), comments) == locate(by_owner(*labels), heard)


_WORDS = st.from_regex(r"[\w./-]+", fullmatch=True)


@given(st.sampled_from(["plan", "review", "deployed", "error", "escalate"]), st.dictionaries(_WORDS, _WORDS), st.text())
def test_a_marker_reads_back_whatever_follows_it(kind, fields, rest):
    marker = Marker(kind, fields)
    assert markers.parse(f"{markers.line('claude', marker)}\r\n{rest}", SETTINGS) == marker


def test_the_sides_names_are_settings():
    renamed = RelaySettings(planner="one", executor="two")
    assert markers.parse("<!-- agent:two report sha=a -->", renamed)["sha"] == "a"
    assert markers.parse("<!-- agent:grok report sha=a -->", renamed) is None
    assert markers.parse("<!-- agent:two review verdict=pass -->", renamed) is None


@pytest.mark.parametrize(
    "wrong",
    [
        {"rename": {"pilto": "x"}},
        {"rename": {"pilot": "AGENT/to-do"}},
        {"rename": {"pilot": "a,b"}},
        {"briefs": "../up"},
        {"briefs": "two words"},
        {"nightly": "25:00"},
        {"health_url": "file:///etc/passwd"},
    ],
)
def test_wrong_settings_get_a_sentence(wrong):
    with pytest.raises(UsageError, match=r"\[relay\]"):
        flow.names(Settings().with_flags({"relay": wrong}).section("relay", RelaySettings))
