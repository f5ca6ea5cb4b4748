"""The provider that the settings choose. Only that one is imported."""

from typing import TYPE_CHECKING

from mendloop.memory.base import Provider, Scope

if TYPE_CHECKING:
    from mendloop.memory.openviking import OpenViking


def choose(scope: Scope) -> Provider:
    from mendloop.memory.embedded import Embedded

    return server(scope) or Embedded(scope)


def server(scope: Scope) -> "OpenViking | None":
    """Return the provider if it is a server, which has to be sent what it should know; else None."""
    if scope.settings.provider != "openviking":
        return None
    from mendloop.memory.openviking import OpenViking

    return OpenViking(scope)
