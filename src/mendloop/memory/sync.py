"""Bringing the provider's copy of the repository up to date, on request."""

import time
import uuid
from pathlib import Path
from typing import Literal

from msgspec import Struct

from mendloop.kernel import door, events, grants
from mendloop.kernel.effect import Content
from mendloop.kernel.errors import RefusedError, UnavailableError, UsageError
from mendloop.kernel.inputs import read_json
from mendloop.memory import checkout, learning, providers
from mendloop.memory.base import BlockedError, Scope
from mendloop.memory.embedded import Embedded
from mendloop.memory.openviking import OpenViking


class IndexSync(Struct, kw_only=True):
    """The result of one sync. Nothing of an earlier one is ever counted in it."""

    status: Literal["preview", "completed", "incomplete", "blocked", "restart_detected_no_resume"]
    reason: str = ""
    detail: str = ""
    revision: str | None = None
    resources: list[str] = []
    """The files for a server. The embedded index takes them all."""
    written: int = 0
    unchanged: int = 0
    pending: int = 0
    attempt: int = 0
    seconds: float = 0


class _Ownership(Struct, frozen=True):
    """What the service that runs the server writes whenever it starts it."""

    provider: str
    service_ref: str
    generation: str | int
    pid: int
    ownership_mode: Literal["persistent_external"] = "persistent_external"


def sync(scope: Scope, revision: str | None, execute: bool) -> IndexSync:
    """Bring the provider up to a revision. Without `execute` this is a preview, which never calls the provider."""
    server = providers.server(scope)
    rolling = bool(server) and scope.settings.revision_policy != "pinned"
    try:
        commit = scope.admit(revision or (_default_branch(scope) if rolling else "HEAD"))
        texts = _resources(scope, commit) if server else {}
        result = IndexSync(status="preview", revision=commit, resources=list(texts))
        if not execute:
            return result
        grants.require(scope.store, scope.goal, scope.subject, ["memory_write"])
        owner = _owner(scope) if rolling else None
    except BlockedError as error:
        return IndexSync(status="blocked", reason=error.reason, detail=str(error))
    started = time.monotonic()
    deadline = started + scope.settings.sync_timeout_seconds
    if server:
        _send(scope, server, texts, owner, result, deadline)
    else:
        result.written, whole = Embedded(scope).refresh(commit, deadline)
        result.detail = "" if whole else "The time ran out; run it again to index the rest."
    result.status = "incomplete" if result.detail else "completed"
    if _restarted(scope, owner):
        result.status = "restart_detected_no_resume"
        result.detail = "The server restarted meanwhile; sync again."
    result.seconds = round(time.monotonic() - started, 3)
    result.attempt = 1 + sum(event.kind == "memory_synced" for event in events.about(scope.store, scope.subject))
    facts = {name: getattr(result, name) for name in ("status", "revision", "written", "pending", "seconds")}
    events.record(scope.store, scope.goal, scope.subject, "memory_synced", **facts)
    return result


def _send(
    scope: Scope, server: OpenViking, texts: dict[str, str], owner: object, result: IndexSync, deadline: float
) -> None:
    # Each attempt has its own keys, since a rolling file may come back to a text that it had before.
    store = scope.store
    attempt = uuid.uuid4().hex
    contents = {path: Content(path, text, prose=False, path=path) for path, text in texts.items()}
    effects = {
        path: server.put(f"memory:file:{attempt}:{path}", server.file_uri(path), content, deadline, bool(owner))
        for path, content in contents.items()
    }
    for effect in effects.values():
        door.inspect(store, scope.goal, scope.subject, effect)
    result.pending = len(effects)
    try:
        for path, effect in effects.items():
            if server.read(server.file_uri(path), deadline) == texts[path]:
                result.unchanged += 1
            else:
                door.send(store, scope.goal, scope.subject, effect)
                result.written += 1
            result.pending -= 1
            if _restarted(scope, owner):
                return
        result.detail = learning.copy_cards(scope, server, deadline)
    except (RefusedError, UnavailableError) as error:
        result.detail = str(error)


def _default_branch(scope: Scope) -> str:
    """Return the tip of `origin`'s default branch. The checked-out branch may hold work that was never published."""
    if commit := scope.repo.resolve("refs/remotes/origin/HEAD"):
        return commit
    raise UsageError("The clone does not know its default branch; name it, as in `--repository-ref origin/main`.")


def _resources(scope: Scope, commit: str) -> dict[str, str]:
    paths = [path.strip().removeprefix("./") for path in scope.settings.resource_references]
    found = checkout.files(scope.repo, commit, paths)
    texts = {path: checkout.text(found.get(path, b"")) for path in paths}
    for path, text in texts.items():
        if not text:
            raise UsageError(f"`{path}` is not a text file of up to 1 MB in commit {commit[:12]}; leave it out.")
    return texts


def _owner(scope: Scope) -> tuple[_Ownership, float]:
    """Return the server's receipt and its process's start time, which tells it from a later one with the same id."""
    import psutil

    try:
        if not (path := scope.settings.service_ownership_receipt_path):
            raise UsageError("A rolling sync needs the server's receipt; set `service_ownership_receipt_path`.")
        receipt = read_json(str(scope.repo.path / Path(path).expanduser()), _Ownership, "The ownership receipt")
        process = psutil.Process(receipt.pid)
        if receipt.provider == scope.settings.provider and process.status() != psutil.STATUS_ZOMBIE:
            return receipt, process.create_time()
    except UsageError as error:
        raise BlockedError("service_ownership_missing", str(error)) from None
    except (psutil.Error, ValueError, OverflowError):
        pass
    raise BlockedError("service_ownership_missing", "The receipt names no running OpenViking; start its service.")


def _restarted(scope: Scope, owner: object) -> bool:
    try:
        return owner is not None and _owner(scope) != owner
    except BlockedError:
        return True
