"""The `[fix]` table."""

from typing import Annotated, Literal

from msgspec import Meta

from mendloop.kernel.settings import Section


class FixSettings(Section, frozen=True):
    attempts: Annotated[int, Meta(ge=1, description="Tries at one change before a person is asked.")] = 3
    rounds: Annotated[int, Meta(ge=0, description="Repairs of one pull request before a person is asked.")] = 5
    owner: Annotated[str | None, Meta(description="Whom a gate names. By default, the repository's owner.")] = None
    trusted: Annotated[
        tuple[str, ...], Meta(description="Logins to listen to besides people with write access, such as a review bot.")
    ] = ()
    branch_prefix: Annotated[str, Meta(description="How the names of our branches begin.")] = "mendloop/"
    draft: Annotated[bool, Meta(description="Open pull requests as drafts.")] = False
    merge_method: Annotated[
        Literal["squash", "merge", "rebase"], Meta(description="How to merge under the `merge` grant.")
    ] = "squash"
