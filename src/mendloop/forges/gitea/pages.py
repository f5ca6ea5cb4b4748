"""What Gitea serves only to its own web pages. Those take no token, so a private repository gives None throughout."""

import re
from datetime import datetime

import msgspec

from mendloop.forges.http import Api, T
from mendloop.forges.model import RepoRef
from mendloop.kernel.errors import RefusedError


class _Revision(msgspec.Struct):
    name: str


class _History(msgspec.Struct):
    results: list[_Revision] | None


class _Overview(msgspec.Struct):
    edited: dict[int, int] = msgspec.field(name="editedHistoryCountMap")


def body_edits(api: Api, repo: RepoRef, number: int) -> list[float] | None:
    """Return the times at which an issue's body was edited, or None if they cannot be read."""
    if (history := _history(api, repo, number, "list", _History)) is None:
        return None
    # Each is a line of HTML, newest first, and the last is the text's creation.
    found = [re.search(r' datetime="(\d{4}-[\d:TZ+-]+)"', each.name) for each in history.results or ()][:-1]
    return [datetime.fromisoformat(match[1]).timestamp() for match in found if match] if all(found) else None


def edited_comments(api: Api, repo: RepoRef, number: int) -> set[str] | None:
    overview = _history(api, repo, number, "overview", _Overview)
    return {str(comment) for comment in overview.edited} if overview else None


def job_log(api: Api, repo: RepoRef, url: str) -> str | None:
    """Fetch the log of an Actions job. Only its numbers are taken from the address, which any writer can set."""
    job = re.search(r"/actions/runs/\d+/jobs/\d+$", url)
    text = api.log(f"{repo.url}{job[0]}/logs") if job else None
    return None if text is None or text.startswith("<!DOCTYPE") else text


def _history(api: Api, repo: RepoRef, number: int, view: str, shape: type[T]) -> T | None:
    try:
        answer = api.request("GET", f"{repo.url}/issues/{number}/content-history/{view}")
        return msgspec.json.decode(answer.body, type=shape)
    except (RefusedError, msgspec.DecodeError):  # the latter is a page that asks us to sign in
        return None
