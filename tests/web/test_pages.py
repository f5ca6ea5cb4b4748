import html
import re
import threading

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mendloop.cases.events import Opened, PullAdopted, PullOpened
from mendloop.cases.model import Attempt, Published
from mendloop.forges.model import RepoRef
from mendloop.forges.outages import OUTAGES, Outage
from mendloop.kernel import events, quota, todos
from mendloop.proof.model import Proof, Row
from mendloop.reviewers.asks import ASKS, Ask, Request
from mendloop.web import markup
from mendloop.web.memo import Memo
from tests.support import browser_samples as samples

PAGES = ["/", "/cases", "/todos", "/todos?finished=1", "/impact", "/explore"]
HOSTILE = "<img src=x onerror=alert(1)>\"'</textarea></title>"


@pytest.fixture
def store(either_store):
    return either_store


def names(page):
    return re.findall(r'<p class="detail">(\S+?#\d+)', page.text)


def write_log(home, case, text):
    (home.folder("runs", case.id) / "turn-1-1").mkdir()
    (home.path("runs", case.id) / "turn-1-1/agent.log").write_text(text, encoding="utf-8")


def test_an_empty_board_says_how_to_begin(site):
    assert "mendloop fix" in site.owner.get("/").text
    assert [site.owner.get(path).status_code for path in PAGES] == [200] * len(PAGES)


def test_the_board_says_that_a_forge_is_down(site, store):
    repo = RepoRef("gitea", "https://forge.invalid", "o", "r")
    OUTAGES.put(store, repo.server, Outage(repo=repo, reason=HOSTILE, since=1))
    page = site.owner.get("/").text
    assert ("cannot be used" in page, HOSTILE in page) == (True, False)


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("/nowhere", 404),
        ("/case?id=%00%ff", 404),
        ("/?skip=-1", 400),
        ("/todos?skip=" + "9" * 30, 400),
        ("/cases?after=x", 400),
        ("/impact?month=1999-13", 404),
        ("/export?format=exe", 404),
    ],
)
def test_a_bad_address_gets_a_sentence(site, path, status):
    response = site.owner.get(path)
    assert (response.status_code, 'id="problem"' in response.text) == (status, True)


def test_a_gate_shows_what_is_being_approved_and_words_stay_text(site, store, home, tmp_path):
    work = samples.start(store, "o/r#1", HOSTILE, stage="publishing")
    body = f"## Why\n{HOSTILE} [a](javascript:alert(1)) ![b](http://evil.example/b)"
    samples.with_commit(work, tmp_path, after={"calc.py": f"{HOSTILE}\u202e\n"}, body=body)
    work.case.attempt.proof = Proof(
        "proven", work.case.base, work.case.attempt.head, "t", HOSTILE, table=[Row(HOSTILE, "a", "b")]
    )
    work.ask("publish", f"`{HOSTILE}` {HOSTILE}", scopes=("push",))
    work.note(PullAdopted("javascript:alert(1)"))
    work.note(Opened(by=HOSTILE))
    write_log(home, work.commit(), HOSTILE)
    todos.add(store, "o/r", HOSTILE, role="user", kind="capability_gap")

    for path in [*PAGES, "/case?id=O/R%231", f"/cases?q={HOSTILE}", f"/impact?repo={HOSTILE}"]:
        page = site.owner.get(path).text
        assert "<img src=x" not in page
        assert not re.search('(href|src)="(javascript|http://evil)', page)
    board = html.unescape(site.owner.get("/").text)
    for part in (f"+{HOSTILE}<U+202E>", "-    return a - b", "<h4>Why</h4>", "[a](javascript:alert(1))"):
        assert part in board


def test_output_and_diff_are_shown_unless_the_scan_objects(site, store, home, tmp_path):
    work = samples.with_commit(samples.start(store, "o/r#1", stage="proving"), tmp_path)
    write_log(home, work.commit(), "\x1b[31mthinking aloud")
    page = site.owner.get("/case?id=o/r%231").text
    assert "thinking aloud" in page and "return a + b" in page

    work.ask("leak", "A token is in calc.py.")
    work.commit()
    assert "return a + b" not in site.owner.get("/case?id=o/r%231").text + site.owner.get("/").text


def test_a_case_tells_its_checks_reviewer_and_cost_without_a_forge(site, store, home):
    pull = Published(number=7, url="https://forge.invalid/o/r/pulls/7", head="a" * 40, opened_at=1, head_at=1)
    case = samples.add(
        store, "o/r#1", stage="monitoring", awaits="forge", detail="review", pull=pull, attempt=Attempt(head=pull.head)
    )
    events.record(store, case.goal, case.id, "ci", head=pull.head, state="failed")
    quota.spend(store, case.goal, case.id, "1", seconds=90, tokens=1200, cost=0.5)
    ASKS.put(store, case.id, Ask(pull=pull.url, requests=[Request(reviewer="writer", how="request", why=["owns it"])]))

    page = site.owner.get("/case", params={"id": case.id}).text
    for part in (pull.url, "Checks failed on <code>aaaaaaa<", "owns it", "$0.50", "1,200", "Waiting for review"):
        assert part in page
    assert not home.path("mirrors").exists()


def test_every_case_is_in_one_lane_and_todos_say_what_they_wait_for(site, store):
    samples.add(store, "o/r#1", "A relay's", driver="relay", stage="landing")
    samples.add(store, "o/r#2", "Landed by a relay", driver="relay", stage="delivered", awaits="nothing")
    todos.add(store, "o/r", "Release", resume_when="pr_merged:#9", claimed_by="packager")
    todos.add(store, "o/r", "Sign the form", role="user")

    needs, *lanes = site.owner.get("/").text.split('class="lane"')
    assert [re.findall("<b>(.*)</b>", lane) for lane in lanes] == [[], ["A relay&#39;s"], [], ["Landed by a relay"]]
    assert ("Sign the form" in needs, "Release" in needs) == (True, False)
    assert re.search(r"Release.*packager.*the merge of o/r#9", site.owner.get("/todos").text, re.DOTALL)


@pytest.mark.parametrize(
    ("query", "found"),
    [
        ({"q": "CRASH empty"}, ["o/a#1"]),
        ({"q": "100%"}, ["o/b#2"]),
        ({"q": "_"}, []),
        ({"q": "élan"}, ["o/b#3"]),
        ({"q": "o/b#3"}, ["o/b#3"]),
        ({"repo": "o/b", "stage": "lane:finished"}, ["o/b#2"]),
        ({"stage": "intake"}, ["o/b#3", "o/a#1"]),
    ],
)
def test_search_and_filters(site, store, query, found):
    samples.add(store, "o/a#1", "Crash on an empty file")
    samples.add(store, "o/b#2", "100% CPU", stage="merged", awaits="nothing")
    samples.add(store, "o/b#3", "Élan at 100 fps")
    assert names(site.owner.get("/cases", params=query)) == found


def test_paging_reaches_everything_once(site, store):
    with store.transaction():
        for n in range(110):
            samples.add(store, f"o/r#{n}", stage=("intake", "fixing")[n % 2])
        waiting = [samples.at_gate(store, f"o/g#{n}").gate for n in range(9)]
        store.execute("UPDATE cases SET updated_at = 5.1")

    def walk(path, read):
        page = site.owner.get(path)
        onward = re.search(r'href="([^"]+)" rel="next"', page.text)
        return read(page) + (walk(html.unescape(onward[1]), read) if onward else [])

    assert sorted(walk("/cases?repo=o/r", names)) == sorted(f"o/r#{n}" for n in range(110))
    assert walk("/", lambda page: re.findall(r'class="gate" id="(.*?)"', page.text)) == waiting
    assert len(set(walk("/todos", lambda page: re.findall(r'<tr id="(.*?)"', page.text)))) == 119


def test_impact_its_exports_and_the_graph(site, store):
    work = samples.start(store, "o/r#1", "Sums are wrong")
    work.note(PullOpened("https://forge.invalid/o/r/pulls/2", "proven"))
    work.case.pull = Published(number=2, url="https://forge.invalid/o/r/pulls/2", head="a", opened_at=1, head_at=1)
    work.finish("merged", "Merged.")
    work.commit()
    todos.add(store, "o/r", "No way to rerun checks, seen in #1", kind="capability_gap")

    assert "1 opened, 1 merged" in site.owner.get("/impact").text
    assert site.owner.get("/export?format=json").json()["repositories"]["o/r"]["merged"] == 1
    assert site.owner.get("/export?format=csv").headers["Content-Type"].startswith("text/csv")
    assert "# TYPE mendloop_" in site.owner.get("/metrics").text
    picture = site.owner.get("/explore").text.partition("</svg>\n</div>")[0]
    for part in ("Sums are wrong", "Capability", "No way to rerun", ">led to<", ">revealed<"):
        assert part in picture


def test_a_slow_answer_is_made_once_and_the_last_one_stands_in():
    memo, ready, made = Memo(), threading.Event(), []

    def slow():
        made.append(ready.wait())
        return "new"

    assert memo.get("key", 1, lambda: "old") == "old"
    assert [memo.get("key", 2, slow) for _ in range(2)] == ["old", "old"]
    with pytest.raises(TimeoutError):
        memo.get("other", 1, ready.wait, wait=0)
    ready.set()
    while memo.get("key", 2, slow) != "new":
        pass
    assert made == [True]


def test_a_diff_keeps_lines_that_look_like_headers():
    diff = markup.read_diff("diff --git a/x b/y b/x b/y\nnew mode 100755\n--- a\n+++ b\n@@ -1 +1 @@\n--- a\n+++ b\n")
    (file,) = diff.files
    assert (file.name, file.added, file.removed, diff.cut_short) == ("x b/y", 1, 1, False)
    assert [kind for kind, _ in file.lines] == ["hunk", "hunk", "cut", "add"]


@given(st.lists(st.sampled_from([*'<>`*[]()!#|-\n"&', "<a href=x>", "```", "&lt;", "http://x", " "])).map("".join))
def test_no_text_becomes_a_link_an_image_or_html(text):
    allowed = "p|h4|ul|ol|li|pre|code|em|strong|br|blockquote|table|thead|tbody|tr|th|td"
    for rendered in (markup.markdown(text), markup.sentence(text)):
        assert "<" not in re.sub(rf"</?({allowed})\b[^<>]*>", "", rendered)
