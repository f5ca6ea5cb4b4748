"""OpenCode."""

import json
import shutil
from typing import Any, ClassVar

from msgspec import Struct, field
from msgspec.structs import replace

from mendloop.agents import providers
from mendloop.agents.base import Health
from mendloop.agents.program import option
from mendloop.agents.providers import Provider, Setup
from mendloop.agents.report import Report, describe
from mendloop.agents.runner import Call
from mendloop.agents.stream import Streaming
from mendloop.kernel.home import Home
from mendloop.process.network import addresses
from mendloop.process.network.addresses import Address

_DATA = ".local/share/opencode"
_OWN_HOSTS = ("opencode.ai", "models.opencode.ai")  # its list of models, and some models that need no key
_OWN_SETTINGS = ".config/opencode"
_GOOGLE_KEYS = ("GEMINI_API_KEY", "GOOGLE_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY")
# The providers that have one URL for all their models, which a gateway can replace.
_PROVIDERS = {
    "anthropic": ("https://api.anthropic.com/v1", "ANTHROPIC_API_KEY"),
    "openai": ("https://api.openai.com/v1", "OPENAI_API_KEY"),
    "google": ("https://generativelanguage.googleapis.com/v1beta", *_GOOGLE_KEYS),
    "xai": ("https://api.x.ai/v1", "XAI_API_KEY"),
    "openrouter": ("https://openrouter.ai/api/v1", "OPENROUTER_API_KEY"),
    "deepseek": ("https://api.deepseek.com", "DEEPSEEK_API_KEY"),
    "groq": ("https://api.groq.com/openai/v1", "GROQ_API_KEY"),
    "mistral": ("https://api.mistral.ai/v1", "MISTRAL_API_KEY"),
}
# The hosts of other providers, by the start of the name of a key's variable or of a saved login.
_OTHER_HOSTS = {
    "openai": ("chatgpt.com", "auth.openai.com"),
    "github-copilot": ("api.githubcopilot.com",),
    "moonshot": ("api.moonshot.ai", "api.moonshot.cn"),
    "minimax": ("api.minimax.io", "api.minimax.cn"),
    **dict.fromkeys(("zai", "zhipu"), ("api.z.ai", "open.bigmodel.cn")),
    **dict.fromkeys(("alibaba", "dashscope"), ("dashscope.aliyuncs.com", "dashscope-intl.aliyuncs.com")),
}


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
    settings_files = (f"{_OWN_SETTINGS}/opencode.json",)
    transcripts = (f"{_DATA}/opencode.db*",)
    set_aside = (".opencode", "opencode.json", "opencode.jsonc")  # it runs their plugins in spite of the switches
    switches: ClassVar = {
        f"OPENCODE_{switch}": "1"
        for switch in ("DISABLE_PROJECT_CONFIG", "PURE", "DISABLE_AUTOUPDATE", "DISABLE_LSP_DOWNLOAD")
    }
    event = Event

    def providers(self, setup: Setup) -> list[Provider]:
        found = []
        for name in dict.fromkeys((*_PROVIDERS, *setup.table("provider"))):
            url, *keys = _PROVIDERS.get(name, ("", *(self.keys if name == self.name else ())))
            options = setup.table("provider", name, "options")
            if described := setup.described(options, keys):
                found.append(described)
            elif url and name not in setup.accounts:  # a saved login outranks a key, and goes through no gateway
                url = setup.env.get(f"{name.upper()}_BASE_URL", url)
                found.append(Provider(url, setup.keys_in(options) or setup.values(*keys), _endpoint_variable(name)))
        return [provider for provider in found if provider.keys]

    def hosts(self, setup: Setup) -> list[Address]:
        urls = (_PROVIDERS[name][0] for name in setup.accounts if name in _PROVIDERS)
        keys = (name.lower() for name in setup.env if not name.startswith("OPENAI_"))
        names = (*setup.accounts, *keys)
        others = (
            host for start, hosts in _OTHER_HOSTS.items() for name in names if name.startswith(start) for host in hosts
        )
        return [*super().hosts(setup), *map(addresses.parse, urls), *providers.https(*_OWN_HOSTS, *others)]

    def arguments(self, call: Call) -> list[str]:
        # Unless this seems to be installed, it fetches a kit for plugins, which are off.
        call.file(f"{_OWN_SETTINGS}/node_modules/.keep", "")
        lock = {"packages": {"": {"dependencies": {"@opencode-ai/plugin": "*"}}}}
        call.file(f"{_OWN_SETTINGS}/package-lock.json", json.dumps(lock))
        allowed = ["read", "glob", "grep", "list", "todowrite"]
        if call.runs_commands:
            allowed.append("bash")
        if call.edits:
            allowed.append("edit")
        # Formatters and language servers would run the repository's own programs. Snapshots only cost time.
        settings = {"formatter": False, "lsp": False, "snapshot": False, "share": "disabled"}
        permission = {"*": "deny"} | dict.fromkeys(allowed, "allow")
        gateways = {name: url for name in _PROVIDERS if (url := call.env.pop(_endpoint_variable(name), None))}
        provider = {name: {"options": {"baseURL": url}} for name, url in gateways.items()}
        call.env["OPENCODE_CONFIG_CONTENT"] = json.dumps({**settings, "permission": permission, "provider": provider})
        return [
            *("run", "--format", "json", "--title", "mendloop"),
            *option("--model", self.settings.model),
            *option("--session", call.resume),
        ]

    def health(self, home: Home) -> Health:
        health = super().health(home)
        if health.remedy or shutil.which("rg"):
            return health
        return replace(
            health, remedy="Install ripgrep: its search tools need it, and cannot download it in the sandbox."
        )

    def hear(self, event: Event, report: Report) -> None:
        report.session = event.session or report.session
        part = event.part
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
            report.error = event.error.data.message or event.error.name
            report.error_status = event.error.data.status_code


def _endpoint_variable(provider: str) -> str:
    """Name a made-up variable that carries a gateway's URL to the turn's settings. OpenCode has none of its own."""
    return f"endpoint of {provider}"
