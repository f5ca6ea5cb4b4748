"""Reading a failure's text: is it this machine's fault, or a failure that shows nothing?"""

import re
from collections.abc import Collection

from mendloop.proof.commit import name_of
from mendloop.proof.languages.registry import LANGUAGES

_INSTALL = "install it where the tests run, or with `[tests] setup`"
_UNREACHABLE = re.compile(
    r"Connection ?[Rr]efused|connection refused|ECONNREFUSED|ENOTFOUND|EAI_AGAIN|[Nn]etwork is unreachable"
    r"|Temporary failure in name resolution|Name or service not known|nodename nor servname|no such host"
    r"|Could not resolve host"
)
_NO_PROGRAM = re.compile(
    r"(?m)^(?=\S*?(?:sh|make|env|sandbox))\S++(?<=:) .*?(?<![\w.+-])([\w.+-]++)\W{0,8}: "
    r"(?:(?:command )?not found|No such file.*)$"
)
_NO_VARIABLE = re.compile(r"environment variable\b.{0,300}\b(not set|missing|required)", re.I)
_READ_ONLY = re.compile(r"Read-only file system|\bEROFS\b")
_HIDDEN_PATH = re.compile(
    r"(No such file or directory|Permission denied|ENOENT.{0,300}open):? "
    r"'/(home|root|Users|mnt|media|run|opt|srv|etc|var)/"
)
_IN_LFS = "files in Git LFS are only pointers here; fetch them with `[tests] setup`"


def remedy(
    text: str, own_modules: Collection[str] = (), lfs_pointers: Collection[str] = (), submodules: Collection[str] = ()
) -> str | None:
    """Why tests that failed with this text cannot run here. `submodules` are those that are empty."""
    if _names_any(text, submodules):
        return "a submodule could not be fetched; initialise it in your clone and give that with --repo-path"
    for name in _missing_modules(text):
        if re.split(r"[./]", name)[0] not in own_modules and re.fullmatch(r"[\w@][\w@./-]{0,80}", name):
            return f"`{name}` is missing; {_INSTALL}, or generate it with `[tests] build`"
    if _names_any(text, lfs_pointers):
        return _IN_LFS
    return _remedy_for_message(text)


def _remedy_for_message(text: str) -> str | None:
    if _UNREACHABLE.search(text):
        return "a service or the network is out of reach; start it and name it in `[sandbox] hosts`"
    if _NO_VARIABLE.search(text) or any(language.missing_variable.search(text) for language in LANGUAGES):
        return "an environment variable is missing; name it in `[sandbox] variables`, or set it in `[tests] command`"
    if _READ_ONLY.search(text):
        return "they write outside the checkout; name the place in `[sandbox] writable`"
    if _HIDDEN_PATH.search(text):
        return "they read a hidden path; name it in `[sandbox] readable`"
    if "executable file not found" in text or "Failed to spawn" in text:
        return "a program is missing; put it on PATH"
    if any(language.missing_dependency.search(text) for language in LANGUAGES):
        return f"a dependency is missing; {_INSTALL}"
    if language := next((language for language in LANGUAGES if language.old_toolchain.search(text)), None):
        return f"the `{language.toolchain}` on PATH seems too old for the project; put a newer one there"
    if "git-lfs.github.com/spec" in text:
        return _IN_LFS
    if "No space left on device" in text:
        return "the disk is full; free some space"
    return _no_program(text)


def _missing_modules(text: str) -> list[str]:
    matches = [match for language in LANGUAGES for match in language.missing_module.finditer(text)]
    return [next(filter(None, match.groups())) for match in sorted(matches, key=re.Match.start)]


def _names_any(text: str, paths: Collection[str]) -> bool:
    return any(name_of(path) in text for path in paths)


def setup_remedy(text: str) -> str:
    """What to do about an installation that failed with this text. It has the network, whatever the settings say."""
    if _UNREACHABLE.search(text):
        return "a package registry is out of reach; check the network, proxy and mirror"
    return _no_program(text) or "give a working command in `[tests] setup`"


def _no_program(text: str) -> str | None:
    missing = _NO_PROGRAM.search(text)
    return f"`{missing[1]}` is missing; put it on PATH, or install it with `[tests] setup`" if missing else None


def lacks_new_code(text: str, new_files: Collection[str] = ()) -> bool:
    """Whether a test failed only because it reached for a name or a file that does not exist yet."""
    if any(language.load_error.search(text) for language in LANGUAGES):
        return True
    if re.search(r"FileNotFoundError|ENOENT|[Nn]o such file|can't open file|not found", text):
        return _names_any(text, new_files)
    return any(language.test_lacks_name(text) for language in LANGUAGES)
