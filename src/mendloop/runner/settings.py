"""The `[run]` and `[storage]` tables."""

from typing import Annotated

from msgspec import Meta

from mendloop.kernel.settings import Section


class RunSettings(Section, frozen=True):
    repos: Annotated[tuple[str, ...], Meta(description="URLs of repositories whose labelled issues are taken up.")] = ()
    label: Annotated[str, Meta(min_length=1, description="The label that hands an issue to mendloop.")] = "mendloop"
    workers: Annotated[int, Meta(ge=1, description="Turns and proofs at once on this machine.")] = 2
    per_repository: Annotated[int, Meta(ge=1, description="Turns and proofs at once for one repository.")] = 1
    interval: Annotated[float, Meta(gt=0, description="Seconds between polls of a repository that is changing.")] = 5
    longest_interval: Annotated[float, Meta(gt=0, description="What that grows to while nothing changes.")] = 300
    queues: Annotated[
        tuple[str, ...],
        Meta(description="With PostgreSQL, this machine's work: `poll`, `proof`, `agent`, `agent-NAME`."),
    ] = ()
    lease: Annotated[float, Meta(ge=2, description="With PostgreSQL, seconds until a silent worker is replaced.")] = 60
    webhook_port: Annotated[
        int | None, Meta(description="Listen here for webhooks signed with `MENDLOOP_WEBHOOK_SECRET`.")
    ] = None
    webhook_host: Annotated[str, Meta(description="The address to listen on for them.")] = "127.0.0.1"


class StorageSettings(Section, frozen=True):
    log_days: Annotated[float, Meta(gt=0, description="Days that run folders and idle work trees are kept.")] = 14
    cache_days: Annotated[float, Meta(gt=0, description="Days that unused caches and mirrors are kept.")] = 30
    unpublished_days: Annotated[
        float, Meta(gt=0, description="Days that a finished case's unpublished commits and texts are kept.")
    ] = 180
