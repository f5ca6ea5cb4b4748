import json

import pytest
from msgspec.structs import replace

from mendloop.git.repo import Repo
from mendloop.kernel import grants
from mendloop.kernel.errors import UsageError
from mendloop.memory import cards, supplied
from tests.support import repos
from tests.support.cli import call

SYMPTOM = "The invoice total is a cent too low"
KNOWLEDGE = {
    "symptom_signature": "Totals on an invoice are one cent too low",
    "reproduction_contract": "Round 0.29",
    "root_cause": "Truncation",
    "violated_invariant": "Nearest cent",
    "repair_pattern": "Round",
    "validation_contract": "A test",
    "applicability": "Prices",
    "non_applicability": "Tax",
    "verification_references": ["shop/money.py"],
}
CARD = KNOWLEDGE | {
    "confidence": "high",
    "affected_modules": ["shop"],
    "invalidation_conditions": ["Prices become decimals"],
    "revalidation_contract": "Run the test",
    "current_checkout_verification_required": True,
}


def kept(shop):
    return cards.CARDS.all(shop.store)


def test_nothing_is_written_without_the_grant(shop, scripted):
    grants.revoke(shop.store, shop.goal, ["memory_write"])
    assert shop.learn().reason == "grant_missing"
    assert not kept(shop) and not scripted.calls


def test_each_rule_blocks_before_the_server_is_called(shop, scripted):
    other_scope = {"writeback_scope_ref": f"viking://resources/shop/outcomes/{'a' * 40}"}
    for reason, learned in (
        ("not_finished", shop.learn(stage="closed")),
        ("not_finished", shop.learn(validated=False)),
        ("commit_not_in_revision", shop.learn(commit="b" * 40)),
        ("revision_unavailable", shop.learn(revision="--all")),
        ("writeback_disabled", shop.learn(settings={"writeback_enabled": False})),
        ("writeback_scope_mismatch", shop.learn(settings=other_scope)),
        ("lesson_invalid", shop.learn(replace(shop.lesson, repair=" "))),
        ("lesson_invalid", shop.learn(replace(shop.lesson, repair="log\n" * 500))),
        ("lesson_invalid", shop.learn(replace(shop.lesson, files=["../secret", "/etc/hostname", "shop"]))),
        ("leak", shop.learn(replace(shop.lesson, repair="See /home/writer/shop/notes.txt"))),
    ):
        assert (learned.status, learned.reason) == ("blocked", reason)
    assert not kept(shop) and not scripted.calls


def test_after_a_squash_only_the_squash_commit_counts(shop):
    repos.git(shop.folder, "switch", "-qc", "fix")
    branch = shop.commit({"shop/money.py": "fixed = 1\n"}, "On the branch")
    repos.git(shop.folder, "switch", "-q", "main")
    squash = shop.commit({"shop/money.py": "fixed = 1\n"}, "Squashed")
    assert shop.learn(commit=branch).reason == "commit_not_in_revision"
    assert shop.learn(commit=squash).status == "written"


def test_the_same_card_is_a_no_op_and_another_never_overwrites(shop):
    commit, first = shop.head(), shop.learn()
    before = kept(shop)
    shop.commit({"CHANGELOG.md": "Later\n"})
    assert shop.learn(commit=commit) == cards.Learned("unchanged", card=first.card)
    assert shop.learn(replace(shop.lesson, root_cause="Something else"), commit=commit).reason == "conflict"
    assert kept(shop) == before and len(shop.events("memory_learned")) == 1


def test_a_card_that_is_already_on_the_server_is_not_overwritten(shop, scripted):
    scripted.before = lambda request, path, arguments: (200, {"result": "another"}) if "read" in path else None
    assert "another text" in shop.learn().detail
    assert "write" not in scripted.calls


@pytest.mark.parametrize("order", [1, -1])
def test_the_lesson_of_a_cases_later_commit_supersedes(shop, order):
    commits = [shop.head(), shop.commit({"CHANGELOG.md": "Again\n"})]
    ids = {commit: shop.learn(commit=commit).card for commit in commits[::order]}
    assert shop.cards_for(SYMPTOM) == [ids[commits[1]]]
    assert kept(shop)[ids[commits[0]]].status == "superseded"


def test_a_card_cites_its_files_and_the_changed_code(shop):
    lesson = replace(shop.lesson, files=["./tests/test_dates.py::test_parse_date", "https://forge.invalid/page"])
    card = shop.learn(lesson, paths=["CHANGELOG.md", "shop/money.py", "shop/deleted.py"]).card
    assert list(kept(shop)[card].digests) == ["shop/money.py", "tests/test_dates.py"]
    assert "forge.invalid/page" not in shop.stored()


def test_a_file_that_changed_between_the_fix_and_the_card_leaves_it_unverified(shop):
    fix = shop.head()
    shop.commit({"shop/money.py": "rewritten = 1\n"})
    assert shop.learn(commit=fix).status == "written"
    assert shop.cards_for(SYMPTOM) == []


def test_a_card_stays_with_its_repository(shop):
    shop.learn()
    shop.identity = "git:forge.invalid/other/fork"
    assert shop.cards_for(SYMPTOM) == []


def test_a_refuted_card_stays_refuted(shop):
    card = shop.learn().card
    assert call("memory", "refute", card).status == 0
    assert shop.learn().status == "unchanged"
    assert f"{card}  owner/shop#1  refuted" in call("memory", "cards").out
    assert call("memory", "refute", "nothing").status == 2


def test_both_json_forms_make_a_lesson(shop):
    assert shop.learn(supplied.lesson(KNOWLEDGE), stage="comment_published").status == "written"
    card = shop.learn(supplied.lesson(CARD), number=2, stage="triage_complete").card
    assert "Caveat: Void if: Prices become decimals" in kept(shop)[card].text()
    for wrong in (
        CARD | {"current_checkout_verification_required": False},
        KNOWLEDGE | {"confidence": "high"},
        KNOWLEDGE | {"transcript": "..."},
        KNOWLEDGE | {"schema_version": "issue_fix_repository_learning_card_input_v0"},
    ):
        with pytest.raises(UsageError):
            supplied.lesson(wrong)


def test_a_callers_read_result_is_confirmed_again(shop):
    card, seen = shop.learn().card, shop.head()
    shop.commit({"shop/dates.py": "rewritten = 1\n"})

    def result(path, status="confirmed", ref="viking://resources/x"):
        checked = {"verification_status": status, "verification_reference": path, "verification_revision": seen}
        return checked | {"memory_ref": ref, "summary": "HEARSAY", "decision_influence": ["patch"]}

    results = [result("shop/money.py"), result("shop/dates.py"), result("CHANGELOG.md", "refuted"), result("../x")]
    read = json.dumps({"provider": "any", "status": "completed", "results": [*results, result(None, ref=card)]})
    recall = supplied.read_result(shop.store, shop.goal, "case", Repo(shop.folder), "HEAD", read, "diagnosis")
    assert [hit.kind for hit in recall.hits] == ["file", "card"] and (recall.retrieved, recall.stale) == (5, 3)
    assert [event["hit"] for event in shop.events("memory_influenced")] == [hit.id for hit in recall.hits]
    assert "HEARSAY" not in f"{recall} {shop.stored()}"
    assert supplied.read_result(shop.store, shop.goal, "case", None, "HEAD", read, "diagnosis").confirmed == 0
