"""A scripted agent on the makers' ACP library, which checks every message of ours against the protocol's schema.

It asks for a tool of each kind, and gives as its summary those that it was allowed.
"""

import asyncio
import json

import acp
from acp import schema

ASKED = [(kind, "a.txt") for kind in ("read", "edit", "execute", "fetch", "other")] + [("delete", "../outside")]
CHOICES = [schema.PermissionOption(option_id=k, name=k, kind=k) for k in ("allow_always", "allow_once", "reject_once")]


class Agent:
    def on_connect(self, client):
        self.client = client

    async def initialize(self, protocol_version, **_):
        return acp.InitializeResponse(protocol_version=protocol_version)

    async def new_session(self, cwd, **_):
        return acp.NewSessionResponse(session_id="one")

    async def prompt(self, session_id, prompt, **_):
        allowed = []
        for kind, path in ASKED:
            tool = schema.ToolCallUpdate(tool_call_id=kind, kind=kind, locations=[schema.ToolCallLocation(path=path)])
            answer = await self.client.request_permission(session_id=session_id, tool_call=tool, options=CHOICES)
            allowed += [kind] if answer.outcome.option_id != "reject_once" else []
        if "edit" in allowed:
            with open("a.txt", "w", encoding="utf-8") as file:
                file.write("new\n")
        for piece in ("Done.\n", json.dumps({"verdict": "pass", "summary": " ".join(allowed)})):
            chunk = schema.AgentMessageChunk(content=schema.TextContentBlock(text=piece))
            await self.client.session_update(session_id=session_id, update=chunk)
        return acp.PromptResponse(stop_reason="end_turn")


if __name__ == "__main__":
    asyncio.run(acp.run_agent(Agent()))
