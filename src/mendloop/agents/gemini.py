"""Google's Gemini CLI."""

import json
import re
from typing import Any, ClassVar

from msgspec import Struct

from mendloop.agents import clouds
from mendloop.agents.program import option
from mendloop.agents.providers import Provider, Setup
from mendloop.agents.report import Report, describe
from mendloop.agents.runner import Call
from mendloop.agents.stream import Streaming
from mendloop.kernel.home import Home

_ESCAPED = b"The backslash before each at sign in this message is not part of the text.\n\n"
_READING = ("read_file", "read_many_files", "list_directory", "glob", "grep_search", "write_todos")


class Problem(Struct):
    type: str = ""
    message: str = ""


class Stats(Struct):
    total_tokens: int | None = None


class Event(Struct):
    type: str
    session_id: str | None = None
    role: str = ""
    content: str = ""
    tool_name: str = ""
    parameters: dict[str, Any] = {}
    error: Problem | None = None
    stats: Stats | None = None


class Gemini(Streaming[Event]):
    name = "gemini"
    package = "@google/gemini-cli"
    keys = ("GEMINI_API_KEY",)
    endpoints = ("GOOGLE_GEMINI_BASE_URL", "GOOGLE_VERTEX_BASE_URL", "GOOGLE_CLOUD_PROJECT")
    cloud_switches: ClassVar = {"GOOGLE_GENAI_USE_VERTEXAI": clouds.VERTEX}
    login_arguments = ()  # it asks how to sign in when it starts
    logins = (".gemini/oauth_creds.json",)
    login_hosts = ("cloudcode-pa.googleapis.com", "oauth2.googleapis.com")
    settings_files = (".gemini/settings.json",)
    configuration = (clouds.VERTEX.login,)
    transcripts = (".gemini/tmp/*/chats", ".gemini/tmp/*/.project_root")
    set_aside = (".gemini",)  # it runs only in a folder that it trusts, and then obeys that folder's settings
    switches: ClassVar = {"GEMINI_CLI_NO_RELAUNCH": "true"}
    event = Event

    def providers(self, setup: Setup) -> list[Provider]:
        return [setup.provider("GOOGLE_GEMINI_BASE_URL", "https://generativelanguage.googleapis.com", *self.keys)]

    def arguments(self, call: Call) -> list[str]:
        # It takes `@word` for a file to paste in, and drops the white space around it.
        prompt, escaped = re.subn(rb"(?<!\\)@", rb"\\@", call.prompt.read_bytes())
        call.prompt.write_bytes(_ESCAPED + prompt if escaped else prompt)
        allowed = list(_READING)
        if call.runs_commands:
            allowed.append("run_shell_command")
        if call.edits:
            allowed += ["write_file", "replace"]
        policy = (
            '[[rule]]\ntoolName = "*"\ndecision = "deny"\npriority = 1\n'
            f'[[rule]]\ntoolName = {json.dumps(allowed)}\ndecision = "allow"\npriority = 2\nallowRedirection = true\n'
        )
        settings = {
            "security": {"auth": {"selectedType": self._sign_in(call)}},
            "advanced": {"ignoreLocalEnv": True},  # a repository's .env could send the key elsewhere
            "hooksConfig": {"enabled": False},
            "general": {"enableAutoUpdate": False},
            "privacy": {"usageStatisticsEnabled": False},
        }
        call.env["GEMINI_CLI_SYSTEM_DEFAULTS_PATH"] = call.file("defaults.json", json.dumps(settings))
        return [
            *("--output-format", "stream-json", "--skip-trust", "--policy", call.file("policy.toml", policy)),
            *option("--model", self.settings.model),
            *option("--resume", call.resume),
        ]

    def _sign_in(self, call: Call) -> str:
        """Choose the kind of sign-in, which outranks the variables. Google's works only with a Code Assist licence."""
        if self.cloud(call.env):
            return "vertex-ai"
        signed_in = self.keys[0] not in call.env and (call.home / self.logins[0]).exists()
        return "oauth-personal" if signed_in else "gemini-api-key"

    def _how_to_log_in(self, home: Home) -> str:
        if self.cloud(self._setup(home).env):
            return super()._how_to_log_in(home)
        return f"Set {self.keys[0]}; `mendloop login gemini` works only with an organization's Code Assist licence."

    def hear(self, event: Event, report: Report) -> None:
        report.session = event.session_id or report.session
        if event.type == "message" and event.role == "assistant":
            report.say(event.content)
        elif event.type == "tool_use":
            report.calling(describe(event.tool_name, event.parameters))
        elif event.type == "tool_result" and event.error:
            if (
                event.error.type in ("policy_violation", "tool_not_registered")
                or "not in workspace" in event.error.message
            ):
                report.denials.append(report.activity)
        elif event.type == "result":
            report.complete = True
            report.error = event.error.message if event.error else None
            report.add(event.stats.total_tokens if event.stats else None)

    def overhear(self, errors: str, report: Report) -> None:
        if not report.activity and re.search("authorization is required|must specify the GEMINI_API_KEY", errors):
            report.error = "it is not logged in"
        elif report.error and (statuses := re.findall(r"\b(?:status|code): (\d{3})\b", errors)):
            report.error_status = int(statuses[-1])
