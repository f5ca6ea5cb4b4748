"""Ranking the files that a report is about: those that share its words, and those that similar commits changed."""

import math
import sqlite3
from collections import defaultdict

from msgspec import Struct

from mendloop.memory import terms
from mendloop.memory.index import TEXTS

# Fitted to the past fixes of other projects than those that the benchmark reports on.
_WEIGHTS = {"bodies": 5.1, "names": 2.5, "symbols": 1.7, "history": 1.6, "size": 0.43, "source": 4.1}

_POSTINGS = 12_000  # how many matches one table may have to score, which bounds the time of a query
_CANDIDATES = 150
_LIKE_COMMITS = 40


class Ranking(Struct):
    files: list[str]
    commits: list[str]


def rank(db: sqlite3.Connection, query: str) -> Ranking:
    commits = _search(db, "messages", query, _LIKE_COMMITS)
    signals = {table: _search(db, table, query, _CANDIDATES) for table in TEXTS} | {"history": _history(db, commits)}
    scores = {}
    for number in set().union(*signals.values()):
        path, size = db.execute("SELECT path, size FROM files WHERE id = ?", (number,)).fetchone()
        features = {name: found.get(number, 0.0) for name, found in signals.items()}
        features |= {"size": math.log(size), "source": terms.role(path) == "source"}
        scores[path] = sum(_WEIGHTS[name] * value for name, value in features.items())
    hashes = [db.execute("SELECT hash FROM commits WHERE id = ?", (number,)).fetchone()[0] for number in commits]
    return Ranking(sorted(scores, key=lambda path: (-scores[path], path)), hashes)


def _history(db: sqlite3.Connection, commits: dict[int, float]) -> dict[int, float]:
    votes: dict[int, float] = defaultdict(float)
    sql = "SELECT id, share FROM touches JOIN files USING (path) WHERE commit_id = ? AND size > 0"
    for number, likeness in commits.items():
        for file, share in db.execute(sql, (number,)):
            votes[file] += likeness**2 * share
    return {file: math.sqrt(vote) for file, vote in votes.items()}


def _search(db: sqlite3.Connection, table: str, query: str, limit: int) -> dict[int, float]:
    """Return the best rows' BM25 scores, as shares of the best. The first line is a title, and counts twice."""
    sql = f"SELECT COUNT(*) FROM (SELECT 1 FROM {table} WHERE {table} MATCH ? LIMIT {_POSTINGS // 4})"
    matches = {term: db.execute(sql, (terms.any_of([term]),)).fetchone()[0] for term in terms.of_query(query)}
    title = terms.count(query.strip().partition("\n")[0])
    chosen: list[str] = []
    cost = 0
    for term in sorted(matches, key=lambda term: matches[term] / (4 if term in title else 1)):
        cost += matches[term]
        if matches[term] and cost <= _POSTINGS and (matches[term] < _POSTINGS // 4 or not chosen):
            chosen += [term] * (2 if term in title else 1)
    if not chosen:
        return {}
    sql = f"SELECT rowid, bm25({table}) AS score FROM {table} WHERE {table} MATCH ? ORDER BY score LIMIT {limit}"
    rows = db.execute(sql, (terms.any_of(chosen),)).fetchall()
    return {number: score / rows[0][1] for number, score in rows}
