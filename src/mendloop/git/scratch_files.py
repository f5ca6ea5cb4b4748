"""Which of an agent's new files are caches, build output or scratch, and so stay out of the commit."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path, PurePosixPath

_CACHE = re.compile(
    r"(^|/)(__pycache__|node_modules|\.?venv|\.tox|\.nox|\.eggs|[^/]+\.egg-info|\.\w+_cache|\.cache|\.hypothesis"
    r"|\.nyc_output|\.gradle|\.next|\.turbo|\.claude|\.codex|\.grok|\.gemini|\.opencode|\.aider[^/]*|\.idea)/"
    r"|(^|/)(\.coverage[.\w-]*(?<!rc)|\.DS_Store|\.eslintcache|\.aider[^/]*|nohup\.out)$|\.py[co]$"
)
# These are untracked unless the project keeps such things there, or the change itself refers to them.
_OUTPUT_FOLDER = re.compile(r"build|dist|target|out|htmlcov|coverage|te?mp|\.te?mp|scratch|logs?")
_OUTPUT_FILE = re.compile(r"(\.(orig|rej|bak|tmp|temp|swp|swo|log|o|obj|so|dylib|pyd|class|out|prof|tsbuildinfo)|~)$")
_SCRATCH = re.compile(r"(^|/)(scratch\w*+|te?mp|repro(duce|duction)?|untitled)([_.-][^/]*|\d*)$", re.IGNORECASE)
_SCRATCH_AT_TOP = re.compile(
    r"(debug|try|check|verify|notes?|plan|todo|summary|output|out|results?|report|junit|coverage|patch|fix|changes)"
    r"([_-][^/]*|\d*)\.(py|js|mjs|sh|txt|md|json|xml|diff|patch)|[^/]*\.(diff|patch)|\.env",
    re.IGNORECASE,
)
_IMPORT = re.compile(r"""^\W*+(import|from|use|(pub )?mod)|require\(| from ['"]""")
_FILE_NAME = re.compile(r"[\w~-]++(?:\.[\w~-]++)*+", re.ASCII)
_WORD = re.compile(r"\w+")
_READ_LIMIT = 2**20


def is_cache(path: str) -> bool:
    return bool(_CACHE.search(path))


def among(folder: Path, new: Collection[str], changed: Sequence[str], tracked: Sequence[str]) -> set[str]:
    """The untracked among the `new` files. `changed` is all that the turn wrote; `tracked` is what was there before."""
    folders = {path.rpartition("/")[0] for path in tracked}
    folders |= {str(parent) for name in folders for parent in PurePosixPath(name).parents}
    kinds = {_kind(path) for path in tracked}
    fresh = [path for path in changed if path in new]
    inner_folders = folders - {""}
    caches = {path for path in fresh if is_cache(path) and path.rpartition("/")[0] not in inner_folders}
    suspects = {path for path in fresh if path not in caches and _is_suspect(path, folders, kinds)}
    if not suspects:
        return caches
    wanted = [
        path for path in changed if path not in caches and path not in suspects and not (folder / path).is_symlink()
    ]
    text = "\n".join(_beginning(folder / path) for path in wanted if not path.endswith(".gitignore"))
    mentions = _Mentions(text)
    return caches | {path for path in suspects if not mentions.include(PurePosixPath(path))}


def _is_suspect(path: str, folders: Collection[str], kinds: Collection[tuple[str, str]]) -> bool:
    if any(_OUTPUT_FOLDER.fullmatch(p.name) and str(p) not in folders for p in PurePosixPath(path).parents):
        return True
    if _OUTPUT_FILE.search(path):
        return _kind(path) not in kinds
    return bool(_SCRATCH.search(path) or _SCRATCH_AT_TOP.fullmatch(path)) and not path.startswith("CHANGES")


def _kind(path: str) -> tuple[str, str]:
    return path.rpartition("/")[0], path.rpartition(".")[2]


class _Mentions:
    """The names in a text, gathered once, since there may be thousands of files to look for."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._names = set(_FILE_NAME.findall(text))
        imports = "\n".join(line for line in text.split("\n") if _IMPORT.search(line))
        self._imported = set(_WORD.findall(imports))

    def include(self, path: PurePosixPath) -> bool:
        """As a file, or as a module on a line that imports."""
        names = _FILE_NAME.findall(path.name)
        if self._names.issuperset(names) and (names == [path.name] or path.name in self._text):
            return True
        modules = [_WORD.findall(part) for part in (*path.parent.parts[-1:], path.stem) if not part.startswith("_")]
        is_imported = any(words and self._imported.issuperset(words) for words in modules)
        return is_imported and not _OUTPUT_FILE.search(path.name)


def _beginning(file: Path) -> str:
    with file.open(encoding="utf-8", errors="replace") as content:
        return content.read(_READ_LIMIT)
