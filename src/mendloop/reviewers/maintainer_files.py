"""Reading the MAINTAINERS and OWNERS files that projects keep, in their common shapes, as maintainer maps."""

import posixpath
import re
from collections.abc import Collection, Iterator

from mendloop.reviewers.maps import MapRoute
from mendloop.reviewers.people import HANDLE, LOGIN

NAME = re.compile(r"\A(?:(.*)/)?(?:OWNERS|(?i:MAINTAINERS(?:\.md|\.rst|\.txt)?))")

_HANDLES = re.compile(rf"(?<![\w/.])@({HANDLE})|https://github\.com/({LOGIN})/?(?![\w/.-])")
_SIGNATURE = re.compile(r"(\w[^<>|:*,()\[\]]{0,80})?<([^<>\s@]+@[^<>\s]+)>|([\w.+-]{1,64}@[\w-]+\.[\w.-]+)")
_HEADING = re.compile(r"#+ .*|[\w .-]+:|\*\*[^*]+\*\*:?")
_FORMER = re.compile(r"emerit|former|alumni|retired|inactive|past maintainer|previous maintainer", re.IGNORECASE)


def scope_of(file: str) -> str:
    """Return the folder that a maintainer file applies to."""
    folder = posixpath.dirname(file)
    return "" if folder in (".github", ".gitea") or (folder == "docs" and not file.endswith("OWNERS")) else folder


def parse(file: str, text: str, tree: Collection[str]) -> tuple[list[MapRoute], set[str]]:
    """Return the file's routes, and the people who it says have left."""
    scope = scope_of(file)
    if any(map(_is_section, text.split("\n\n"))):
        return list(_sections(text, scope)), set()
    routes = []
    everyone = list[str]()
    former = set[str]()
    for heading, line in _under_headings(text):
        people = _people(line) or _yaml_logins(heading, line)
        paths = (
            [path for word in re.findall(r"[\w./*-]+", line) if (path := _path(word, line, scope, tree))]
            if people
            else []
        )
        if _FORMER.search(heading) or _FORMER.search(line):
            former.update(people)
        elif paths:
            routes += [MapRoute(path, "path_glob", f"/{path}", tuple(people)) for path in paths]
        else:
            everyone += people
    # Those listed for the whole repository are a fallback: the list says nothing of who knows what.
    routes.append(
        MapRoute(scope or "everything", "path_prefix" if scope else "repository_fallback", scope, tuple(everyone))
    )
    return routes, former.difference(*(route.primary_reviewers for route in routes))


def _is_section(paragraph: str) -> bool:
    person = re.search(r"^[MR]:\s", paragraph, re.MULTILINE)
    return bool(person and re.search(r"\nF:\s", paragraph[person.end() :]))


def _sections(text: str, scope: str) -> Iterator[MapRoute]:
    """Parse the Linux kernel's form: paragraphs of `M:` maintainers, `R:` reviewers and `F:` files."""
    for paragraph in re.split(r"\n\s*\n", text):
        fields = re.findall(r"^([MRF]):\s++(.*\S)", paragraph, re.MULTILINE)
        people = tuple(person for tag, value in fields if tag != "F" for person in _people(value[:1000]))
        for pattern in (posixpath.join(scope, value) for tag, value in fields if tag == "F" and people):
            if not pattern.strip("*/"):
                yield MapRoute("everything", "repository_fallback", None, people)
            elif "[" not in re.sub(r"\[\w+\]", "", pattern):
                yield MapRoute(pattern, "path_glob", f"/{pattern}", people)


def _under_headings(text: str) -> Iterator[tuple[str, str]]:
    heading = ""
    lines = [line.strip()[:1000] for line in text.split("\n")]
    for line, following in zip(lines, [*lines[1:], ""], strict=True):
        if _HEADING.fullmatch(line) or re.fullmatch(r"===+|---+", following):
            # A comment inside a YAML list does not end the list.
            heading = heading if line.startswith("#") and re.fullmatch(r"[a-z_]+:", heading) else line
        elif not line.startswith(("#", "per-file")):
            yield heading, line


def _people(line: str) -> list[str]:
    """Return a line's handles or, if it has none, its names with addresses."""
    if handles := [f"@{mention or link}" for mention, link in _HANDLES.findall(line)]:
        return list(dict.fromkeys(handles))
    return [bare or f"{name.strip()} <{address}>" for name, address, bare in _SIGNATURE.findall(line)]


def _yaml_logins(heading: str, line: str) -> list[str]:
    """Return the login on a line of a Kubernetes OWNERS file's lists."""
    item = re.fullmatch(rf"-\s+['\"]?({LOGIN})['\"]?\s*(#.*)?", line)
    return [f"@{item[1]}"] if item and re.fullmatch(r"(emeritus_)?(approvers|reviewers):", heading) else []


def _path(word: str, line: str, scope: str, tree: Collection[str]) -> str | None:
    """Return the path that a word names, if the word is set as code or has a slash, and the repository has it."""
    path = posixpath.join(scope, word.removeprefix("./").strip("/"))
    stem = path.partition("*")[0].rstrip("/")
    return path if ("/" in word or f"`{word}`" in line) and stem in tree else None
