"""Reading TOML that someone else wrote."""

import re
import tomllib
from typing import Any

# tomllib takes time and memory in the square of a dotted key's length.
_DEEP_KEY = re.compile(r"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){50}""")


def loads(text: str) -> dict[str, Any]:
    """Parse TOML. Raise ValueError, whatever is wrong with the text."""
    if _DEEP_KEY.search(text):
        raise ValueError("a key has too many parts")
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
