"""Claude Code."""

import json
import time
from typing import Any, ClassVar

import msgspec
from msgspec import Struct

from mendloop.agents import clouds, results
from mendloop.agents.program import option
from mendloop.agents.providers import Provider, Setup
from mendloop.agents.report import Report, describe
from mendloop.agents.runner import Call
from mendloop.agents.stream import Streaming

_CLOUD_ENDPOINTS = ("ANTHROPIC_BEDROCK_BASE_URL", "ANTHROPIC_VERTEX_BASE_URL")


class Block(Struct):
    text: str = ""
    name: str = ""
    input: dict[str, Any] = {}


class Message(Struct):
    content: list[Block] = []


class Tokens(Struct):
    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_input_tokens: int = 0
    cache_creation_input_tokens: int = 0


class Denial(Struct):
    tool_name: str


class Limit(Struct, rename="camel"):
    status: str = ""
    resets_at: float | None = None


class Event(Struct):
    type: str
    subtype: str = ""
    session_id: str | None = None
    message: Message | None = None
    error: str | None = None
    error_status: int | None = None
    rate_limit_info: Limit | None = None
    result: str = ""
    is_error: bool = False
    errors: list[str] = []
    api_error_status: int | None = None
    structured_output: Any = None
    permission_denials: list[Denial] = []
    usage: Tokens | None = None
    total_cost_usd: float | None = None


class Claude(Streaming[Event]):
    name = "claude"
    package = "@anthropic-ai/claude-code"
    keys = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN")
    endpoints = (
        *("ANTHROPIC_BASE_URL", *_CLOUD_ENDPOINTS, "ANTHROPIC_VERTEX_PROJECT_ID"),
        *("CLAUDE_CODE_SKIP_BEDROCK_AUTH", "CLAUDE_CODE_SKIP_VERTEX_AUTH"),
    )
    cloud_switches: ClassVar = {"CLAUDE_CODE_USE_BEDROCK": clouds.BEDROCK, "CLAUDE_CODE_USE_VERTEX": clouds.VERTEX}
    login_arguments = ("auth", "login")
    logins = (".claude/.credentials.json",)
    login_hosts = ("platform.claude.com", "console.anthropic.com", "claude.ai")
    settings_files = (".claude/settings.json",)
    configuration = (clouds.BEDROCK.login, clouds.VERTEX.login)
    transcripts = (".claude/projects/*/*.jsonl",)
    cumulative = ("cost",)
    how_to_answer = None
    switches: ClassVar = {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1", "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1"}
    event = Event

    def providers(self, setup: Setup) -> list[Provider]:
        own = setup.provider("ANTHROPIC_BASE_URL", "https://api.anthropic.com", *self.keys)
        if not self.cloud(setup.env):
            return [own]
        keys = ("ANTHROPIC_AUTH_TOKEN", "AWS_BEARER_TOKEN_BEDROCK")
        in_front = [setup.provider(name, "", *keys) for name in _CLOUD_ENDPOINTS if name in setup.env]
        # An API key that is set as well is not used, but must stay out of the sandbox too.
        return [*in_front, setup.provider("ANTHROPIC_BASE_URL", own.url, *set(self.keys) - set(keys))]

    def arguments(self, call: Call) -> list[str]:
        tools = ["Read", "Glob", "Grep", *(["Bash"] if call.runs_commands else [])]
        return [
            *("--print", "--output-format", "stream-json", "--verbose"),
            *("--setting-sources", "user", "--strict-mcp-config", "--disable-slash-commands"),
            *(
                "--permission-mode",
                "dontAsk",
                "--tools",
                ",".join([*tools, *(["Edit", "Write"] if call.edits else [])]),
            ),
            *("--allowedTools", ",".join([*tools, *(["Edit(./**)"] if call.edits else [])])),
            *("--json-schema", json.dumps(results.schema(call.turn.result))),
            *option("--model", self.settings.model),
            *option("--resume", call.resume),
            *option("--max-budget-usd", f"{call.turn.budget:.4f}" if call.turn.budget else None),
        ]

    def hear(self, event: Event, report: Report) -> None:
        report.session = event.session_id or report.session
        if event.type == "assistant" and event.message and not event.error:
            for block in event.message.content:
                report.working(block.text or describe(block.name, block.input))
        elif event.subtype == "api_retry":
            report.error = event.error or "connection error"
            report.error_status = event.error_status or 503
        elif (limit := event.rate_limit_info) and limit.status == "rejected" and limit.resets_at:
            report.retry_after = max(0, limit.resets_at - time.time())
        elif event.type == "result":
            self._conclude(event, report)

    def _conclude(self, event: Event, report: Report) -> None:
        report.complete = True
        report.text = event.result
        report.add(sum(msgspec.structs.astuple(event.usage or Tokens())), event.total_cost_usd)
        report.denials = [denial.tool_name for denial in event.permission_denials]
        report.error = None
        report.error_status = event.api_error_status
        if event.structured_output is not None:
            report.answer = json.dumps(event.structured_output)
        elif event.subtype == "error_max_structured_output_retries":
            report.flaw = "it kept breaking the schema"
        elif event.is_error and event.subtype == "success":  # how it reports the provider's refusal
            report.error = event.result
        elif event.is_error:
            report.cut_short = " ".join(event.errors) or event.subtype
