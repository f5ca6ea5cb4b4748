"""What every provider must do. The real server's tests share one start, so they are all in this file."""

import io
import zipfile

import httpx
import pytest

from mendloop.memory import cards
from tests.support import openviking

REAL = pytest.mark.openviking
SYMPTOM = "The invoice total is a cent too low"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with openviking.real_server(tmp_path_factory.mktemp("openviking")) as running:
        yield running


@pytest.fixture(params=["embedded", pytest.param("openviking", marks=REAL)])
def shop(request, shop):
    if request.param == "openviking":
        shop.use_server(*request.getfixturevalue("server"))
        shop.settings["timeout_seconds"] = 60
    return shop


def files(recall):
    return {hit.path: hit.text for hit in recall.hits if hit.kind == "file"}


def test_files_are_found_and_only_ever_shown_as_the_commit_has_them(shop):
    assert shop.sync().status == "completed"
    assert next(iter(files(shop.recall("send mail to a recipient")))) == "shop/mail queue.go"
    recall = shop.recall("round price amount")
    assert (recall.status, recall.stale, recall.retrieved) == ("completed", 0, len(recall.hits))
    assert next(iter(files(recall).items())) == (
        "shop/money.py",
        "1: def round_price(amount):\n2:     return int(amount * 100) / 100",
    )

    shop.commit({"shop/money.py": "def round_price(amount):\n    return round(amount, 2)\n"})
    assert "* 100" not in str(shop.recall("round price amount").hits)
    assert shop.sync().status == "completed"
    assert "round(amount, 2)" in files(shop.recall("round price amount"))["shop/money.py"]
    assert shop.sync().written == 0

    shop.commit({"shop/money.py": None})
    assert "shop/money.py" not in files(shop.recall("round price amount"))


def test_a_card_guides_only_while_its_files_are_unchanged(shop):
    learned = shop.learn()
    assert (learned.status, learned.reason) == ("written", "")
    assert shop.learn().status == "unchanged"
    (hit,) = (hit for hit in shop.recall(SYMPTOM).hits if hit.kind == "card")
    assert (hit.id, hit.path) == (learned.card, "shop/money.py")
    assert "Root cause: Truncating a binary float" in hit.text

    shop.commit({"shop/dates.py": "unrelated = 1\n"})
    assert shop.cards_for(SYMPTOM) == [learned.card]
    shop.commit({"shop/money.py": "rewritten = 1\n"})
    assert shop.cards_for(SYMPTOM) == []
    assert shop.events("memory_recalled")[-1]["stale"] == 1


def test_audit_facts_and_refuted_cards_never_guide(shop):
    assert shop.learn(None, number=2, paths=["shop/money.py"]).status == "written"
    wrong, right = shop.learn(number=3).card, shop.learn(number=4).card
    cards.refute(shop.store, wrong)
    assert shop.cards_for(SYMPTOM) == [right]


def test_a_query_is_only_ever_words(shop):
    for query in ('"round" OR NEAR(price *', "金额 少了 一分", "\0\udc80 ' --", "round " * 50_000, " "):
        assert shop.recall(query).status == "completed"


@pytest.mark.parametrize("shop", [pytest.param("openviking", marks=REAL)], indirect=True)
def test_chunks_that_the_server_made_itself_lead_back_to_their_file(shop):
    guide = "# Guide\n" + "".join(
        f"## {topic}\n" + "".join(f"{f'{topic} step {step} is explained. ' * 8}Done.\n" for step in range(20))
        for topic in ("Refunds", "Shipping")
    )
    shop.commit({"docs/guide.md": guide})
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as zipped:
        zipped.writestr("docs/guide.md", guide)
        zipped.writestr("shop/money.py", shop.files["shop/money.py"])
    with httpx.Client(base_url=f"{shop.settings['url']}/api/v1", trust_env=False, timeout=120) as client:
        upload = client.post("/resources/temp_upload", files={"file": ("shop.zip", archive.getvalue())}).json()
        added = {"temp_file_id": upload["result"]["temp_file_id"], "to": shop.scope, "wait": True}
        client.post("/resources", json=added).raise_for_status()
    assert "Shipping step" in files(shop.recall("shipping is explained"))["docs/guide.md"]
