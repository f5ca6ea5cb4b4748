"""Reading what users write: text files and JSON arguments."""

import sys
from pathlib import Path
from typing import TypeVar

import msgspec

from mendloop.kernel.errors import UsageError

T = TypeVar("T")

MAX_INPUT_BYTES = 8 * 2**20


def decode(raw: bytes, source: str) -> str:
    """Decode UTF-8, or the marked UTF-16 that Windows tools write, to text with Unix line ends."""
    import json

    if len(raw) > MAX_INPUT_BYTES:
        raise UsageError(f"{source} is larger than {MAX_INPUT_BYTES >> 20} MB; shorten it.")
    try:
        return raw.decode(json.detect_encoding(raw)).replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeDecodeError as error:
        raise UsageError(f"{source} is not UTF-8 (at byte {error.start}); save it as UTF-8.") from None


def read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return decode(file.read(MAX_INPUT_BYTES + 1), str(path))
    except OSError as error:
        raise UsageError(f"Cannot read {path} ({error.strerror}); check the path.") from None


def read_json(argument: str, shape: type[T], option: str) -> T:
    """Parse a JSON argument, which is a path, an inline object, or `-` for standard input."""
    if argument == "-":
        text = decode(sys.stdin.buffer.read(MAX_INPUT_BYTES + 1), "Standard input")
    elif argument.lstrip().startswith(("{", "[")):
        text = argument
    else:
        text = read_text(Path(argument).expanduser())
    try:
        return msgspec.json.decode(text, type=shape)
    except (msgspec.DecodeError, RecursionError) as error:
        raise UsageError(f"{option} is not in the expected form: {error}. Correct it and try again.") from None
