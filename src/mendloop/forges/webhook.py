"""Signed webhooks from either forge. A delivery only triggers a poll, so nothing but its repository is read."""

import hmac
from collections.abc import Mapping

import msgspec

from mendloop.forges.wire import RepoName


class _Delivery(msgspec.Struct):
    repository: RepoName


def verified_repo(secret: str, headers: Mapping[str, str], body: bytes) -> str | None:
    """Return the `owner/name` that a delivery is about, or None unless it is correctly signed."""
    given = next((value for name, value in headers.items() if name.lower() == "x-hub-signature-256"), "")
    expected = "sha256=" + hmac.new(secret.encode(), body, "sha256").hexdigest()
    if not (secret and given.isascii() and hmac.compare_digest(given, expected)):
        return None
    try:
        return msgspec.json.decode(body, type=_Delivery).repository.full_name
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return None
