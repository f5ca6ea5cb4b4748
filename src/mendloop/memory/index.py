"""A full-text index of one repository's files and recent commits. It is a cache: deleting it loses nothing."""

import re
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from mendloop.git.repo import Repo
from mendloop.memory import checkout, terms

FILE = "index-1.db"  # a change of schema or of terms takes a new name
TEXTS = ("bodies", "names", "symbols")

_COMMITS = 5000
_SWEEPING = 12  # a commit that touches more files than this says little about any of them
_BATCH = 200
_SCHEMA = """
CREATE TABLE IF NOT EXISTS state (revision TEXT);
CREATE TABLE IF NOT EXISTS files (id INTEGER PRIMARY KEY, path TEXT UNIQUE, blob TEXT, size INTEGER);
CREATE TABLE IF NOT EXISTS commits (id INTEGER PRIMARY KEY, hash TEXT UNIQUE);
CREATE TABLE IF NOT EXISTS touches (commit_id INTEGER, path TEXT, share REAL, PRIMARY KEY (commit_id, path));
""" + "".join(
    f"CREATE VIRTUAL TABLE IF NOT EXISTS {name} USING fts5(terms, tokenize = porter);" for name in (*TEXTS, "messages")
)
_DEFINITION = re.compile(
    r"^[ \t]*(?:\w+ ){0,3}(?:def|class|function|func|fn|type|struct|interface|enum|trait) (?:\([^)\n]{0,80}\) )?(\w+)"
    r"|^(?:\w[\w *]{0,80}[ *])?(\w+)\(",
    re.MULTILINE,
)


@contextmanager
def opened(folder: Path, deadline: float) -> Iterator[sqlite3.Connection]:
    """Open the index under a lock, so that cases at different commits use it one at a time."""
    from filelock import FileLock

    with FileLock(folder / "lock", timeout=max(deadline - time.monotonic(), 0)):
        db = sqlite3.connect(folder / FILE)
        try:
            db.executescript(_SCHEMA)
            yield db
        finally:
            db.close()


def update(db: sqlite3.Connection, repo: Repo, revision: str, deadline: float) -> tuple[int, bool]:
    """Move the index to a commit, forwards or back. Return how many files and commits were read, and if that was all.

    Each batch is kept, so what the deadline cuts short goes on at the next call.
    """
    if db.execute("SELECT revision FROM state").fetchone() == (revision,):
        return 0, True
    blobs = checkout.listing(repo, revision)
    hashes = repo.text("rev-list", "--no-merges", f"--max-count={_COMMITS}", revision, "--").split()
    with db:
        db.execute("DELETE FROM state")
        kept_files = _drop_files(db, blobs)
        kept_commits = _drop_commits(db, set(hashes))
    paths = sorted(blobs.keys() - kept_files, key=lambda path: (terms.role(path) != "source", path))
    commits = [name for name in hashes if name not in kept_commits]
    work = [partial(_add_files, db, repo, {path: blobs[path] for path in batch}) for batch in _batches(paths)]
    work += [partial(_add_commits, db, repo, batch) for batch in _batches(commits)]
    done = 0
    for add in work:
        if time.monotonic() > deadline:
            return done, False
        with db:
            done += add()
    with db:
        db.execute("INSERT INTO state VALUES (?)", (revision,))
    return done, True


def _batches(names: list[str]) -> list[list[str]]:
    return [names[start : start + _BATCH] for start in range(0, len(names), _BATCH)]


def _drop_files(db: sqlite3.Connection, blobs: dict[str, str]) -> set[str]:
    rows = db.execute("SELECT id, path, blob FROM files").fetchall()
    gone = [(number,) for number, path, blob in rows if blobs.get(path) != blob]
    for table in ("files", *TEXTS):
        db.executemany(f"DELETE FROM {table} WHERE rowid = ?", gone)
    return {path for _, path, blob in rows if blobs.get(path) == blob}


def _drop_commits(db: sqlite3.Connection, hashes: set[str]) -> set[str]:
    rows = db.execute("SELECT id, hash FROM commits").fetchall()
    gone = [(number,) for number, name in rows if name not in hashes]
    for table, key in (("commits", "id"), ("messages", "rowid"), ("touches", "commit_id")):
        db.executemany(f"DELETE FROM {table} WHERE {key} = ?", gone)
    return {name for _, name in rows}


def _add_files(db: sqlite3.Connection, repo: Repo, blobs: dict[str, str]) -> int:
    found = checkout.contents(repo, list(blobs.values()))
    for path, blob in blobs.items():
        text = checkout.text(found.get(blob, b""))
        number = db.execute("INSERT INTO files VALUES (NULL, ?, ?, ?)", (path, blob, len(text))).lastrowid
        if text:
            symbols = " ".join(map("".join, _DEFINITION.findall(text))) if terms.role(path) != "aside" else ""
            for table, words in zip(TEXTS, (text, f"{path} {path.rpartition('/')[2]}", symbols), strict=True):
                db.execute(f"INSERT INTO {table} (rowid, terms) VALUES (?, ?)", (number, terms.document(words)))
    return len(blobs)


def _add_commits(db: sqlite3.Connection, repo: Repo, hashes: Sequence[str]) -> int:
    for name, message, paths in log(repo, hashes):
        number = db.execute("INSERT INTO commits VALUES (NULL, ?)", (name,)).lastrowid
        if 0 < len(paths) <= _SWEEPING:
            share = 1 / max(sum(terms.role(path) == "source" for path in paths), 1)
            words = terms.document(message.partition("\n")[0] + "\n" + message[:2000])
            db.execute("INSERT INTO messages (rowid, terms) VALUES (?, ?)", (number, words))
            db.executemany("INSERT OR IGNORE INTO touches VALUES (?, ?, ?)", [(number, path, share) for path in paths])
    return len(hashes)


def log(repo: Repo, hashes: Sequence[str]) -> Iterator[tuple[str, str, list[str]]]:
    """Yield the hash, message and paths of each commit. The message is without its trailers, which name people."""
    options = ("--no-walk=unsorted", "--stdin", "-z", "--name-only", "--no-renames", "--no-show-signature")
    output = repo.run("log", *options, "--format=%x00%x00%H %B", stdin="\n".join(hashes).encode())
    for entry in re.split(r"(?<!\0)\0{2,}+(?=[0-9a-f]{40,64} )", output.decode(errors="replace"))[1:]:
        head, *paths = entry.split("\0")
        name, message = head.split(" ", 1)
        message = re.sub(r"(?m)(?<=\n)(\w+(-\w+)+|Refs?|Fixes|Cc): .*\n?", "", message)
        yield name, message, [path.lstrip("\n") for path in paths if path]
