"""OpenAI's Codex."""

import json
import re

from msgspec import Struct

from mendloop.agents import providers, results
from mendloop.agents.program import option
from mendloop.agents.providers import Provider, Setup
from mendloop.agents.report import Report
from mendloop.agents.runner import Call
from mendloop.agents.stream import Streaming

_REFUSAL = re.compile(r"patch rejected|Read-only file system|Operation not permitted|blocked by policy")


class Item(Struct):
    type: str
    status: str = ""
    text: str = ""
    command: str = ""
    aggregated_output: str = ""


class Tokens(Struct):
    input_tokens: int = 0
    output_tokens: int = 0


class Problem(Struct):
    message: str


class Event(Struct):
    type: str
    thread_id: str | None = None
    item: Item | None = None
    usage: Tokens | None = None
    message: str | None = None
    error: Problem | None = None


class Codex(Streaming[Event]):
    name = "codex"
    package = "@openai/codex"
    keys = ("CODEX_API_KEY", "OPENAI_API_KEY")
    endpoints = ("OPENAI_BASE_URL",)
    login_arguments = ("login",)
    logins = (".codex/auth.json",)
    login_hosts = ("chatgpt.com", "auth.openai.com")
    settings_files = (".codex/config.toml",)
    transcripts = (".codex/sessions",)
    cumulative = ("tokens",)
    how_to_answer = None
    event = Event

    def providers(self, setup: Setup) -> list[Provider]:
        own = str(setup.settings.get("openai_base_url") or "https://api.openai.com/v1")
        others = (
            setup.described(table, self.keys if table.get("requires_openai_auth") else ())
            for table in providers.tables(setup.table("model_providers"))
        )
        return [setup.provider("OPENAI_BASE_URL", own, *self.keys), *filter(None, others)]

    def arguments(self, call: Call) -> list[str]:
        if key := call.env.pop("OPENAI_API_KEY", None):
            call.env.setdefault("CODEX_API_KEY", key)
        settings: dict[str, object] = {"approval_policy": "never", "web_search": "disabled", "analytics.enabled": False}
        if url := call.env.get("OPENAI_BASE_URL"):
            settings["openai_base_url"] = url
        writable = call.turn.writable if call.edits else []
        tree = json.dumps(str(call.turn.tree.resolve()), ensure_ascii=False)
        off = ("hooks", "plugins", "apps", "multi_agent", "unbounded_connection_retries")
        return [
            *("exec", "--json", "--sandbox", self._sandbox(call), "--ignore-rules", "--skip-git-repo-check"),
            *(word for name, value in settings.items() for word in ("-c", f"{name}={json.dumps(value)}")),
            *(word for feature in off for word in ("-c", f"features.{feature}=false")),
            *("-c", f'projects={{{tree}={{trust_level="untrusted"}}}}'),
            *(word for path in writable for word in ("--add-dir", str(path))),
            *("--output-schema", call.file("schema.json", json.dumps(results.schema(call.turn.result, strict=True)))),
            *option("--model", self.settings.model),
            *option("resume", call.resume),
            "-",
        ]

    def _sandbox(self, call: Call) -> str:
        """Choose Codex's sandbox mode, which sets its permissions.

        Where its sandbox cannot start inside ours (macOS, root), it is switched off and ours alone applies.
        """
        if call.box and call.run([self.executable(), "sandbox", "--", "true"]).status != 0:
            return "danger-full-access"
        return "workspace-write" if call.edits else "read-only"

    def hear(self, event: Event, report: Report) -> None:
        report.session = event.thread_id or report.session
        if (item := event.item) and item.type != "error":
            report.working(item.text or item.command or item.type.replace("_", " "))
            if item.type == "agent_message":
                report.text = item.text
            elif item.type == "file_change" and item.status == "failed":
                report.denials.append("apply_patch")
            elif item.status == "declined" or (item.status == "failed" and _REFUSAL.search(item.aggregated_output)):
                report.denials.append("shell")
        elif event.type == "error":
            report.error = event.message
        elif event.type == "turn.failed" and event.error:
            report.complete = True
            report.error = event.error.message
        elif event.type == "turn.completed" and event.usage:
            report.complete = True
            report.error = None
            report.add(event.usage.input_tokens + event.usage.output_tokens)

    def overhear(self, errors: str, report: Report) -> None:
        if _REFUSAL.search(errors):
            report.denials.append("apply_patch")
