"""OpenCode."""

import json
from typing import Any, ClassVar

from msgspec import Struct, field

from mendloop.agents.program import option
from mendloop.agents.report import Report, describe
from mendloop.agents.runner import Call
from mendloop.agents.stream import Streaming

_DATA = ".local/share/opencode"


class State(Struct):
    input: dict[str, Any] = {}
    error: str = ""


class Tokens(Struct):
    total: int | None = None


class Part(Struct):
    text: str = ""
    tool: str = ""
    state: State | None = None
    reason: str = ""
    tokens: Tokens | None = None
    cost: float | None = None


class Details(Struct, rename="camel"):
    message: str = ""
    status_code: int | None = None


class Problem(Struct):
    name: str = ""
    data: Details = field(default_factory=Details)


class Event(Struct):
    type: str
    session: str | None = field(default=None, name="sessionID")
    part: Part = field(default_factory=Part)
    error: Problem | None = None


class OpenCode(Streaming[Event]):
    name = "opencode"
    package = "opencode-ai"
    keys = ("OPENCODE_API_KEY",)
    login_arguments = ("auth", "login")
    logins = (f"{_DATA}/auth.json",)
    configuration = (".config/opencode/opencode.json",)
    transcripts = (f"{_DATA}/opencode.db*",)
    set_aside = (".opencode", "opencode.json", "opencode.jsonc")  # it runs their plugins in spite of the switches
    switches: ClassVar = {
        f"OPENCODE_{switch}": "1"
        for switch in ("DISABLE_PROJECT_CONFIG", "PURE", "DISABLE_AUTOUPDATE", "DISABLE_LSP_DOWNLOAD")
    }
    event = Event

    def arguments(self, call: Call) -> list[str]:
        allowed = ["read", "glob", "grep", "list", "todowrite"]
        allowed += ["bash"] * call.runs_commands + ["edit"] * call.edits
        # Formatters and language servers would run the repository's own programs. Snapshots only cost time.
        settings = {"formatter": False, "lsp": False, "snapshot": False, "share": "disabled"}
        permission = {"*": "deny"} | dict.fromkeys(allowed, "allow")
        call.env["OPENCODE_CONFIG_CONTENT"] = json.dumps({**settings, "permission": permission})
        return [
            *("run", "--format", "json", "--title", "mendloop"),
            *option("--model", self.settings.model),
            *option("--session", call.resume),
        ]

    def hear(self, event: Event, report: Report) -> None:
        report.session, part = event.session or report.session, event.part
        if event.type == "text":
            report.say(part.text)
        elif event.type == "tool_use" and part.state:
            report.calling(describe(part.tool, part.state.input))
            if "rule which prevents" in part.state.error or "rejected permission" in part.state.error:
                report.denials.append(part.tool)
        elif event.type == "step_finish":
            report.add(part.tokens.total if part.tokens else None, part.cost)
            report.complete = part.reason != "tool-calls" and bool(report.text)
        elif event.error:
            report.error, report.error_status = (
                event.error.data.message or event.error.name,
                event.error.data.status_code,
            )
