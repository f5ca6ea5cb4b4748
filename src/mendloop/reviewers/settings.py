"""The `[reviewers]` table."""

from typing import Annotated

from msgspec import Meta

from mendloop.kernel.settings import Section


class ReviewerSettings(Section, frozen=True):
    exclude: Annotated[tuple[str, ...], Meta(description="Handles or git names of people never to ask.")] = ()
    patience_hours: Annotated[
        float, Meta(gt=0, le=8760, description="How long to wait for an answer before asking one other person.")
    ] = 48
    departed_days: Annotated[
        int, Meta(ge=1, le=36500, description="Someone with no commit or review for this long has left the project.")
    ] = 548
    sources: Annotated[
        str | None, Meta(description="A file of maintainer maps, as `--reviewer-sources-json` takes.")
    ] = None
    identity_map: Annotated[
        str | None, Meta(description="A file of handles by git name, as `--identity-map-json` takes.")
    ] = None
