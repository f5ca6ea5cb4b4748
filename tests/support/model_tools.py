"""How each agent's tools write a file, run a command and give a result. Each method returns the model's replies."""

import json
import shlex

from tests.support.model_wires import Text, ToolCall


class Tools:
    def answer(self, result):
        return [Text(json.dumps(result))]


class Claude(Tools):
    def write(self, path, content):
        # It refuses to replace a file that it has not read.
        return [ToolCall("Read", {"file_path": path}), ToolCall("Write", {"file_path": path, "content": content})]

    def run(self, command):
        return [ToolCall("Bash", {"command": command})]

    def answer(self, result):
        return [ToolCall("StructuredOutput", result)]


class Codex(Tools):
    def write(self, path, content):
        added = "".join(f"+{line}\n" for line in content.removesuffix("\n").split("\n"))
        return self.run(f"apply_patch <<'PATCH'\n*** Begin Patch\n*** Add File: {path}\n{added}*** End Patch\nPATCH")

    def run(self, command):
        return [ToolCall("exec_command", {"cmd": command, "login": False, "yield_time_ms": 30_000})]


class CodexCodeMode(Codex):
    """What its own models get: one tool, which runs JavaScript that calls the others."""

    def run(self, command):
        [call] = super().run(command)
        return [ToolCall("exec", f"text(await tools.{call.name}({json.dumps(call.arguments)}))")]


class Grok(Tools):
    def write(self, path, content):
        return [ToolCall("write", {"file_path": path, "content": content})]

    def run(self, command):
        return [ToolCall("run_terminal_command", {"command": command, "description": "Run it"})]


class OpenCode(Tools):
    def write(self, path, content):
        return [ToolCall("write", {"filePath": path, "content": content})]

    def run(self, command):
        return [ToolCall("bash", {"command": command, "description": "Run it"})]


class Gemini(Tools):
    def write(self, path, content):
        return [ToolCall("write_file", {"file_path": path, "content": content})]

    def run(self, command):
        return [ToolCall("run_shell_command", {"command": command})]


class MiniSwe(Tools):
    def write(self, path, content):
        return self.run(f"printf %s {shlex.quote(content)} > {shlex.quote(path)}")

    def run(self, command):
        return [ToolCall("bash", {"command": command})]

    def answer(self, result):
        written = self.run(f'printf %s {shlex.quote(json.dumps(result))} > "$MENDLOOP_RESULT"')
        return [*written, *self.run("echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT")]


def offered(names):
    """Tell the agent by a tool that it has in every role."""
    signs = {"Read": Claude, "exec_command": Codex, "list_dir": Grok, "read": OpenCode, "list_directory": Gemini}
    signs["exec"] = CodexCodeMode
    return next((tools for sign, tools in signs.items() if sign in names), MiniSwe)()
