"""The fake's repositories, people and tokens, and what they refuse. Callers hold `Hub.lock`."""

import itertools
import re
import secrets
import shutil
import threading
import time
from dataclasses import dataclass, field
from pathlib import Path

from tests.support.github.issues import CLOSING, REFERENCE, Issue, Pull, RefusalError, User, checked, ids, invalid, now
from tests.support.repos import git

LEVELS = ("none", "read", "triage", "write", "maintain", "admin")
_CODE = re.compile(r"```.*?```|`[^`\n]*`|<!--.*?-->", re.S)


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
    id: int = field(default_factory=ids.__next__)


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
        self.id = next(ids)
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
        checked(issue.body)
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
        for target in self.referred(REFERENCE, text):
            if target is not source and all(event[3] is not source for event in target.events):
                target.events.append(("CrossReferencedEvent", source.author, now(), source))

    def refresh(self):
        """Take in what a push did to the branches."""
        old = self.branches.get(self.default_branch)
        lines = self.git("for-each-ref", "--format=%(refname:lstrip=2) %(objectname)", "refs/heads").splitlines()
        self.branches = dict(line.split(" ") for line in lines)
        if old and self.issues and (new := self.branches.get(self.default_branch, old)) != old:
            for issue in self.referred(CLOSING, self.git("log", "--format=%B", f"{old}..{new}")):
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
