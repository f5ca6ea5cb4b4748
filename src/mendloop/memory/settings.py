"""The `[memory]` table, and the provider's JSON file that can stand in for it."""

import os
import re
from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from mendloop.kernel.inputs import read_json
from mendloop.kernel.settings import Section, Settings

CONFIG_VARIABLE = "MENDLOOP_ISSUE_FIX_REPOSITORY_MEMORY_PROVIDER_CONFIG"
ANY_REVISION = "<git-revision>"

_SCOPE = r"^viking://resources(/(?!\.\.?(/|$))[^/\s]+)+/?$"


class _Shared(Section, frozen=True):
    provider: Annotated[Literal["embedded", "openviking"], Meta(description="Where the index is kept.")] = "embedded"
    repository_identity: Annotated[
        str | None, Meta(description="The only repository that may use it, as git:host/owner/name.")
    ] = None
    revision_policy: Annotated[
        Literal["rolling_default_branch", "pinned"], Meta(description="Follow the branch, or stay at one commit.")
    ] = "rolling_default_branch"
    repository_revision: Annotated[str, Meta(pattern="^([0-9a-f]{12,64})?$", description="The pinned commit.")] = ""
    max_results: Annotated[int, Meta(ge=1, le=6, description="The most files, and the most cards, in a recall.")] = 5
    timeout_seconds: Annotated[float, Meta(gt=0, le=60, description="The time that memory may take from a case.")] = 15
    sync_timeout_seconds: Annotated[float, Meta(gt=0, le=600, description="The time that one sync may take.")] = 180
    scope_ref: Annotated[
        Annotated[str, Meta(pattern=_SCOPE)] | None, Meta(description="Where OpenViking holds the repository's files.")
    ] = None
    writeback_scope_ref: Annotated[
        Annotated[str, Meta(pattern=_SCOPE)] | None,
        Meta(description=f"Where OpenViking holds cards. It names a commit, or has {ANY_REVISION} for any."),
    ] = None
    resource_references: Annotated[
        tuple[str, ...], Meta(max_length=24, description="The files that a sync sends to OpenViking.")
    ] = ()
    service_ownership_receipt_path: Annotated[
        str | None, Meta(description="The receipt of the service that runs OpenViking, which a rolling sync needs.")
    ] = None
    minimum_provider_version: Annotated[
        str, Meta(pattern=r"^\d+(\.\d+)*$", description="The oldest OpenViking that is used.")
    ] = "0.4.9"

    def __post_init__(self) -> None:
        pinned = self.revision_policy == "pinned"
        if pinned != bool(self.repository_revision):
            raise ValueError('`repository_revision` and the `revision_policy` "pinned" go together')
        if pinned and self.scope_ref and self.repository_revision[:12] not in self.scope_ref:
            raise ValueError("a pinned `scope_ref` must contain the first 12 characters of `repository_revision`")


class MemorySettings(_Shared, frozen=True):
    enabled: Annotated[bool, Meta(description="Recall earlier work, and learn from finished cases.")] = False
    writeback_enabled: Annotated[bool, Meta(description="Write cards where `memory_write` is granted.")] = True
    url: Annotated[
        str, Meta(pattern=r"^https?://[^\s/@]+(/\S*)?$", description="The OpenViking server, if that is the provider.")
    ] = "http://127.0.0.1:1933"


class _ProviderFile(_Shared, frozen=True):
    """The provider's JSON file. It cannot name the server, so only the operator's settings say where the key goes."""

    schema_version: Literal["issue_fix_repository_memory_provider_config_v0"] | None = None
    enabled: bool = True
    writeback_enabled: bool = False
    max_results: Annotated[int, Meta(ge=1, le=6)] = 3
    visibility: Literal["public"] = "public"
    # Existing files have these fields. They are ignored, since the scopes say the same.
    namespace: str = ""
    workspace_scope: str = ""
    peer_scope: str = ""
    provider_binary: str = ""


def load(settings: Settings, provider_json: str | None = None) -> MemorySettings:
    """Load the provider's file, named by the flag or else by the environment; without one, `[memory]`."""
    own = settings.section("memory", MemorySettings)
    argument = provider_json or os.environ.get(CONFIG_VARIABLE)
    if not argument:
        return own
    file = read_json(argument, _ProviderFile, "The memory provider's configuration")
    return msgspec.structs.replace(
        own, **{name: getattr(file, name) for name in own.__struct_fields__ if name != "url"}
    )


def canonical(identity: str) -> str:
    """Normalise an identity, or any form of a remote's URL, to `host/owner/name`."""
    rest = re.sub(r"^(\w+://|git:)([^/]*@)?|^[^/:]*@", "", identity.strip().lower())
    return re.sub(r":\d+(?=/[^/]+/)", "", rest, count=1).replace(":", "/").rstrip("/").removesuffix(".git")
