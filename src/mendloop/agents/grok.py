"""xAI's Grok Build."""

import json
from typing import Any, ClassVar

from msgspec import Struct, field

from mendloop.agents import results
from mendloop.agents.program import Program, option
from mendloop.agents.report import Report, describe
from mendloop.agents.runner import Call


class Tokens(Struct):
    total_tokens: int | None = None


class Event(Struct, rename="camel"):
    type: str
    data: str = ""
    tool_name: str = ""
    raw_input: dict[str, Any] | None = None
    message: str = ""
    stop_reason: str | None = None
    session_id: str | None = None
    structured_output: Any = None
    usage: Tokens | None = None
    cost: float | None = field(default=None, name="total_cost_usd")


class Grok(Program[Event]):
    name = "grok"
    package = "@xai-official/grok"
    keys = ("XAI_API_KEY",)
    endpoints = ("GROK_MODELS_BASE_URL",)
    login_arguments = ("login",)
    logins = (".grok/auth.json",)
    configuration = (".grok/config.toml",)
    transcripts = (".grok/sessions",)
    how_to_answer = None
    switches: ClassVar = {"GROK_DISABLE_AUTOUPDATER": "1", "GROK_MEMORY": "0", "GROK_FOLDER_TRUST": "1"}
    event = Event

    def arguments(self, call: Call) -> list[str]:
        rules = {"Edit(./**)" if call.edits else "Edit": call.edits, "Bash": call.runs_commands}
        # A tool that is merely not allowed ends the whole turn; when it is denied, the model is told and goes on.
        rules |= {"WebFetch": False, "MCPTool": False}
        return [
            *("--prompt-file", call.file("prompt.md", call.prompt.read_bytes().decode()), "--verbatim"),
            *("--output-format", "streaming-json", "--json-schema", json.dumps(results.schema(call.turn.result))),
            *("--permission-mode", "dontAsk", "--no-subagents", "--no-plan", "--disable-web-search"),
            *(word for rule, allowed in rules.items() for word in ("--allow" if allowed else "--deny", rule)),
            *option("--model", self.settings.model),
            *option("--resume", call.resume),
        ]

    def hear(self, event: Event, report: Report) -> None:
        if event.type == "text":
            report.say(event.data)
        elif event.type == "tool_call":
            report.calling(describe(event.tool_name, event.raw_input or {}))
        elif event.type in ("end", "error"):
            report.complete, report.session = True, event.session_id
            report.add(event.usage.total_tokens if event.usage else None, event.cost)
            if event.type == "error":
                report.error = event.message
            elif event.stop_reason == "cancelled":
                report.denials.append(report.activity)
            elif event.structured_output is not None:
                report.answer = json.dumps(event.structured_output)
