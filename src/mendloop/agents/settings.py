"""The [agent] table."""

from typing import Annotated

from msgspec import Meta

from mendloop.kernel.settings import Section

_NAMES = "`claude`, `codex`, `grok`, `opencode`, `gemini`, `acp:COMMAND LINE`, or `command`"


class AgentSettings(Section, frozen=True):
    name: Annotated[str | None, Meta(description=f"The agent that fixes: {_NAMES}. Unset: the one installed.")] = None
    command: Annotated[str | None, Meta(description="The command agent's command line, run by the shell.")] = None
    model: Annotated[str | None, Meta(description="The model of the agent that fixes. Unset: its default.")] = None
    planner: Annotated[str | None, Meta(description=f"An agent that plans before the fix: {_NAMES}.")] = None
    reviewer: Annotated[str | None, Meta(description=f"An agent that reviews the proven commit: {_NAMES}.")] = None
    timeout: Annotated[float, Meta(gt=0, le=86_400, description="Seconds that one turn may take.")] = 1800
    variables: Annotated[
        tuple[str, ...], Meta(description="More environment variables for agents, by name. Never a forge token.")
    ] = ()
