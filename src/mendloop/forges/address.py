"""Which repository, issue or pull request a person means. This needs no token and no network."""

import os
import re
from pathlib import Path
from typing import Literal
from urllib.parse import urlsplit

from msgspec import Struct

from mendloop.forges.model import RepoRef
from mendloop.kernel.errors import UsageError

GITHUB = "https://github.com"

_SLUG = r"(?P<owner>\w[\w.-]{0,99})/(?P<name>(?!\.\.?(?:[/#]|$))[\w.-]{1,100}?)(?:\.git)?"
_NUMBER = r"0*(?P<number>[1-9]\d{0,8})"
_SHORT = re.compile(rf"(?:{_SLUG}/?)?(?: *#{_NUMBER})?", re.ASCII)
_PAGE = re.compile(
    rf"/{_SLUG}(?:/(?P<section>issues|pulls?)/{_NUMBER}(?:[/.].*)?|/(?!(?:issues|pulls?)/.).*)?", re.ASCII | re.I
)
_SCP = re.compile(r"(?:[\w.-]+@)([\w.-]+):/?(.+)")
_HINT = "give an issue's URL, or `owner/repo#123`"


class Address(Struct, frozen=True):
    repo: RepoRef
    number: int | None = None
    is_pull: bool = False


class _Place(Struct, frozen=True):
    scheme: str
    host: str
    port: int | None
    path: str
    fragment: str


def parse(text: str, clone: Path | None = None) -> Address:
    text = text.strip().strip("<>\"'`\ufeff\u200b").strip().rstrip(".,;)>")
    short = _SHORT.fullmatch(text)
    if not text or not short or any(server.endswith(f"//{short['owner']}".lower()) for _, server in servers()):
        return _from_url(text)
    number = int(short["number"]) if short["number"] else None
    remotes = _remotes(clone) if clone else []
    if not short["owner"]:
        if not remotes:
            raise UsageError(f"`{text}` needs a clone with a remote on a known forge; {_HINT}.")
        return Address(remotes[0], number)
    slug = f"{short['owner']}/{short['name']}".lower()
    named = next((remote for remote in remotes if remote.slug.lower() == slug), None)
    return Address(named or RepoRef(*servers()[0], short["owner"], short["name"]), number)


def origin(clone: Path) -> RepoRef | None:
    """Return the repository that a clone works on: its `upstream` remote, else `origin`, else any on a known forge."""
    return next(iter(_remotes(clone)), None)


def servers() -> list[tuple[Literal["gitea", "github"], str]]:
    """List the forges that we know of. The first is the default."""
    known: list[tuple[Literal["gitea", "github"], str | None]] = [
        ("gitea", configured("GITEA_URL")),
        ("github", configured("GH_HOST")),
        ("github", GITHUB),
    ]
    return [(kind, server) for kind, server in known if server]


def configured(variable: str) -> str | None:
    """Return the server that an environment variable names, in the form of `RepoRef.server`."""
    if not (value := os.environ.get(variable, "").strip().strip("\"'")):
        return None
    place = _split(value)
    if place is None or place.scheme not in ("", "http", "https"):
        raise UsageError(f"{variable} is not a web address; set it to one like https://git.example.com.")
    host = f"[{place.host}]" if ":" in place.host else place.host
    port = f":{place.port}" if place.port else ""
    return f"{place.scheme or 'https'}://{host}{port}{place.path.removesuffix('/api/v1')}"


def _from_url(text: str) -> Address:
    place = _split(text)
    if place is None or not place.path:
        raise UsageError(f"That is not the address of an issue or a repository; {_HINT}.")
    for kind, server in servers():
        if (path := _path_on(server, place)) is None:
            continue
        if not (page := _PAGE.fullmatch(path)):
            raise UsageError(f"That address on {server} names no issue or repository; {_HINT}.")
        numbered = page if page["number"] else re.fullmatch(_NUMBER, place.fragment, re.ASCII)
        number = int(numbered["number"]) if numbered else None
        is_pull = (page["section"] or "").lower().startswith("pull")
        return Address(RepoRef(kind, server, page["owner"], page["name"]), number, is_pull)
    raise UsageError(
        f"That address on {place.host} is not on a forge that mendloop knows; "
        "set GITEA_URL to the server's address for Gitea, or GH_HOST for GitHub Enterprise."
    )


def _path_on(server: str, place: _Place) -> str | None:
    """Return the path below the server's own address, or None if the place is not on that server."""
    home = _split(server)
    if home is None or place.host.removeprefix("www.") != home.host.removeprefix("www."):
        return None
    if place.scheme in ("ssh", "git", "git+ssh"):  # these have a port of their own, and no sub-path
        return place.path
    if place.port == home.port and place.path.lower().startswith(f"{home.path.lower()}/"):
        return place.path[len(home.path) :]
    return None


def _split(text: str) -> _Place | None:
    if scp := _SCP.fullmatch(text):
        text = f"ssh://{scp[1]}/{scp[2]}"
    try:
        url = urlsplit(text if re.match(r"[\w+]+://", text) else f"//{text}")
        port = None if url.port == {"http": 80}.get(url.scheme, 443) else url.port
    except ValueError:
        return None
    if not re.fullmatch(r"[\w.:-]{1,253}", url.hostname or "") or re.search(r"\s", text):
        return None
    return _Place(url.scheme, url.hostname or "", port, url.path.rstrip("/"), url.fragment)


def _remotes(clone: Path) -> list[RepoRef]:
    from mendloop.git.repo import Repo

    servers()  # a broken setting is reported, not taken for an unknown remote
    listed = Repo(clone).attempt("config", "-z", "--get-regexp", r"^remote\..*\.url$").stdout
    urls = dict(entry.partition("\n")[::2] for entry in os.fsdecode(listed).split("\0")[:-1])
    found = []
    for key in sorted(urls, key=lambda key: (key != "remote.upstream.url", key != "remote.origin.url")):
        try:
            found.append(_from_url(urls[key]).repo)
        except UsageError:
            continue
    return found
