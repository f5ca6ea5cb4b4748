"""xAI's Grok Build.

It is driven over ACP. Its headless mode asks about any command with a redirection or a variable, whatever the
allow-list says, and ends the turn when nobody is there to answer.
"""

from typing import ClassVar

from mendloop.agents import protocol, providers
from mendloop.agents.program import Program, option
from mendloop.agents.providers import Provider, Setup
from mendloop.agents.report import Report
from mendloop.agents.runner import Call
from mendloop.process.network.addresses import Address

# Switched off: tools that it would use without asking, and features that reach beyond the turn.
_OFF = (
    *("WEB_FETCH", "BACKEND_SEARCH", "IMAGE_GEN", "IMAGE_EDIT", "VIDEO_GEN", "FEEDBACK_ENABLED"),
    *("ASK_USER_QUESTION", "SUBAGENTS", "WORKFLOWS", "MEMORY"),
)


class Grok(Program):
    name = "grok"
    package = "@xai-official/grok"
    keys = ("XAI_API_KEY",)
    endpoints = ("GROK_MODELS_BASE_URL", "GROK_XAI_API_BASE_URL")
    login_arguments = ("login",)
    logins = (".grok/auth.json",)
    login_hosts = ("auth.x.ai", "accounts.x.ai")
    settings_files = (".grok/config.toml",)
    transcripts = (".grok/sessions/*/*-*-*-*-*",)
    # A repository's hooks and servers need a trust that we never give, but its permission rules apply without it.
    set_aside = (".grok", ".claude")
    switches: ClassVar = {"GROK_DISABLE_AUTOUPDATER": "1"} | {f"GROK_{feature}": "0" for feature in _OFF}

    def providers(self, setup: Setup) -> list[Provider]:
        filed = setup.table("endpoints")
        if "GROK_MODELS_BASE_URL" in setup.env or "models_base_url" in filed:
            own = setup.provider("GROK_MODELS_BASE_URL", filed.get("models_base_url", ""), *self.keys)
        else:
            own = setup.provider(
                "GROK_XAI_API_BASE_URL", filed.get("xai_api_base_url", "https://api.x.ai/v1"), *self.keys
            )
        others = (setup.described(table, self.keys) for table in providers.tables(setup.table("model")))
        return [own, *filter(None, others)]

    def hosts(self, setup: Setup) -> list[Address]:
        """Add the host from which it gets its settings and, with a saved login, its model."""
        return [*super().hosts(setup), *providers.https("cli-chat-proxy.grok.com")]

    def converse(self, call: Call) -> Report:
        model = option("--model", self.settings.model)
        argv = [self.executable(), "--disable-web-search", "agent", "--no-leader", *model, "stdio"]
        return protocol.converse(call, argv, self.name)
