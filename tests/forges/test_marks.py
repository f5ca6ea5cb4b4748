import hmac

from hypothesis import given
from hypothesis import strategies as st

from mendloop.forges import marks, webhook
from mendloop.forges.model import RepoRef

REPO = RepoRef("gitea", "https://git.example", "acme", "app")


@given(st.text(), st.text(), st.text())
def test_only_the_last_marker_counts(body, purpose, other):
    text = marks.mark(marks.mark(body, other), purpose) + "\r\n"
    assert marks.is_marked(text) and marks.is_marked(text, purpose)
    assert marks.is_marked(text, other) == (other == purpose)
    assert not marks.is_marked(text + "more")


def test_closing_keywords():
    text = f"Fixes #1, #2. closed: Acme/app#3 resolves other/app#4 prefixes #5 修复 #6 fix {REPO.url}/issues/7"
    assert marks.closes(text, REPO) == [1, 3, 7]


def test_a_delivery_needs_a_secret_a_signature_and_a_repository():
    def verified(secret, body, signature=None):
        signature = signature or "sha256=" + hmac.new(secret.encode(), body, "sha256").hexdigest()
        return webhook.verified_repo(secret, {"X-Hub-Signature-256": signature}, body)

    body = b'{"repository": {"full_name": "acme/app"}}'
    assert verified("secret", body) == "acme/app"
    assert verified("", body) is verified("secret", body, "é") is verified("secret", b"{}") is None
    assert webhook.verified_repo("secret", {}, body) is None
