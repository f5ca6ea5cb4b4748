"""Every credential that this installation keeps in its settings and files. The door loads them before each scan."""

import contextlib

from mendloop.agents import registry
from mendloop.agents.settings import AgentSettings
from mendloop.kernel import secrets
from mendloop.kernel.errors import UsageError
from mendloop.kernel.settings import Settings
from mendloop.kernel.store import Store
from mendloop.lark.settings import LarkSettings
from mendloop.notify import destinations
from mendloop.notify.settings import guard_url


def remember_all(store: Store) -> None:
    """Tell the scan the credentials of every repository, since one project's token is as secret in another's text.

    Settings are read as written, so that a mistake beside a credential neither hides it nor blocks other work.
    """
    home = store.home
    variables = []
    for settings in Settings.every(home):
        variables += _texts(settings.table("agent").get("variables"))
        for value in settings.table("notify").values():
            for url in _texts(value):
                with contextlib.suppress(ValueError):
                    guard_url(url)
        with contextlib.suppress(UsageError):
            for bot in settings.section("lark", LarkSettings).bots.values():
                with contextlib.suppress(UsageError):
                    bot.read_secret(home)
    every_kind = AgentSettings(name="acp:any", command="any", variables=tuple(variables))
    for agent in registry.every(every_kind):
        agent.remember_secrets(home)
    destinations.remember_urls(store)
    with contextlib.suppress(FileNotFoundError):
        secrets.remember(home.metrics_token.read_text(encoding="utf-8").strip())


def _texts(value: object) -> list[str]:
    items = value if isinstance(value, list) else [value]
    return [item for item in items if isinstance(item, str)]
