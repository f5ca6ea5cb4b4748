"""What every command shares: `--format`, and an answer that is shown as text or as one JSON object."""

import functools
import inspect
import re
from collections.abc import Callable
from typing import Any

import click
import msgspec

_CONTROL = r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]"


class Answer(msgspec.Struct):
    data: Any
    """A dictionary or a Struct."""
    text: str
    status: int = 0


class Command(click.Command):
    """A command whose function returns an `Answer`. Use it as `@click.command(cls=Command)`."""

    def __init__(self, *args: Any, formats: tuple[str, ...] = ("text", "json"), **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.params.append(format_option(formats))

    def invoke(self, ctx: click.Context) -> int:
        answer: Answer = super().invoke(ctx)
        if chosen_format() == "json":
            click.echo(msgspec.json.encode(answer.data))
        elif answer.text:
            click.echo(printable(answer.text))
        return answer.status


def format_option(formats: tuple[str, ...]) -> click.Option:
    def remember(ctx: click.Context, _: click.Parameter, value: str | None) -> None:
        if value:
            ctx.meta["format"] = value

    choice = click.Choice(formats)
    return click.Option(
        ["--format"], type=choice, expose_value=False, callback=remember, help="The form of the answer."
    )


def chosen_format() -> str:
    return str(click.get_current_context().meta.get("format", "text"))


def exit_status(*, failed: object, needs_person: object) -> int:
    """A failure outranks a question."""
    if failed:
        return 1
    return 3 if needs_person else 0


def printable(text: str) -> str:
    """Other people's words must not steer the terminal."""
    if text.replace("\n", "").isprintable():
        return text
    return re.sub(_CONTROL, "\N{REPLACEMENT CHARACTER}", text.replace("\r\n", "\n"))


def options(*decorators: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Several click options as one decorator, for those that commands share."""

    def apply(function: Any) -> Any:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return apply


def bundle(name: str, build: Callable[..., object], *decorators: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Options that reach the command as one typed argument: `build` is called with those that it names."""

    def apply(function: Any) -> Any:
        @functools.wraps(function)
        def gather(**flags: Any) -> Any:
            own = {key: flags.pop(key) for key in inspect.signature(build).parameters}
            return function(**flags, **{name: build(**own)})

        return options(*decorators)(gather)

    return apply
