"""Our own bare copy of a repository. Every work tree is cut from it, and every commit that leaves is made in it."""

import contextlib
import math
import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from mendloop.git.remote import Remote
from mendloop.git.repo import GitError, Repo, complaint
from mendloop.kernel import files, locks
from mendloop.kernel.errors import UnavailableError
from mendloop.kernel.home import Home, file_name

# The user's own settings may name filters or templates. They apply only when git talks to a server.
_ISOLATED = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "GIT_ATTR_NOSYSTEM": "1"}
_CONNECTED = {"GIT_CONFIG_NOSYSTEM": "0"}


class Mirror(Repo):
    def __init__(self, home: Home, name: str) -> None:
        """`name` is the repository's URL, or its path if it has no forge."""
        super().__init__(home.folder("mirrors", name), _ISOLATED)
        self.home = home
        self.objects = self.path / "objects"
        """What a sandbox must be able to read for git to work in a checkout."""
        if not (self.path / "ready").exists():
            with self._alone():
                self.run("init", "--quiet", "--bare", "--template=")
                # Checkouts borrow these objects, so git must never prune them on its own.
                self.run("config", "gc.pruneExpire", "never")
                self.run("config", "gc.autoDetach", "false")
                (self.path / "ready").touch()

    def fetch(self, remote: Remote, ref: str) -> str | None:
        """Bring in a ref, such as `refs/heads/main`, and return its commit, or None if the server has no such ref."""
        local = f"refs/seen/{file_name(f'{remote.url} {ref}')}"
        with self._alone():
            (self.path / f"{local}.lock").unlink(missing_ok=True)  # left by a killed git
            options = ("--quiet", "--no-write-fetch-head", "--no-recurse-submodules", "--update-shallow")
            done = self.attempt("fetch", *options, "--", remote.url, f"+{ref}:{local}", env=self.connected(remote))
            if b"couldn't find remote ref" in done.stderr:
                return None
            if done.returncode:
                raise UnavailableError(f"Cannot fetch from {remote.url} ({complaint(done)}); check the connection.")
            return self.resolve(local)

    def borrow(self, clone: Repo) -> None:
        """Start from what a clone on this machine has, so that the server need not send it again."""
        with contextlib.suppress(UnavailableError, GitError):  # It may be gone by now.
            if (
                not self.text("for-each-ref", "--count=1")
                and clone.text("rev-parse", "--is-shallow-repository") == "false"
            ):
                self.fetch(Remote(str(clone.path)), "HEAD")

    def branches(self, remote: Remote, *patterns: str) -> dict[str, str]:
        """Where the server's branches are right now."""
        done = self.attempt("ls-remote", "--heads", "--", remote.url, *patterns, env=self.connected(remote))
        if done.returncode:
            raise UnavailableError(f"Cannot reach {remote.url} ({complaint(done)}); check the connection.")
        listed = (line.split("\t") for line in os.fsdecode(done.stdout).split("\n") if line)
        return {ref.removeprefix("refs/heads/"): commit for commit, ref in listed}

    def tip(self, remote: Remote, branch: str) -> str | None:
        return self.branches(remote, f"refs/heads/{branch}").get(branch)

    def connected(self, remote: Remote) -> dict[str, str]:
        """The environment for talking to a server, with the user's proxies and certificates."""
        return _CONNECTED | {"GIT_CONFIG_GLOBAL": str(Path.home() / ".gitconfig")} | remote.env()

    def checkout(self, commit: str, folder: Path) -> Repo:
        """A disposable clone at one commit, with history and tags but no remote. It replaces what was in `folder`."""
        files.remove_tree(folder)
        folder.mkdir(parents=True)
        clone = Repo(folder, _ISOLATED)
        clone.run("init", "--quiet", "--template=", "--initial-branch=work")
        (folder / ".git/objects/info/alternates").write_bytes(os.fsencode(self.objects) + b"\n")
        (folder / ".git/packed-refs").write_bytes(
            self.run("for-each-ref", "--format=%(objectname) %(refname)", "refs/tags")
        )
        if (self.path / "shallow").exists():
            (folder / ".git/shallow").write_bytes((self.path / "shallow").read_bytes())
        clone.run("-c", "checkout.workers=0", "reset", "--quiet", "--hard", commit)
        return clone

    def overlay(self, onto: str, source: str, paths: Iterable[str]) -> str:
        """The tree of `onto`, with these paths as they are in `source`, or absent if they are absent there."""
        wanted = set(paths)
        kept = [entry for entry in self.fields("ls-tree", "-r", "-z", source) if entry.split("\t", 1)[1] in wanted]
        removed = [f"0 {'0' * len(onto)}\t{path}" for path in wanted]
        with self._index_of(onto) as index:
            self.run("update-index", "-z", "--index-info", stdin=nul_separated([*removed, *kept]), env=index)
            return self.text("write-tree", env=index)

    def in_lfs(self, commit: str, paths: Iterable[str]) -> list[str]:
        """Those of the paths that this commit's attributes give to Git LFS."""
        with self._index_of(commit) as index:
            said = self.fields(
                "check-attr", "-z", "--cached", "--stdin", "filter", stdin=nul_separated(paths), env=index
            )
        return [path for path, value in zip(said[::3], said[2::3], strict=True) if value == "lfs"]

    def commit(self, tree: str, parents: Iterable[str], message: str, author: Mapping[str, str] | None = None) -> str:
        """Make a commit. `author` holds `NAME`, `EMAIL` and optionally `DATE`."""
        identity = {"NAME": "mendloop", "EMAIL": "mendloop@noreply.invalid", **(author or {})}
        env = {f"GIT_{role}_{key}": value for role in ("AUTHOR", "COMMITTER") for key, value in identity.items()}
        flags = [flag for parent in parents for flag in ("-p", parent)]
        return self.text("commit-tree", *flags, tree, stdin=message.encode(), env=env)

    def pack(self, head: str, public: Iterable[str]) -> bytes:
        """`head` and the commits behind it that are not public yet, as a git bundle."""
        ref = f"refs/work/{head}"
        self._pin(ref, head)
        return self.run("bundle", "create", "--quiet", "-", ref, "--not", *public)

    def unpack(self, bundle: bytes) -> None:
        with tempfile.TemporaryDirectory() as scratch:
            Path(scratch, "bundle").write_bytes(bundle)
            self.run("bundle", "unbundle", Path(scratch, "bundle"))

    def check_branch_name(self, branch: str) -> None:
        if self.attempt("check-ref-format", f"refs/heads/{branch}").returncode:
            raise GitError(f"`{branch}` is not a name that git allows for a branch; choose another.")

    @contextlib.contextmanager
    def _index_of(self, commit: str) -> Iterator[dict[str, str]]:
        with tempfile.TemporaryDirectory() as scratch:
            index = {"GIT_INDEX_FILE": os.path.join(scratch, "index")}
            self.run("read-tree", commit, env=index)
            yield index

    def _pin(self, ref: str, commit: str) -> None:
        with self._alone():
            (self.path / f"{ref}.lock").unlink(missing_ok=True)
            self.run("update-ref", ref, commit)

    def _alone(self) -> contextlib.AbstractContextManager[None]:
        return locks.hold(self.home, f"mirror {self.path.name}")


def prune(mirror: Repo, days: float) -> None:
    """Drop the old commits that were never published. A case that still needs one has it in the store."""
    if pins := mirror.attempt("for-each-ref", "--format=delete %(refname)", "refs/work").stdout:
        mirror.run("update-ref", "--stdin", stdin=pins)
        mirror.run("prune", f"--expire={math.ceil(days)}.days.ago")


def nul_separated(items: Iterable[str]) -> bytes:
    return b"".join(os.fsencode(item) + b"\0" for item in items)
