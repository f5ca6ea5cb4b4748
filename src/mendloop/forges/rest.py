"""What both adapters do alike, since Gitea's API copies GitHub's. A subclass fills in where they differ."""

from abc import abstractmethod
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cached_property
from typing import ClassVar
from urllib.parse import quote

from msgspec.structs import replace

from mendloop.forges import marks, model, wire
from mendloop.forges.base import Forge
from mendloop.forges.http import Api
from mendloop.git.remote import Remote
from mendloop.kernel.effect import Content, Effect, Receipt
from mendloop.kernel.errors import RefusedError

# Gitea cuts a title silently past this width, where a character outside ASCII may count as two.
MAX_TITLE = 252


class RestForge(Forge):
    max_body: ClassVar[int] = 65_536

    def __init__(self, repo: model.RepoRef, api: Api) -> None:
        self.repo = repo
        self.api = api
        self.path = f"/repos/{repo.slug}"

    # Where the forges differ

    @abstractmethod
    def _issues(
        self, state: str, *, creator: str | None = None, labels: Sequence[str] = (), since: float | None = None
    ) -> Iterable[model.Issue]:
        """List at least the issues that match. The caller checks each."""

    @abstractmethod
    def _pulls_from(self, head_repo: str, branch: str, base: str) -> Iterable[model.Pull]:
        """List at least our pull requests from this branch, in any state. The caller checks each."""

    @abstractmethod
    def _merge(self, number: int, head: str, method: str) -> None: ...

    @abstractmethod
    def _remove_label(self, number: int, name: str) -> None: ...

    @abstractmethod
    def _reply(self, number: int, thread: model.Thread, text: str) -> None: ...

    @abstractmethod
    def _remove_reply(self, number: int, reply_id: str) -> None: ...

    def _ask_review(self, number: int, reviewer: str) -> None:
        asked = {"team_reviewers" if "/" in reviewer else "reviewers": [reviewer.rpartition("/")[2]]}
        self._write("POST", f"/pulls/{number}/requested_reviewers", asked)

    # Reads

    def me(self) -> str:
        return self._login

    @cached_property
    def _login(self) -> str:
        return self.api.get("/user", wire.User).login

    def ping(self) -> None:
        self.me()

    def now(self) -> float:
        if self.api.now() is None:
            self.identity()
        return self.api.now() or 0

    def identity(self) -> model.Identity:
        return self._identify(self.api.get(self.path, wire.Repository))

    def identity_of(self, repository_id: int) -> model.Identity | None:
        found = self.api.find(f"/repositories/{repository_id}", wire.Repository)
        return self._identify(found) if found else None

    def _identify(self, found: wire.Repository) -> model.Identity:
        owner, _, name = found.full_name.partition("/")
        return model.Identity(found.id, model.RepoRef(self.repo.kind, self.repo.server, owner, name))

    def repository(self) -> model.Repository:
        found = self.api.get(self.path, wire.Repository)
        return model.Repository(
            ref=self._identify(found).ref,
            default_branch=found.default_branch,
            can_push=found.permissions is not None and found.permissions.push,
            private=found.private,
            archived=found.archived,
            empty=found.empty,
        )

    @property
    def _current_slug(self) -> str:
        return self.identity().ref.slug

    def remote(self, slug: str | None = None) -> Remote:
        # git follows no redirect when it has a token, so it needs the repository's present name.
        return Remote(f"{self.repo.server}/{self._renamed(slug or self.repo.slug)}.git", self.api.token())

    def issue(self, number: int) -> model.Issue:
        return self.api.get(f"{self.path}/issues/{number}", wire.Issue).model(self.repo)

    def labels(self) -> list[str]:
        return [label.name for label in self.api.each(f"{self.path}/labels", wire.Label)]

    def labelled(self, labels: Sequence[str], changed_since: float | None = None) -> list[model.Issue]:
        found = {issue.number: issue for issue in self._issues("open", labels=labels, since=changed_since)}
        return [i for i in found.values() if i.open and not i.is_pull and _folded(labels) <= _folded(i.labels)]

    def pull(self, number: int) -> model.Pull:
        return self.api.get(f"{self.path}/pulls/{number}", wire.Pull).model(self.repo)

    # Effects

    def open_pull(self, head_repo: str, branch: str, base: str, title: str, body: str, draft: bool = False) -> Effect:
        def write() -> None:
            own = same(self._renamed(head_repo), self._current_slug)
            head = branch if own else f"{head_repo.partition('/')[0]}:{branch}"
            self._create("/pulls", {"head": head, "base": base, "title": title, "body": body, "draft": draft})

        def find() -> Receipt | None:
            for pull in sorted(self._pulls_from(head_repo, branch, base), key=lambda pull: pull.state != "open"):
                ours = same(pull.author, self.me()) and same(pull.head_repo, self._renamed(head_repo))
                # An ended pull request with another text is from an earlier use of the branch's name.
                if ours and pull.head_branch == branch and (pull.state == "open" or _reads(pull.body, body)):
                    return Receipt(str(pull.number), pull.url)
            return None

        content = self._text("the pull request", body, title)
        effect = self._effect("pull_request", f"pull {head_repo.lower()}:{branch} {base}", write, find, content)
        return replace(effect, unique=True)

    def edit_pull(self, number: int, purpose: str, body: str) -> Effect:
        def find() -> Receipt | None:
            pull = self.pull(number)
            return Receipt(str(number), pull.url) if _reads(pull.body, body) else None

        def write() -> None:
            self._write("PATCH", f"/pulls/{number}", {"body": body})

        content = self._text("the pull request", body)
        return self._effect("pull_request", f"#{number} edit {purpose}", write, find, content, idempotent=True)

    def comment(self, number: int, purpose: str, body: str, marked: bool = True) -> Effect:
        text = marks.mark(body, purpose) if marked else body

        def write() -> None:
            self._create(f"/issues/{number}/comments", {"body": text})

        def find() -> Receipt | None:
            return self._ours(self.comments(number), purpose, None if marked else body)

        effect = self._effect("comment", f"#{number} comment {purpose}", write, find, self._text("the comment", body))
        return replace(effect, duplicates=lambda found: self.duplicates(number, [found.id]))

    def reply(self, number: int, thread: model.Thread, purpose: str, body: str) -> Effect:
        def write() -> None:
            self._reply(number, thread, marks.mark(body, purpose))

        def find() -> Receipt | None:
            in_thread = (c for found in self.threads(number) if found.id == thread.id for c in found.comments)
            return self._ours(in_thread, purpose)

        key = f"#{number} reply {thread.id} {purpose}"
        effect = self._effect("comment", key, write, find, self._text("the reply", body))
        return replace(effect, duplicates=lambda found: self.duplicates(number, [found.id], in_threads=True))

    def duplicates(self, number: int, ids: Collection[str], in_threads: bool = False) -> list[Effect]:
        def conversations() -> list[Sequence[model.Comment]]:
            return [thread.comments for thread in self.threads(number)] if in_threads else [self.comments(number)]

        def removal(copy_id: str) -> Effect:
            def write() -> None:
                if in_threads:
                    self._remove_reply(number, copy_id)
                else:
                    self._write("DELETE", f"/issues/comments/{copy_id}")

            def find() -> Receipt | None:
                remains = any(comment.id == copy_id for said in conversations() for comment in said)
                return None if remains else Receipt(copy_id)

            return self._effect("comment", f"#{number} remove {copy_id}", write, find, idempotent=True)

        ours = ([comment for comment in said if same(comment.author, self.me())] for said in conversations())
        return [removal(copy.id) for said in ours for copy in _later_copies(said, ids)]

    def request_review(self, number: int, reviewer: str) -> Effect:
        def find() -> Receipt | None:
            pull = self.pull(number)
            # A request is gone from the list once it is answered.
            asked = reviewer.casefold() in _folded(pull.requested_reviewers)
            done = asked or any(same(review.comment.author, reviewer) for review in self.reviews(number))
            return Receipt(reviewer, pull.url) if done else None

        key = f"#{number} review {reviewer.lower()}"
        return self._effect("review_request", key, lambda: self._ask_review(number, reviewer), find, idempotent=True)

    def merge(self, number: int, head: str, method: str) -> Effect:
        def find() -> Receipt | None:
            pull = self.pull(number)
            return Receipt(pull.merge_commit or "", pull.url) if pull.state == "merged" else None

        key = f"#{number} merge {head}"
        return self._effect("merge", key, lambda: self._merge(number, head, method), find, idempotent=True)

    def create_label(self, name: str, color: str, description: str) -> Effect:
        def write() -> None:
            self._create("/labels", {"name": name, "color": color.lstrip("#"), "description": description})

        def find() -> Receipt | None:
            return Receipt(name) if name.casefold() in _folded(self.labels()) else None

        return self._effect("label", f"label {name}", write, find, [Content("the label", f"{name}\n{description}")])

    def set_labels(self, number: int, purpose: str, add: Sequence[str], remove: Sequence[str]) -> Effect:
        unwanted = _folded(remove) - _folded(add)

        def write() -> None:
            # Adding comes first, so that a crash in between leaves too many labels and never none.
            if missing := _folded(add) - _folded(self.issue(number).labels):
                known = {name.casefold(): name for name in self.labels()}
                if unknown := [name for name in add if name.casefold() not in known]:
                    raise RefusedError(f"{self.repo.slug} has no label `{unknown[0]}`; create it first.")
                self._write("POST", f"/issues/{number}/labels", {"labels": sorted(known[name] for name in missing)})
            if not unwanted:
                return
            for name in self.issue(number).labels:
                if name.casefold() in unwanted:
                    self._remove_label(number, name)

        def find() -> Receipt | None:
            issue = self.issue(number)
            held = _folded(issue.labels)
            return Receipt(str(number), issue.url) if _folded(add) <= held and not unwanted & held else None

        content = [Content("a label", "\n".join(add))]
        return self._effect("label", f"#{number} labels {purpose}", write, find, content, idempotent=True)

    def open_issue(self, purpose: str, title: str, body: str) -> Effect:
        def write() -> None:
            self._create("/issues", {"title": title, "body": marks.mark(body, purpose)})

        def copies() -> list[model.Issue]:
            ours = (issue for issue in self._issues("all", creator=self.me()) if same(issue.author, self.me()))
            return sorted((issue for issue in ours if marks.is_marked(issue.body, purpose)), key=lambda i: i.number)

        def find() -> Receipt | None:
            return next((Receipt(str(issue.number), issue.url) for issue in copies()), None)

        def duplicates(_: Receipt) -> list[Effect]:
            return [self._close_issue(copy.number) for copy in copies()[1:] if copy.open]

        effect = self._effect("issue", f"issue {purpose}", write, find, self._text("the issue", body, title))
        return replace(effect, duplicates=duplicates)

    def _close_issue(self, number: int) -> Effect:
        """Build the effect that closes a duplicate issue. Only an administrator could delete it."""

        def write() -> None:
            self._write("PATCH", f"/issues/{number}", {"state": "closed"})

        def find() -> Receipt | None:
            return None if self.issue(number).open else Receipt(str(number))

        return self._effect("issue", f"#{number} close", write, find, idempotent=True)

    # Parts for building effects

    def _effect(
        self,
        scope: str,
        key: str,
        write: Callable[[], Receipt | None],
        find: Callable[[], Receipt | None],
        content: Iterable[Content] = (),
        idempotent: bool = False,
    ) -> Effect:
        key = f"{self.repo.url.lower()} {key}"
        return Effect(scope=scope, key=key, write=write, find=find, content=content, idempotent=idempotent)

    def _create(self, path: str, json: object) -> None:
        """POST a new thing. The answer must name it, or there would be no point in waiting for it to appear."""
        self.api.request("POST", self.path + path, json=json).read(wire.Created)

    def _write(self, method: str, path: str, json: object = None) -> None:
        """Send a write. The answer is not read, since the door reads every write back."""
        self.api.request(method, self.path + path, json=json)

    def _text(self, what: str, body: str, title: str = "") -> list[Content]:
        """Return a title and body as content for the scan. Refuse them if the forge would cut either."""
        if len(title) + sum(not character.isascii() for character in title) > MAX_TITLE:
            raise RefusedError(f"The title of {what} is wider than {MAX_TITLE} characters; shorten it.")
        if len(marks.mark(body, "")) > self.max_body:
            raise RefusedError(f"The text of {what} does not fit in {self.max_body:,} characters; shorten it.")
        return [Content(f"{what}'s {part}", text) for part, text in (("title", title), ("text", body)) if text]

    def _ours(self, comments: Iterable[model.Comment], purpose: str, text: str | None = None) -> Receipt | None:
        """Find our comment with this purpose's marker or, if `text` is given, with that very text."""
        for comment in comments:
            meant = marks.is_marked(comment.body, purpose) if text is None else _reads(comment.body, text)
            if meant and same(comment.author, self.me()):
                return Receipt(comment.id, comment.url)
        return None

    def _renamed(self, slug: str) -> str:
        return self._current_slug if same(slug, self.repo.slug) else slug


def same(one: str, other: str) -> bool:
    """Whether two logins, labels or repository names are the same. They ignore letter case."""
    return one.casefold() == other.casefold()


def segment(name: str) -> str:
    """Encode a branch, label or login as one segment of a URL's path."""
    return quote(name, safe="") if name.strip(".") else name.replace(".", "%2E")


def _later_copies(ours: Sequence[model.Comment], ids: Collection[str]) -> list[model.Comment]:
    """List the later copies of the comments `ids`. Copies end in the same marker or, with none, have the same text."""
    alike: dict[str, list[model.Comment]] = {}
    for comment in ours:
        text = comment.body.strip()
        alike.setdefault(text.rpartition("\n")[2] if marks.is_marked(text) else text, []).append(comment)
    wanted = (copies for copies in alike.values() if any(copy.id in ids for copy in copies))
    return [copy for copies in wanted for copy in copies[1:]]


def _folded(names: Iterable[str]) -> set[str]:
    return {name.casefold() for name in names}


def _reads(stored: str, sent: str) -> bool:
    return stored.strip().encode().splitlines() == sent.strip().encode(errors="replace").splitlines()
