"""Lark's API as its official SDK describes it: methods, paths, query parameters and the shapes of bodies."""

import importlib
import re
import typing


class Endpoint:
    def __init__(self, service, name):
        models = importlib.import_module(f"lark_oapi.api.{service}.model")
        builder = getattr(models, f"{name}Request").builder()
        request = builder.build()
        self.method, self.path = request.http_method.name, re.sub(r":(\w+)", r"(?P<\1>[^/]+)", request.uri)
        self.parameters = {name for name in dir(builder) if not name.startswith("_")}
        self.body = builder.request_body.__annotations__["request_body"] if "request_body" in self.parameters else None
        self.data = getattr(models, f"{name}Response")._types.get("data")

    def check_request(self, query, body):
        assert set(query) <= self.parameters, f"the SDK has no parameter {set(query) - self.parameters}"
        assert (body is None) == (self.body is None), "the SDK disagrees on whether there is a body"
        check(body, self.body, "request")

    def check_answer(self, data):
        check(data, self.data, "answer")


def check(value, shape, place):
    origin, inner = typing.get_origin(shape), typing.get_args(shape)
    if value is None or shape is typing.Any:
        return
    if origin is list:
        assert isinstance(value, list), f"{place} is no list"
        for item in value:
            check(item, inner[0], place)
    elif origin is dict:
        assert isinstance(value, dict), f"{place} is no object"
    elif hasattr(shape, "_types"):
        for name, part in value.items():
            assert name in shape._types, f"the SDK's {shape.__name__} has no `{name}` ({place})"
            check(part, shape._types[name], f"{place}.{name}")
    else:  # Lark sends its 64-bit numbers as text.
        assert isinstance(value, shape) or (shape is int and value.isdecimal()), f"{place} is no {shape.__name__}"
