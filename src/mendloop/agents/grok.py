"""xAI's Grok Build.

It is driven over ACP. Its headless mode asks about any command with a redirection or a variable, whatever the
allow-list says, and ends the turn when nobody is there to answer.
"""

from typing import ClassVar

from mendloop.agents import protocol
from mendloop.agents.program import Program, option
from mendloop.agents.report import Report
from mendloop.agents.runner import Call


class Grok(Program):
    name = "grok"
    package = "@xai-official/grok"
    keys = ("XAI_API_KEY",)
    endpoints = ("GROK_MODELS_BASE_URL",)
    login_arguments = ("login",)
    logins = (".grok/auth.json",)
    configuration = (".grok/config.toml",)
    transcripts = (".grok/sessions",)
    # Its hooks and servers wait for a trust that we never give, but a repository's permission rules do not.
    set_aside = (".grok", ".claude")
    switches: ClassVar = {"GROK_DISABLE_AUTOUPDATER": "1", "GROK_MEMORY": "0", "GROK_SUBAGENTS": "0"}

    def converse(self, call: Call) -> Report:
        argv = [self.executable(), "agent", "--no-leader", *option("--model", self.settings.model), "stdio"]
        return protocol.converse(call, argv, self.name)
