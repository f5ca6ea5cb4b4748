"""Google's Gemini CLI."""

import json
import re
from typing import Any, ClassVar

from msgspec import Struct

from mendloop.agents.program import option
from mendloop.agents.report import Report, describe
from mendloop.agents.runner import Call
from mendloop.agents.stream import Streaming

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
    endpoints = ("GOOGLE_GEMINI_BASE_URL", "GOOGLE_CLOUD_PROJECT")
    login_arguments = ()  # it asks how to sign in when it starts
    logins = (".gemini/oauth_creds.json",)
    configuration = (".gemini/settings.json",)
    transcripts = (".gemini/tmp/*/chats", ".gemini/tmp/*/.project_root")
    set_aside = (".gemini",)  # it works only in a folder that it trusts, and then runs what that folder says
    switches: ClassVar = {"GEMINI_CLI_NO_RELAUNCH": "true"}
    event = Event

    def arguments(self, call: Call) -> list[str]:
        # It takes `@word` for a file to paste in, and drops the white space around it.
        prompt, escaped = re.subn(rb"(?<!\\)@", rb"\\@", call.prompt.read_bytes())
        call.prompt.write_bytes(_ESCAPED * bool(escaped) + prompt)
        allowed = [*_READING, *["run_shell_command"] * call.runs_commands, *["write_file", "replace"] * call.edits]
        policy = (
            '[[rule]]\ntoolName = "*"\ndecision = "deny"\npriority = 1\n'
            f'[[rule]]\ntoolName = {json.dumps(allowed)}\ndecision = "allow"\npriority = 2\nallowRedirection = true\n'
        )
        settings = {
            "security": {"auth": {"selectedType": "gemini-api-key" if self.keys[0] in call.env else "oauth-personal"}},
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
            report.complete, report.error = True, event.error.message if event.error else None
            report.add(event.stats.total_tokens if event.stats else None)

    def overhear(self, errors: str, report: Report) -> None:
        if not report.activity and "authorization is required" in errors:
            report.error = "it is not logged in"
        elif report.error and (statuses := re.findall(r"\b(?:status|code): (\d{3})\b", errors)):
            report.error_status = int(statuses[-1])
