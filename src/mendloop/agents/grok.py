"""xAI's Grok Build.

It is driven over ACP. Its headless mode asks about any command with a redirection or a variable, whatever the
allow-list says, and ends the turn when nobody is there to answer.
"""

from typing import ClassVar

from mendloop.agents import protocol
from mendloop.agents.program import Program, option
from mendloop.agents.report import Report
from mendloop.agents.runner import Call

# Tools that it would use without asking, and what would reach beyond the turn.
_OFF = (
    *("WEB_FETCH", "BACKEND_SEARCH", "IMAGE_GEN", "IMAGE_EDIT", "VIDEO_GEN", "FEEDBACK_ENABLED"),
    *("ASK_USER_QUESTION", "SUBAGENTS", "WORKFLOWS", "MEMORY"),
)


class Grok(Program):
    name = "grok"
    package = "@xai-official/grok"
    keys = ("XAI_API_KEY",)
    endpoints = ("GROK_MODELS_BASE_URL",)
    login_arguments = ("login",)
    logins = (".grok/auth.json",)
    configuration = (".grok/config.toml",)
    transcripts = (".grok/sessions/*/*-*-*-*-*",)
    # Its hooks and servers wait for a trust that we never give, but a repository's permission rules do not.
    set_aside = (".grok", ".claude")
    switches: ClassVar = {"GROK_DISABLE_AUTOUPDATER": "1"} | {f"GROK_{feature}": "0" for feature in _OFF}

    def converse(self, call: Call) -> Report:
        model = option("--model", self.settings.model)
        argv = [self.executable(), "--disable-web-search", "agent", "--no-leader", *model, "stdio"]
        return protocol.converse(call, argv, self.name)
