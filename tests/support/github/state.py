"""What the fake knows, and what it refuses. Callers hold `Hub.lock`."""

import itertools
import re
import secrets
import shutil
import tempfile
import threading
import time
from dataclasses import dataclass, field
from pathlib import Path

from tests.support.repos import git

MAX_BODY = 65_536
LEVELS = ("none", "read", "triage", "write", "maintain", "admin")

_REFERENCE = r"(?:https?://[^/\s]+/([\w.-]+/[\w.-]+)/(?:issues|pull)/|([\w.-]+/[\w.-]+)#|(?<![\w&])#)(\d+)\b"
_CLOSING = rf"(?i)\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):? +{_REFERENCE}"
_CODE = re.compile(r"```.*?```|`[^`\n]*`|<!--.*?-->", re.S)
_ids = itertools.count(1_000_000)


class RefusalError(Exception):
    def __init__(self, status, message, detail=None):
        super().__init__(message)
        self.status, self.detail = status, detail


def invalid(detail):
    return RefusalError(422, "Validation Failed", detail)


def now():
    return int(time.time())


def stamp(seconds):
    return None if seconds is None else time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))


def _checked(body):
    if len(body) > MAX_BODY:
        raise invalid(f"Body is too long (maximum is {MAX_BODY} characters)")
    return body


@dataclass(eq=False)
class User:
    login: str

    @property
    def bot(self):
        return self.login.endswith("[bot]")


@dataclass(eq=False, kw_only=True)
class Text:
    """Anything with an author, a body and a history of edits."""

    author: User | None
    body: str
    id: int = field(default_factory=_ids.__next__)
    created: int = field(default_factory=now)
    updated: int = field(default_factory=now)
    edits: list = field(default_factory=list)  # (editor, time)
    minimized: bool = False

    def edit(self, user, body):
        if _checked(body) != self.body:
            self.body, self.updated = body, now()
            self.edits.append((user, self.updated))


@dataclass(eq=False, kw_only=True)
class Comment(Text):
    issue: "Issue"


@dataclass(eq=False, kw_only=True)
class Review(Comment):
    state: str
    commit: str


@dataclass(eq=False, kw_only=True)
class Thread:
    issue: "Pull"
    path: str
    line: int
    comments: list
    id: int = field(default_factory=_ids.__next__)
    resolved: bool = False


@dataclass(eq=False, kw_only=True)
class Issue(Text):
    repo: "Repo"
    title: str
    number: int = 0
    closed: int | None = None
    moved_to: "Issue | None" = None
    labels: list = field(default_factory=list)
    comments: list = field(default_factory=list)
    events: list = field(default_factory=list)  # (GraphQL type, actor, time, subject)

    @property
    def state(self):
        return "OPEN" if self.closed is None else "CLOSED"

    @property
    def path(self):
        return f"{self.repo.slug}/{'pull' if isinstance(self, Pull) else 'issues'}/{self.number}"

    def touch(self, kind=None, actor=None, subject=None):
        self.updated = now()
        if kind:
            self.events.append((kind, actor, self.updated, subject))

    def set_open(self, wanted):
        if self.state == "MERGED":
            raise invalid("A merged pull request cannot be reopened")
        self.closed = None if wanted else self.closed or now()
        self.touch()

    def rewrite(self, user, body, text=None):
        """Edit its own body, or that of one of its comments."""
        text = text or self
        if user is not text.author:
            self.repo.require(user, "write")
        text.edit(user, body)
        self.touch()
        self.repo.refer(self, body)

    def retitle(self, user, title):
        self.title = title
        self.touch("RenamedTitleEvent", user)

    def comment(self, user, body):
        self.repo.require(user, "read")
        if not body.strip():
            raise invalid("Body cannot be blank")
        self.comments.append(self.repo.hub.keep(Comment(issue=self, author=user, body=_checked(body))))
        self.repo.refer(self, body)
        self.touch()
        return self.comments[-1]

    def label(self, user, name):
        self.repo.require(user, "triage")
        name = self.repo.labels.setdefault(name.lower(), name)
        if name not in self.labels:
            self.labels.append(name)
            self.touch("LabeledEvent", user, name)

    def unlabel(self, user, name):
        self.repo.require(user, "triage")
        if (name := self.repo.labels.get(name.lower())) not in self.labels:
            raise RefusalError(404, "Label does not exist")
        self.labels.remove(name)
        self.touch("UnlabeledEvent", user, name)


@dataclass(eq=False, kw_only=True)
class Pull(Issue):
    head_repo: "Repo"
    branch: str
    base: str
    head: str
    draft: bool = False
    merge_commit: str | None = None
    requested: list = field(default_factory=list)  # users, and teams as "org/team"
    reviews: list = field(default_factory=list)
    threads: list = field(default_factory=list)

    @property
    def state(self):
        return "MERGED" if self.merge_commit else super().state

    def closes(self):
        return self.repo.referred(_CLOSING, self.body) if self.base == self.repo.default_branch else []

    def merged_tree(self):
        """None if it conflicts."""
        pair = (self.repo.branches[self.base], self.head)
        if pair not in self.repo.merged_trees:
            try:
                self.repo.merged_trees[pair] = self.repo.git("merge-tree", "--write-tree", *pair)
            except AssertionError:
                self.repo.merged_trees[pair] = None
        return self.repo.merged_trees[pair]

    def publish_head(self):
        if self.head_repo is not self.repo:
            self.repo.git("fetch", "-q", self.head_repo.folder, f"refs/heads/{self.branch}")
        ref = self.repo.folder / f"refs/pull/{self.number}/head"
        ref.parent.mkdir(parents=True, exist_ok=True)
        ref.with_suffix(".lock").write_bytes(f"{self.head}\n".encode())
        ref.with_suffix(".lock").replace(ref)

    def request(self, user, reviewers):
        if not (user.bot or self.repo.allows(user, "triage")):
            raise RefusalError(404, "Not Found")  # where one would expect 403
        self.repo.require(user, "triage")
        if self.author in reviewers:
            raise RefusalError(422, "Review cannot be requested from pull request author.")
        if any(reviewer not in self.repo.roles for reviewer in reviewers):
            raise RefusalError(422, "Reviews may only be requested from collaborators.")
        self.requested += [reviewer for reviewer in reviewers if reviewer not in self.requested]
        self.touch()

    def review(self, user, state, body="", inline=()):
        if user is self.author and state in ("APPROVED", "CHANGES_REQUESTED"):
            raise invalid("Can not approve or request changes on your own pull request")
        keep = self.repo.hub.keep
        self.reviews.append(keep(Review(issue=self, author=user, body=body, state=state, commit=self.head)))
        for path, line, text in inline:
            first = keep(Comment(issue=self, author=user, body=text))
            self.threads.append(keep(Thread(issue=self, path=path, line=line, comments=[first])))
        self.requested = [reviewer for reviewer in self.requested if reviewer is not user]
        self.touch()
        return self.reviews[-1]

    def reply(self, user, thread, body):
        self.repo.require(user, "read")
        thread.comments.append(self.repo.hub.keep(Comment(issue=self, author=user, body=_checked(body))))
        self.review(user, "COMMENTED")  # GitHub wraps each reply in a review with no text
        return thread.comments[-1]

    def merge(self, user, method="merge", head=None):
        repo = self.repo
        repo.require(user, "write")
        if self.state != "OPEN" or self.merged_tree() is None:
            raise RefusalError(405, "Pull Request is not mergeable")
        if self.draft:
            raise RefusalError(405, "Pull Request is still a draft")
        if head not in (None, self.head):
            raise RefusalError(409, "Head branch was modified. Review and try the merge again.")
        if not repo.allows(user, "admin"):
            for rule in filter(None, (repo.protections.get(self.base), repo.rulesets.get(self.base))):
                self._obey(rule)
        self.merge_commit, self.closed = self._combine(method), now()
        self.touch()
        for issue in self.closes():
            issue.set_open(False)
        repo.git("update-ref", f"refs/heads/{self.base}", self.merge_commit)
        repo.refresh()

    def _obey(self, rule):
        counted = [r for r in self.reviews if r.state != "COMMENTED" and self.repo.allows(r.author, "write")]
        verdicts = list({review.author: review.state for review in counted}.values())
        if rule.approvals and (verdicts.count("APPROVED") < rule.approvals or "CHANGES_REQUESTED" in verdicts):
            raise RefusalError(405, f"At least {rule.approvals} approving review is required.")
        latest = {check.name: check.state for check in self.repo.checks.get(self.head, ())}
        for name in rule.checks:
            if latest.get(name) not in ("SUCCESS", "NEUTRAL", "SKIPPED"):
                raise RefusalError(405, f'Required status check "{name}" is expected.')
        if rule.strict and self.repo.git("rev-list", "-1", f"{self.head}..{self.repo.branches[self.base]}"):
            raise RefusalError(405, "Head branch is out of date.")

    def _combine(self, method):
        repo, tip = self.repo, self.repo.branches[self.base]
        if method == "rebase":
            with tempfile.TemporaryDirectory() as clone:
                git(clone, "clone", "-q", "--shared", repo.folder, ".")
                git(clone, "rebase", "-q", "--force-rebase", tip, self.head)
                repo.git("fetch", "-q", clone, "HEAD")
                return git(clone, "rev-parse", "HEAD")
        if method == "squash":
            messages = repo.git("log", "--reverse", "--format=* %B", f"{tip}..{self.head}")
            message = f"{self.title} (#{self.number})\n\n{messages}"
            return repo.git("commit-tree", "-p", tip, "-m", message, self.merged_tree())
        message = f"Merge pull request #{self.number} from {self.head_repo.owner}/{self.branch}\n\n{self.title}"
        return repo.git("commit-tree", "-p", tip, "-p", self.head, "-m", message, self.merged_tree())


@dataclass(eq=False, kw_only=True)
class Check:
    """A commit status or, if it has an app, a check run. Its state is spelt as GraphQL spells it."""

    name: str
    state: str
    app: str | None = None
    workflow: str | None = None
    event: str = "pull_request"
    summary: str = ""
    log: bytes | None = None
    id: int = field(default_factory=_ids.__next__)


@dataclass
class Rule:
    checks: tuple = ()
    approvals: int = 0
    strict: bool = False


class Repo:
    def __init__(self, hub, owner, name, default_branch="main", private=False, parent=None):
        self.hub, self.owner, self.name, self.parent = hub, owner, name, parent
        self.default_branch, self.private, self.archived = default_branch, private, False
        self.in_organization = False
        self.id = next(_ids)
        self.folder = hub.folder / f"{self.id}.git"
        self.ready_at = 0  # a fork is copied in the background
        self.roles = {hub.user(owner): "admin"}  # keyed by user, or by "org/team"
        self.branches, self.issues, self.labels, self.checks = {}, {}, {}, {}
        self.protections, self.rulesets, self.merged_trees = {}, {}, {}
        if parent:
            shutil.copytree(parent.folder, self.folder, ignore=shutil.ignore_patterns("tmp_*", "*.lock"))
            self.branches = dict(parent.branches)
        else:
            git(hub.folder, "init", "-q", "--bare", "--template=", "-b", default_branch, self.folder)
        hub.repos[self.slug.lower()] = hub.keep(self)

    @property
    def slug(self):
        return f"{self.owner}/{self.name}"

    @property
    def ready(self):
        return time.monotonic() >= self.ready_at

    @property
    def pulls(self):
        return [issue for issue in self.issues.values() if isinstance(issue, Pull)]

    def git(self, *arguments):
        return git(self.folder, *arguments)

    def role(self, user):
        return self.roles.get(user, "none" if self.private else "read")

    def allows(self, user, level):
        return LEVELS.index(self.role(user)) >= LEVELS.index(level)

    def require(self, user, level):
        """Refuse a write that needs this level."""
        if self.archived:
            raise RefusalError(403, "Repository was archived so is read-only.")
        if not self.allows(user, level):
            holder = "integration" if user.bot else "personal access token"
            raise RefusalError(403, f"Resource not accessible by {holder}")

    def rename(self, name):
        """The old name goes on leading here."""
        self.name = name
        self.hub.repos[self.slug.lower()] = self

    def issue(self, number, kind=Issue):
        if not isinstance(found := self.issues.get(int(number)), kind):
            raise RefusalError(404, "Not Found")
        return found

    def add(self, issue):
        self.require(issue.author, "read")
        _checked(issue.body)
        if not 0 < len(issue.title.strip()) <= 256:
            raise invalid("title is blank or too long (maximum is 256 characters)")
        issue.number = len(self.issues) + 1
        self.issues[issue.number] = self.hub.keep(issue)
        self.refer(issue, issue.body)
        return issue

    def open_pull(self, user, head_repo, branch, base, title, body, draft=False):
        if branch not in head_repo.branches or base not in self.branches:
            raise invalid("The head or the base is invalid")
        if head_repo is self and not self.allows(user, "write"):
            raise invalid("must be a collaborator")
        if any((p.head_repo, p.branch, p.base, p.state) == (head_repo, branch, base, "OPEN") for p in self.pulls):
            raise invalid(f"A pull request already exists for {head_repo.owner}:{branch}.")
        head = head_repo.branches[branch]
        if not head_repo.git("rev-list", "-1", "--ignore-missing", head, f"^{self.branches[base]}"):
            raise invalid(f"No commits between {base} and {branch}")
        where = {"repo": self, "head_repo": head_repo, "branch": branch, "base": base, "head": head}
        pull = self.add(Pull(author=user, title=title, body=body, draft=draft, **where))
        pull.publish_head()
        return pull

    def fork(self, user):
        if user.bot:
            raise RefusalError(403, "Resource not accessible by integration")
        for repo in self.hub.repos.values():
            if repo.parent is self and repo.owner == user.login:
                return repo
        names = itertools.chain([self.name], (f"{self.name}-{n}" for n in itertools.count(1)))
        name = next(name for name in names if f"{user.login}/{name}".lower() not in self.hub.repos)
        fork = Repo(self.hub, user.login, name, self.default_branch, self.private, parent=self)
        fork.roles = dict.fromkeys(self.roles, "read") | fork.roles
        fork.ready_at = time.monotonic() + self.hub.fork_seconds
        return fork

    def report(self, commit, check):
        """A status replaces its last state. Check runs pile up, as they do when a workflow starts afresh."""
        earlier = [old for old in self.checks.get(commit, ()) if old.app or check.app or old.name != check.name]
        self.checks[commit] = [*earlier, self.hub.keep(check)]
        return check

    def referred(self, pattern, text):
        found = []
        for by_url, by_name, number in re.findall(pattern, _CODE.sub("", text)):
            repo = self.hub.repos.get((by_url or by_name or self.slug).lower())
            if repo and int(number) in repo.issues:
                found.append(repo.issues[int(number)])
        return [issue for issue in dict.fromkeys(found) if not isinstance(issue, Pull)]

    def refer(self, source, text):
        for target in self.referred(_REFERENCE, text):
            if target is not source and all(event[3] is not source for event in target.events):
                target.events.append(("CrossReferencedEvent", source.author, now(), source))

    def refresh(self):
        """Take in what a push did to the branches."""
        old = self.branches.get(self.default_branch)
        lines = self.git("for-each-ref", "--format=%(refname:lstrip=2) %(objectname)", "refs/heads").splitlines()
        self.branches = dict(line.split(" ") for line in lines)
        if old and self.issues and (new := self.branches.get(self.default_branch, old)) != old:
            for issue in self.referred(_CLOSING, self.git("log", "--format=%B", f"{old}..{new}")):
                issue.set_open(False)
        for pull in (self.parent.pulls if self.parent else []) + self.pulls:
            if pull.state != "OPEN":
                continue
            head = pull.head_repo.branches.get(pull.branch)
            if head is None or pull.base not in pull.repo.branches:
                pull.set_open(False)
            elif head != pull.head:
                pull.head = head
                pull.publish_head()
                pull.touch()


class Hub:
    def __init__(self, folder):
        self.folder = Path(folder)
        self.lock = threading.RLock()
        self.users, self.repos, self.nodes = {}, {}, {}
        self.tokens = {}  # token: (user, when it expires)
        self.teams = {}  # "org/team": users
        self.apps = {}  # id: (its bot, its public key)
        self.fork_seconds = 0
        self.installation_seconds = 3600

    def keep(self, node):
        self.nodes[node.id] = node
        return node

    def user(self, login):
        return self.users.setdefault(login.lower(), User(login))

    def token(self, user, seconds=float("inf")):
        token = ("ghs_" if user.bot else "ghp_") + secrets.token_hex(18)
        self.tokens[token] = (user, time.time() + seconds)
        return token

    def holder(self, token):
        user, expires = self.tokens.get(token, (None, 0))
        if expires < time.time():
            raise RefusalError(401, "Bad credentials")
        return user

    def repo(self, user, slug):
        repo = self.repos.get(slug.lower())
        if repo is None or not repo.allows(user, "read"):
            raise RefusalError(404, "Not Found")
        return repo
