"""What the operator may open in the sandbox."""

from typing import Annotated

from msgspec import Meta

from mendloop.kernel.settings import Section

_Variable = Annotated[str, Meta(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")]
_Path = Annotated[str, Meta(pattern=r"^(/|~|[A-Za-z]:[\\/])[^\x00]*$")]


class SandboxSettings(Section, frozen=True):
    network: Annotated[bool, Meta(description="Let tests use the network, this machine's own ports included.")] = False
    variables: Annotated[
        tuple[_Variable, ...],
        Meta(description="Names of environment variables to pass on to agents and tests.", max_length=100),
    ] = ()
    readable: Annotated[
        tuple[_Path, ...], Meta(description="Absolute paths that agents and tests may read.", max_length=100)
    ] = ()
    writable: Annotated[
        tuple[_Path, ...], Meta(description="Absolute paths that agents and tests may change.", max_length=100)
    ] = ()
