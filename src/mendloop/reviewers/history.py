"""Who wrote and who reviewed the commits up to a base, read from git once and then from a cache."""

import contextlib
import re
from collections.abc import Sequence
from pathlib import Path

import msgspec
from msgspec import Struct

from mendloop.git.repo import Repo
from mendloop.kernel import files
from mendloop.kernel.home import Home, digest

DEPTH = 4000
# Files that the recent commits hardly touch are looked up further back, within these bounds.
_ENOUGH = 10
_OLD_FILES = 20
_OLD_COMMITS = 50

_TRAILER = re.compile(
    r"^[ \t]*(reviewed[- ]by|reviewers?|acked-by|approved-by|reviewed-and-tested-by|co-authored-by)"
    r":(.*(?:(?:(?<=,)\n|(?<!>)\n[ \t]+)(?![ \t]*[\w-]+:).+)*)",
    re.IGNORECASE | re.MULTILINE,
)
_ONE_PERSON = re.compile(r"[^<>,]*<[^<>]*>|[^<>,]+")
_LOG = (
    *("log", "--no-walk=unsorted", "--stdin", "-z", "--name-status", "--root", "--diff-merges=first-parent", "-l200"),
    *("--no-show-signature", "--no-notes", "--no-relative", "--no-color", "--encoding=UTF-8"),
    "--format=%H%n%P%n%ct%n%an <%ae>%n%B",
)


class Commit(Struct, array_like=True, gc=False):
    """One commit of the history. People are as git has them, `Name <address>`, until `People` resolves them."""

    id: str
    time: int
    authors: tuple[str, ...]
    """Its author and co-authors. The author of a merge is left out."""
    reviewers: tuple[str, ...]
    paths: tuple[str, ...]
    renames: tuple[tuple[str, str], ...] = ()


class History(Struct):
    commits: list[Commit]
    """Newest first."""
    notes: list[str]


class _Cache(Struct):
    commits: dict[str, Commit] = {}
    lists: dict[str, list[str]] = {}
    """What `git rev-list` last answered."""


def read(repo: Repo, home: Home, base: str, paths: Sequence[str]) -> History:
    """Read the history up to `base`. `repo` is the git directory; `paths` are the changed files that `base` has."""
    file = home.path("cache", f"reviewers-1 {repo.path}")
    cache = _load(file)
    shallow = repo.path / "shallow"
    # To git, the oldest commits of a shallow clone seem to have written every file.
    cut = set(shallow.read_text("ascii").split()) if shallow.exists() else set()
    kept = _Cache()

    def take(*question: str) -> list[str]:
        key = digest(str((question, sorted(cut))))
        ids = kept.lists[key] = cache.lists[key] if key in cache.lists else repo.text("rev-list", *question).split()
        wanted = [commit for commit in ids if commit not in cut]
        known = cache.commits | log(repo, [commit for commit in wanted if commit not in cache.commits])
        kept.commits |= {commit: known[commit] for commit in wanted}
        return ids

    recent = take(f"--max-count={DEPTH}", base, "--")
    changed = set(paths)
    relevant = sum(not changed.isdisjoint(commit.paths) for commit in kept.commits.values())
    if len(recent) == DEPTH and changed and relevant < _ENOUGH:
        take(f"--max-count={_OLD_COMMITS}", recent[-1], "--", *sorted(changed)[:_OLD_FILES])
    if kept.lists != cache.lists:
        with contextlib.suppress(OSError):
            home.folder("cache")
            files.write_whole(file, msgspec.msgpack.encode(kept))
    lack = (
        f"This clone is shallow: it lacks who wrote and reviewed all but its last {len(kept.commits)} commit(s);"
        " `git fetch --unshallow` brings that."
    )
    return History(list(kept.commits.values()), [lack] if cut.intersection(recent) else [])


def _load(file: Path) -> _Cache:
    try:
        return msgspec.msgpack.decode(file.read_bytes(), type=_Cache)
    except (OSError, ValueError):
        return _Cache()


def log(repo: Repo, ids: Sequence[str]) -> dict[str, Commit]:
    if not ids:
        return {}
    listing = "\n".join(ids).encode()
    # Inexact renames need old contents, which a partial clone lacks and must not download one commit at a time.
    done = repo.attempt(*_LOG, "-M", stdin=listing, env={"GIT_ALLOW_PROTOCOL": "none"})
    output = repo.run(*_LOG, "-M100%", stdin=listing) if done.returncode else done.stdout
    fields = iter(output.decode(errors="replace").split("\0")[:-1])
    entries: list[tuple[str, list[str], list[tuple[str, str]]]] = []
    for field in fields:
        if len(field) > 5:  # longer than any status, such as "\nR100"
            entries.append((field, [], []))
            continue
        _, paths, renames = entries[-1]
        paths.append(next(fields))
        if "R" in field:
            renames.append((paths.pop(), next(fields)))
            paths.append(renames[-1][1])
    return {commit.id: commit for commit in (_commit(*entry) for entry in entries)}


def _commit(header: str, paths: list[str], renames: list[tuple[str, str]]) -> Commit:
    commit, parents, time, author, message = header.split("\n", 4)
    authors = [] if " " in parents else [author]
    reviewers = list[str]()
    for trailer, value in _TRAILER.findall(message.replace("\r", "")):
        (authors if trailer.lower() == "co-authored-by" else reviewers).extend(_people(value))
    return Commit(commit, int(time or 0), tuple(authors), tuple(reviewers), tuple(paths), tuple(renames))


def _people(value: str) -> list[str]:
    value = re.sub(r"(^|,|>) ?and |(?<=\w) (?=@\w)(?!.*<)", r"\1,", " ".join(value[:2000].split()))
    people = (person.strip(" .;") for person in _ONE_PERSON.findall(value))
    return [person for person in people if person[:1].isalpha() or "@" in person]
