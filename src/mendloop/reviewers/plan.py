"""Who should review a change: gather the evidence from git and, if there is one, the forge, and rank it."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace

from mendloop.forges.base import Forge
from mendloop.forges.model import PastReview, RepoRef
from mendloop.git.repo import GitError, Repo
from mendloop.kernel.errors import MendloopError, UsageError
from mendloop.kernel.home import Home
from mendloop.kernel.inputs import read_json
from mendloop.reviewers import declared, familiarity, history, ranking
from mendloop.reviewers.history import Commit
from mendloop.reviewers.maps import Source, Sources
from mendloop.reviewers.people import LOGIN, People, Person, mailmap, signatures_in
from mendloop.reviewers.ranking import Candidate, ReviewerEvidence, SoleExpert
from mendloop.reviewers.settings import ReviewerSettings

T = TypeVar("T")

SHOWN = 10
PAST_REVIEWS = 100


class Hints(Struct, frozen=True, kw_only=True):
    """What the operator knows and the repository does not."""

    exclude: tuple[str, ...] = ()
    identities: dict[str, str] = {}
    sources: tuple[Source, ...] = ()
    departed_days: int = ReviewerSettings().departed_days

    @classmethod
    def load(
        cls,
        own: ReviewerSettings,
        exclude: Iterable[str] = (),
        sources: str | None = None,
        identities: str | None = None,
    ) -> "Hints":
        """Load the hints from the settings, with a command's arguments on top."""
        sources = sources or own.sources
        identities = identities or own.identity_map
        handles = read_json(identities, dict[str, str], "The identity map") if identities else {}
        handles = {name: handle.strip().removeprefix("@") for name, handle in handles.items()}
        if not all(re.fullmatch(LOGIN, handle) for handle in handles.values()):
            raise UsageError(
                'The identity map gives a handle for each git name, as in {"Git Name": "@handle"}; correct it.'
            )
        return cls(
            exclude=tuple(name.strip() for names in (*own.exclude, *exclude) for name in re.split(r",(?=\s*@)", names)),
            identities=handles,
            sources=read_json(sources, Sources, "The reviewer sources file").sources if sources else (),
            departed_days=own.departed_days,
        )


class Proposal(Struct, frozen=True, kw_only=True):
    """A change that wants a review."""

    repo: Repo
    """The git directory, so that nothing in a work tree, such as the change's own `.mailmap`, has a say."""
    base: str
    paths: dict[str, str]
    """Each changed file's name in the change, by its name at the base."""
    added: frozenset[str]
    authors: tuple[str, ...]
    notes: tuple[str, ...] = ()


class Plan(Struct, frozen=True, kw_only=True):
    base: str
    changed_files: int
    candidates: list[Candidate]
    teams: list[Candidate]
    sole_experts: list[SoleExpert]
    notes: list[str]


def propose(clone: Repo, base_ref: str, head_ref: str = "HEAD") -> Proposal:
    found = clone.attempt("rev-parse", "--git-common-dir")
    if found.returncode:
        raise UsageError(f"{clone.path} is not a git repository; name one with --repo-path.")
    repo = Repo((clone.path / os.fsdecode(found.stdout).rstrip("\r\n")).resolve(), {"GIT_DIR": "."})
    base = clone.resolve(base_ref)
    head = clone.resolve(head_ref)
    shallow = (repo.path / "shallow").exists()
    remedy = "this clone is shallow, so run `git fetch --unshallow`" if shallow else "fetch it or name another"
    if not base or not head:
        raise UsageError(f"There is no commit `{head_ref if base else base_ref}` here; {remedy}.")
    try:
        changes = repo.changes(repo.merge_base(base, head), head)
    except GitError:
        raise UsageError(f"The commit at which the change left `{base_ref}` is not here; {remedy}.") from None
    own = history.log(repo, repo.text("rev-list", "--no-merges", f"{base}..{head}", "--").split())
    return Proposal(
        repo=repo,
        base=base,
        paths={_readable(change.old_path or change.path): _readable(change.path) for change in changes},
        added=frozenset(_readable(change.path) for change in changes if change.status == "A"),
        authors=tuple({author for commit in own.values() for author in commit.authors}),
        notes=() if changes else (f"No committed file differs from `{base_ref}`, so only general activity counts.",),
    )


def make(
    home: Home, proposal: Proposal, hints: Hints, where: RepoRef | None = None, forge: Forge | None = None
) -> Plan:
    repo = proposal.repo
    base = proposal.base
    paths = proposal.paths
    now = float(repo.text("log", "-1", "--no-show-signature", "--format=%ct", base, "--"))
    past = history.read(repo, home, base, [path for path in paths if path not in proposal.added])
    maps = [source.as_map(now) for source in hints.sources]
    named = declared.read(repo, base, list(paths.values()), where.kind if where else None, maps)
    advice = _Advice(forge)
    commits = _with_reviews(past.commits, advice.get(lambda forge: forge.past_reviews(PAST_REVIEWS)) or [])
    load = advice.get(lambda forge: {login.lower(): count for login, count in forge.review_load().items()})
    claims = named.claims + advice.members(named.claims)
    signatures = signatures_in(commits) | {claim.signature for claim in claims} | {*proposal.authors}
    mapped = mailmap(repo, base, signatures)

    def weigh(
        identities: dict[str, str],
    ) -> tuple[People, ReviewerEvidence, list[tuple[Person, ranking.Source, float]]]:
        people = People(signatures, mapped, identities)
        authors = set(people.humans(proposal.authors))
        claimed = defaultdict(list)
        for claim in claims:
            claimed[people.find(claim.signature)].append(claim)
        evidence = ReviewerEvidence(
            paths=paths,
            claims=dict(claimed),
            history=familiarity.assess(commits, people, set(paths), authors, now),
            load=load,
            departed_days=hints.departed_days,
            link=lambda kind, name: _link(where, base, kind, name),
        )
        former = {p for p in map(people.find, named.former) if all(c.kind != "codeowners" for c in claimed.get(p, ()))}
        return people, evidence, ranking.order(evidence, former.union(authors, *map(people.named, hints.exclude)))

    people, evidence, ranked = weigh(hints.identities)
    if learnt := advice.logins(commits, people, [person for person, _, _ in ranked[:SHOWN] if not person.handle]):
        people, evidence, ranked = weigh(learnt | hints.identities)
    return Plan(
        base=base,
        changed_files=len(paths),
        candidates=[ranking.explain(evidence, *entry) for entry in [e for e in ranked if not e[0].team][:SHOWN]],
        teams=[ranking.explain(evidence, *entry) for entry in ranked if entry[0].team][:SHOWN],
        sole_experts=ranking.sole_experts(evidence),
        notes=[*proposal.notes, *past.notes, *named.notes, *advice.notes],
    )


class _Advice:
    """The evidence that a forge adds. It fails open: after an error, the plan goes on from git alone and says so."""

    def __init__(self, forge: Forge | None) -> None:
        self._forge = forge
        self.notes: list[str] = []

    def get(self, question: Callable[[Forge], T]) -> T | None:
        try:
            return question(self._forge) if self._forge else None
        except MendloopError as error:
            self._forge = None
            self.notes.append(f"The forge's part of the evidence is incomplete: {error}")
            return None

    def members(self, claims: Sequence[declared.Claim]) -> list[declared.Claim]:
        """Return a copy of each team's claims for each of its members."""
        teams = {claim.signature for claim in claims if re.fullmatch(f"@{LOGIN}/{LOGIN}", claim.signature)}
        logins = self.get(lambda forge: {team: forge.team_members(team[1:]) for team in sorted(teams)}) or {}
        return [replace(c, signature=f"@{login}") for c in claims for login in logins.get(c.signature) or ()]

    def logins(self, commits: Sequence[Commit], people: People, unresolved: Sequence[Person]) -> dict[str, str]:
        """Return logins by address, as the forge has them for each person's newest commit."""
        newest = {people.find(commit.authors[0]): commit for commit in reversed(commits) if commit.authors}
        own = [newest[person] for person in unresolved if person in newest]
        logins = self.get(lambda forge: [forge.commit_author(commit.id) for commit in own]) or []
        addresses = (commit.authors[0].rpartition("<")[2].rstrip(">") for commit in own)
        return {address: login for address, login in zip(addresses, logins, strict=False) if login and address}


def _with_reviews(commits: Sequence[Commit], reviews: Sequence[PastReview]) -> list[Commit]:
    """Add the forge's reviews to their merge commits. A review from after the base matches none, so does not count."""
    merged = {review.merge_commit: review for review in reviews}
    return [
        replace(
            commit,
            authors=(*commit.authors, f"@{review.author}"),
            reviewers=(*commit.reviewers, *(f"@{login}" for login in review.reviewers)),
        )
        if (review := merged.get(commit.id))
        else commit
        for commit in commits
    ]


def _readable(path: str) -> str:
    """Replace a path's undecodable bytes, so that it matches the history and JSON can hold it."""
    return os.fsencode(path).decode(errors="replace")


def _link(where: RepoRef | None, base: str, kind: str, name: str) -> str:
    if where is None or name.startswith("https://"):
        return name
    files = "blob" if where.kind == "github" else "src/commit"
    return f"{where.url}/commit/{name}" if kind == "commit" else f"{where.url}/{files}/{base}/{name}"
