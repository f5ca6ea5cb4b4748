"""The four model APIs, as far as the scripted model needs them."""

import json
import uuid
from dataclasses import dataclass

_IN, _OUT = 100, 10
TOKENS = _IN + _OUT
"""What each request is said to use."""
CALLED = object()
"""Stands for a tool call in a conversation, whose other items are the user's texts."""


@dataclass
class Text:
    text: str


@dataclass
class ToolCall:
    name: str
    arguments: dict | str


@dataclass
class Failure:
    status: int
    message: str


def strings(value):
    if isinstance(value, str):
        yield value
    for inner in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from strings(inner)


def _id(prefix):
    return f"{prefix}_{uuid.uuid4().hex[:20]}"


def _texts(content):
    return [content] if isinstance(content, str) else [part["text"] for part in content if "text" in part]


class Anthropic:
    @staticmethod
    def tools(body):
        return {tool["name"] for tool in body.get("tools", ())}

    @staticmethod
    def conversation(body):
        for message in body["messages"]:
            if message["role"] == "user":
                yield from _texts(message["content"])
            elif isinstance(message["content"], list):
                yield from (CALLED for block in message["content"] if block["type"] == "tool_use")

    @staticmethod
    def failure(failure):
        kind = {429: "rate_limit_error", 529: "overloaded_error"}.get(failure.status, "invalid_request_error")
        return {"type": "error", "error": {"type": kind, "message": failure.message}}

    @staticmethod
    def stream(reply):
        if isinstance(reply, Text):
            block, delta, stop = {"type": "text", "text": ""}, {"type": "text_delta", "text": reply.text}, "end_turn"
        else:
            block, stop = {"type": "tool_use", "id": _id("toolu"), "name": reply.name, "input": {}}, "tool_use"
            delta = {"type": "input_json_delta", "partial_json": json.dumps(reply.arguments)}
        message = {"id": _id("msg"), "type": "message", "role": "assistant", "model": "claude-sonnet-4-5"}
        usage = {"input_tokens": _IN, "output_tokens": 0}
        yield {"type": "message_start", "message": message | {"content": [], "usage": usage}}
        yield {"type": "content_block_start", "index": 0, "content_block": block}
        yield {"type": "content_block_delta", "index": 0, "delta": delta}
        yield {"type": "content_block_stop", "index": 0}
        yield {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": _OUT}}
        yield {"type": "message_stop"}


class Chat:
    @staticmethod
    def tools(body):
        return {tool["function"]["name"] for tool in body.get("tools") or ()}

    @staticmethod
    def conversation(body):
        for message in body["messages"]:
            if message["role"] == "user":
                yield from _texts(message["content"])
            yield from (CALLED for _ in message.get("tool_calls") or ())

    @staticmethod
    def failure(failure):
        kind = "rate_limit_exceeded" if failure.status == 429 else "invalid_request_error"
        return {"error": {"message": failure.message, "type": kind, "code": kind}}

    @staticmethod
    def whole(reply, key="message", kind="chat.completion"):
        if isinstance(reply, Text):
            message, stop = {"content": reply.text}, "stop"
        else:
            function = {"name": reply.name, "arguments": json.dumps(reply.arguments)}
            call = {"index": 0, "id": _id("call"), "type": "function", "function": function}
            message, stop = {"tool_calls": [call]}, "tool_calls"
        choice = {"index": 0, key: {"role": "assistant", **message}, "finish_reason": stop}
        usage = {"prompt_tokens": _IN, "completion_tokens": _OUT, "total_tokens": TOKENS}
        about = {"id": _id("chatcmpl"), "object": kind, "created": 1, "model": "scripted"}
        return about | {"choices": [choice], "usage": usage}

    @classmethod
    def stream(cls, reply):
        yield cls.whole(reply, "delta", "chat.completion.chunk")


class Responses:
    failure = Chat.failure

    @staticmethod
    def tools(body):
        offered = [*body.get("tools", ()), *(tool for item in body["input"] for tool in item.get("tools", ()))]
        return {tool.get("name") for outer in offered for tool in outer.get("tools", [outer])}

    @staticmethod
    def conversation(body):
        for item in body["input"]:
            if item.get("role") == "user":
                yield from _texts(item["content"])
            elif item.get("type") in ("function_call", "custom_tool_call"):
                yield CALLED

    @staticmethod
    def stream(reply):
        if isinstance(reply, Text):
            content = [{"type": "output_text", "text": reply.text, "annotations": []}]
            item = {"type": "message", "id": _id("msg"), "role": "assistant", "content": content}
        elif isinstance(reply.arguments, str):
            item = {"type": "custom_tool_call", "call_id": _id("call"), "name": reply.name, "input": reply.arguments}
        else:
            call = {"call_id": _id("call"), "name": reply.name, "arguments": json.dumps(reply.arguments)}
            item = {"type": "function_call", "id": _id("fc"), **call}
        response = {"id": _id("resp")}
        usage = {"input_tokens": _IN, "output_tokens": _OUT, "total_tokens": TOKENS}
        yield {"type": "response.created", "response": response}
        yield {"type": "response.output_item.done", "output_index": 0, "item": item}
        yield {"type": "response.completed", "response": response | {"usage": usage}}


class Gemini:
    @staticmethod
    def tools(body):
        return {tool["name"] for group in body.get("tools", ()) for tool in group.get("functionDeclarations", ())}

    @staticmethod
    def conversation(body):
        for message in body["contents"]:
            if message["role"] == "user":
                yield from _texts(message["parts"])
            yield from (CALLED for part in message["parts"] if "functionCall" in part)

    @staticmethod
    def failure(failure):
        kind = "RESOURCE_EXHAUSTED" if failure.status == 429 else "INVALID_ARGUMENT"
        return {"error": {"code": failure.status, "message": failure.message, "status": kind}}

    @staticmethod
    def stream(reply):
        if isinstance(reply, Text):
            part = {"text": reply.text}
        else:
            part = {"functionCall": {"name": reply.name, "args": reply.arguments}}
        usage = {"promptTokenCount": _IN, "candidatesTokenCount": _OUT, "totalTokenCount": TOKENS}
        yield {
            "candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}],
            "usageMetadata": usage,
        }


def for_path(path):
    wires = {"/messages": Anthropic, "/responses": Responses, "/completions": Chat, ":streamGenerateContent": Gemini}
    return next((wire for end, wire in wires.items() if path.partition("?")[0].endswith(end)), None)
