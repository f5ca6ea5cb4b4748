"""The files that a user's own script needs, such as a patch or a module, as far as its text tells."""

import os
import re
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from mendloop.process.box import TEMPORARY, private_places, real
from mendloop.process.toolchains import CREDENTIALS

_SUFFIXES = (".sh", ".bash", ".py", ".js", ".mjs", ".cjs", ".rb", ".pl")
_OWN_PLACE = re.compile(r"\$\{?0|BASH_SOURCE|(?i:__file__|__dir)|argv\[0\]|import\.meta")


def companions(script: Path, arguments: Iterable[str], state: Path) -> set[Path]:
    """What it names beside itself, unless it lies loose in the home folder, and in a temporary folder."""
    with suppress(OSError), script.open("rb") as file:
        text = file.read(1 << 16).decode(errors="replace")
        if text.startswith("#!") or script.suffix in _SUFFIXES:
            beside = () if real(script.parent) == real(Path.home()) else _beside(script, text, arguments)
            return set(filter(_is_material, (*beside, *_temporary(text, state))))
    return set()


def _beside(script: Path, text: str, arguments: Iterable[str]) -> Iterator[Path]:
    words = {f"{name}.py" for name in re.findall(r"\b(?:from|import) (\w+)", text)}
    if _OWN_PLACE.search(text) or str(script.parent) in text:
        words |= {*arguments, *re.findall(r"[\w*.-]+", text)}
    for path in script.parent.iterdir():
        if path.name in words or (path.suffix and words & {path.stem, f"*{path.suffix}"}):
            yield path


def _temporary(text: str, state: Path) -> Iterator[Path]:
    shared = set(map(real, (*TEMPORARY, tempfile.gettempdir())))
    private = set(map(real, (*private_places(), state))) - shared  # a home folder may lie in a temporary one
    for path in map(Path, set(re.findall(r"(?<![\w.)}/])/[\w./+@-]+", text))):
        if shared.intersection(real(path).parents) and private.isdisjoint(real(path).parents):
            yield path


def _is_material(path: Path) -> bool:
    """What is empty is there to be written to, which a read-only view would stop."""
    with suppress(OSError):
        if not (path.name.startswith(".") or CREDENTIALS.fullmatch(path.name) or path.is_symlink()):
            return bool(os.listdir(path) if path.is_dir() else path.stat().st_size)
    return False
