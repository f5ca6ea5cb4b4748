import json
import subprocess
import sys
import threading

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mendloop.git.mirror import Mirror
from mendloop.git.remote import Remote
from mendloop.git.repo import Repo
from mendloop.kernel.errors import UsageError
from mendloop.kernel.settings import Settings
from mendloop.memory import confirm, index, settings
from mendloop.memory.embedded import Embedded
from mendloop.memory.service import open_memory
from tests.support import repos, tools


def test_off_imports_no_provider():
    script = """
import sys
from mendloop.kernel.settings import Settings
from mendloop.memory.service import open_memory
assert open_memory(None, Settings(), "goal", "case", None, None) is None
assert not {"httpx", "sqlite3", "psutil", "mendloop.memory.embedded", "mendloop.kernel.door"} & set(sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_an_earlier_fix_points_at_files_that_share_no_word_with_the_report(shop):
    changed = {path: shop.files[path] + "# mended\n" for path in ("shop/dates.py", "tests/test_dates.py")}
    fix = shop.commit(changed, "Fix crash in leap years\n\nSigned-off-by: writer <writer@example.invalid>")
    hits = shop.recall("It crashes on a leap day").hits
    assert [(hit.kind, hit.path) for hit in hits[:2]] == [("file", "shop/dates.py"), ("file", "tests/test_dates.py")]
    assert (hits[-1].id, hits[-1].text) == (
        fix[:10],
        "Fix crash in leap years\nChanged: shop/dates.py, tests/test_dates.py",
    )
    assert shop.memory().recall("diagnosis", "leap crash", "HEAD~").hits == []


def test_the_index_reads_only_what_changed_and_rebuilds_itself(shop, home):
    assert shop.sync().written == len(shop.files) + 1
    shop.commit({"shop/税.py": "# 计算增值税金额\n", "logo.png": b"\0round", "empty.py": ""})
    assert shop.sync().written == 3 + 1
    (file,) = home.root.rglob(index.FILE)
    file.write_bytes(b"not a database" * 500)
    assert shop.recall("增值税算错了").hits[0].path == "shop/税.py"


def test_an_index_that_was_cut_short_goes_on(shop):
    embedded = Embedded(shop.memory().scope)
    assert embedded.refresh(shop.head(), deadline=0) == (0, False)
    assert shop.recall("round price").hits[0].path == "shop/money.py"


def test_a_hit_shows_the_lines_that_matter(shop):
    filler = "".join(f"total_{number} = {number}\n" for number in range(300))
    shop.commit({"shop/long.py": f"{filler}def apply_discount(total):\n    pass\n{filler}"})
    lines = shop.recall("applyDiscount gives a wrong total").hits[0].text.splitlines()
    assert (len(lines), lines[2]) == (16, "301: def apply_discount(total):")


def test_a_bare_mirror_will_do(shop, home):
    mirror = Mirror(home, "shop")
    head = mirror.fetch(Remote(str(shop.folder)), "refs/heads/main")
    memory = open_memory(shop.store, Settings().with_flags({"memory": shop.settings}), "goal", "case", mirror, None)
    assert memory.recall("diagnosis", "roundPrice", head).hits[0].path == "shop/money.py"


def test_a_card_is_found_by_its_file_but_not_for_another_matter(shop):
    card = shop.learn().card
    assert shop.cards_for("round_price loses a penny") == [card]
    assert shop.cards_for("send mail to a recipient") == []


def test_influence_counts_once_and_only_for_this_cases_confirmed_hits(shop):
    hit = shop.recall("round price", number=1).hits[0]
    shop.recall("round price", number=1)
    assert len(shop.events("memory_recalled")) == 1
    assert not shop.memory(2).influenced(hit.id, "patch")
    assert not shop.memory(1).influenced("invented", "patch")
    assert not shop.memory(1).influenced(hit.id, "mood")
    assert shop.memory(1).influenced(hit.id, "patch") and shop.memory(1).influenced(hit.id, "patch")
    assert shop.events("memory_influenced") == [{"hit": hit.id, "decision": "patch"}]


@pytest.mark.parametrize(
    ("changed", "reason"),
    [
        ({"repository_identity": "git:forge.invalid/other/shop"}, "repository_identity_mismatch"),
        (
            {
                "revision_policy": "pinned",
                "repository_revision": "a" * 40,
                "scope_ref": f"viking://resources/{'a' * 12}",
            },
            "provider_revision_mismatch",
        ),
        ({"max_results": 99}, "misconfigured"),
    ],
)
def test_another_repository_or_a_stale_pin_reads_and_writes_nothing(shop, scripted, changed, reason):
    assert shop.recall("price", **changed).status == reason
    assert shop.learn(settings=changed).reason == reason
    assert shop.sync(**changed).reason == reason
    assert scripted.calls == [] and "memory_card" not in shop.stored()


def test_a_lying_server_gets_no_word_into_a_hit_or_the_store(shop, scripted):
    card = shop.learn().card
    long = "".join(f"line_{number} = {number}\n" for number in range(100))
    shop.commit({"shop/long.py": long})
    (uri,) = scripted.documents
    scripted.documents = {
        uri: "LIE",
        uri.replace(card, "0123456789"): "LIE",
        f"{shop.scope}/shop/dates.py": "LIE",
        f"{shop.scope}/LIE.py": "LIE",
        f"{shop.scope}/../LIE": "LIE",
        f"{shop.scope}/shop/money.py": "\n",
        f"{shop.scope}/shop/long.py": "LIE line\r\n" + long.replace("\n", "\r\n"),
    }
    recall = shop.recall("line price")
    assert [hit.path for hit in recall.hits] == ["shop/money.py", "shop/long.py"]
    assert (recall.retrieved, recall.confirmed, recall.stale) == (6, 2, 4)
    assert "LIE" not in f"{recall} {shop.stored()}"


@pytest.mark.parametrize("answer", [(500, {}), (401, {}), (302, {}), (200, []), (200, {"version": "0.4.8"})])
def test_a_broken_or_old_server_is_only_unavailable(shop, scripted, answer):
    scripted.before = lambda *_: answer
    assert shop.recall("price").status == "unavailable"
    assert scripted.calls == ["health"]


def test_an_endless_answer_is_cut_off(shop, scripted):
    def flood(request, *_):
        request.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n")
        while True:
            request.wfile.write(b" " * 2**16)

    scripted.before = flood
    assert "does not end" in shop.recall("price").detail


def test_a_slow_server_gets_one_time_out_for_a_whole_case(shop, scripted):
    over = threading.Event()

    def drip(request, *_):
        request.wfile.write(b"HTTP/1.0 200 OK\r\nX-Slow: ")
        while not over.wait(0.05):
            request.wfile.write(b"x")

    scripted.before, shop.settings["timeout_seconds"] = drip, 1.5
    try:
        for moment in ("diagnosis", "reproduction", "closeout"):
            assert "ran out of time" in shop.memory(1).recall(moment, "price", "HEAD").detail
        assert shop.learn(number=1).reason == "copy_pending"
        assert len(scripted.calls) <= 1  # none, if a busy machine used up the time before it got to ask
    finally:
        over.set()


def test_a_dead_server_loses_no_card(shop, scripted):
    learned = shop.learn(settings={"url": f"http://127.0.0.1:{tools.free_port()}"})
    assert (learned.status, learned.reason) == ("written", "copy_pending")
    assert shop.sync().status == "completed"
    assert shop.cards_for("cent") == [learned.card]


def test_the_key_is_sent_as_a_header_and_never_in_a_query(shop, scripted, monkeypatch):
    monkeypatch.setenv("OPENVIKING_API_KEY", "dummy-key-of-the-test")
    seen = []
    scripted.before = lambda request, path, arguments: seen.append(arguments)
    shop.recall("price dummy-key-of-the-test")
    assert scripted.keys == {"dummy-key-of-the-test"} and seen[-1]["query"] == "price [redacted]"


@given(st.integers(1, 300), st.integers(0, 8))
def test_a_chunk_needs_98_percent_of_its_lines(true, false):
    lines = [f"line {number}" for number in range(true)]
    assert confirm.matches([*lines, " ", *["line 0"] * false], lines) == (49 * false <= true)


def test_the_providers_file_is_taken_from_the_flag_before_the_environment(shop, tmp_path, monkeypatch):
    config = {
        "schema_version": "issue_fix_repository_memory_provider_config_v0",
        "provider": "openviking",
        "namespace": "public-repository",
        "visibility": "public",
        "scope_ref": "viking://resources/public-repository/shop/main",
        "writeback_scope_ref": "viking://resources/public-repository/shop/outcomes/<git-revision>",
        "peer_scope": "fixer",
    }
    (tmp_path / "provider.json").write_text(json.dumps(config), encoding="utf-16")
    monkeypatch.setenv(settings.CONFIG_VARIABLE, str(tmp_path / "provider.json"))
    loaded = settings.load(Settings())
    assert (loaded.enabled, loaded.provider, loaded.max_results) == (True, "openviking", 3)
    assert not loaded.writeback_enabled
    assert not settings.load(Settings(), '{"enabled": false}').enabled


@pytest.mark.parametrize(
    "config",
    [
        {"visibility": "private"},
        {"url": "http://127.0.0.1:1"},
        {"scope_ref": "viking://resources/../user"},
        {"revision_policy": "pinned"},
        {"revision_policy": "pinned", "repository_revision": "a" * 40, "scope_ref": "viking://resources/main"},
    ],
)
def test_a_wrong_providers_file_is_refused(store, tmp_path, config):
    with pytest.raises(UsageError, match="not in the expected form"):
        open_memory(store, Settings(), "goal", "case", Repo(tmp_path), None, json.dumps(config))


@pytest.mark.parametrize(
    "spelling",
    [
        "git:Forge.invalid/Owner/Shop",
        "git:forge.invalid:3000/owner/shop",
        "https://bot:dummy@forge.invalid/owner/shop.git/",
        "git@forge.invalid:owner/shop.git",
        "git://forge.invalid/owner/shop",
        "ssh://git@forge.invalid:2222/owner/shop.git\n",
    ],
)
def test_every_spelling_of_a_repository_is_one_identity(spelling):
    assert settings.canonical(spelling) == "forge.invalid/owner/shop"


def test_odd_files_and_messages_do_not_stop_the_index(shop):
    (shop.folder / "link.py").symlink_to("shop/money.py")
    repos.git(shop.folder, "commit", "--allow-empty", "--allow-empty-message", "-m", "")
    shop.commit({"huge.py": "round_price\n" * 100_000, "new\nline.py": "round_price", "old.py": b"\xff round_price"})
    found = {hit.path for hit in shop.recall("round price").hits}
    assert found == {"shop/money.py", "old.py"}
