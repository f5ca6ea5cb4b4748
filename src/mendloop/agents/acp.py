"""Any agent that speaks the Agent Client Protocol."""

from mendloop.agents import protocol
from mendloop.agents.claude import Claude
from mendloop.agents.codex import Codex
from mendloop.agents.command import CommandLine
from mendloop.agents.gemini import Gemini
from mendloop.agents.grok import Grok
from mendloop.agents.opencode import OpenCode
from mendloop.agents.report import Report
from mendloop.agents.runner import Call

# We cannot know where an ACP agent keeps its files, but many are built on one of these.
_KNOWN = (Claude, Codex, Grok, OpenCode, Gemini)


class AcpAgent(CommandLine):
    name = "acp"
    logins = tuple(path for program in _KNOWN for path in program.logins)
    settings_files = tuple(path for program in _KNOWN for path in program.settings_files)
    transcripts = tuple(path for program in _KNOWN for path in program.transcripts)
    set_aside = (
        *(".claude", ".codex", ".cursor", ".gemini", ".goose", ".grok", ".kilocode", ".kiro", ".opencode", ".qwen"),
        *(".env", ".mcp.json", "opencode.json", "opencode.jsonc"),
    )
    cumulative = ("cost",)

    def converse(self, call: Call) -> Report:
        return protocol.converse(call, self.shell(call), self.name)
