"""The `[relay]` table."""

from typing import Annotated, Literal

from msgspec import Meta

from mendloop.kernel.settings import Section

Language = Literal["en", "zh"]
Label = Literal[
    "to_plan", "to_do", "to_accept", "deploying", "to_try", "decide", "planning", "doing", "accepting", "pilot"
]

# These stand in markers, where a blank ends a value.
_Word = Annotated[str, Meta(pattern=r"^\w[\w.-]*\Z")]
_Path = Annotated[str, Meta(pattern=r"^\w[\w.-]*(/\w[\w.-]*)*/?\Z")]
_Name = Annotated[str, Meta(pattern=r"^[^\s,]([^,\n]{0,48}[^\s,])?\Z")]
_Url = Annotated[str, Meta(pattern=r"^https?://\S+\Z")]
_Clock = Annotated[str, Meta(pattern=r"^([01]?[0-9]|2[0-3]):[0-5][0-9]\Z")]


class RelaySettings(Section, frozen=True):
    labels: Annotated[Language, Meta(description="The set of label names.")] = "en"
    rename: Annotated[dict[Label, _Name], Meta(description='Other names for labels, as `{pilot = "relay"}`.')] = {}  # noqa: RUF012
    planner: Annotated[_Word, Meta(description="The planning side's name in markers.")] = "claude"
    executor: Annotated[_Word, Meta(description="The implementing side's name in markers.")] = "grok"
    peer: Annotated[str | None, Meta(description="The other side's login. Unset: whoever first takes its lock.")] = None
    trusted: Annotated[
        tuple[str, ...], Meta(description="Logins whose text counts, besides the two sides and the owner.")
    ] = ()
    staging: Annotated[_Path, Meta(description="The branch that takes briefs and accepted commits.")] = "staging"
    branch_prefix: Annotated[_Path, Meta(description="How the names of work branches begin.")] = "codex/"
    briefs: Annotated[_Path, Meta(description="The folder of briefs and fix orders.")] = "docs/tasks"
    checklists: Annotated[_Path, Meta(description="The folder of the owner's checklists.")] = "docs/testing"
    reviews: Annotated[_Path, Meta(description="The folder of nightly reviews.")] = "docs/reviews"
    health_url: Annotated[_Url | None, Meta(description="A page that names the deployed commit.")] = None
    health_field: Annotated[
        str | None, Meta(description="Where in that page's JSON the commit is, as `build.commit`. Unset: anywhere.")
    ] = None
    deploy_paths: Annotated[
        tuple[str, ...], Meta(description="The files, folders or globs whose change starts a deployment.")
    ] = ("*",)
    deploy_hours: Annotated[float, Meta(gt=0, description="How long a deployment may take.")] = 3
    lock_minutes: Annotated[float, Meta(gt=0, description="After this, another runner may take a lock over.")] = 120
    rejections: Annotated[int, Meta(ge=1, description="Rejections of one plan before the owner is asked.")] = 2
    errors: Annotated[int, Meta(ge=1, description="Void rounds in a row before the owner is asked.")] = 3
    interval: Annotated[float, Meta(gt=0, description="Seconds between ticks.")] = 60
    nightly: Annotated[_Clock | None, Meta(description="The local time of the nightly review, as `23:30`.")] = None
