"""What is no credential, but has no place in text that we publish: email addresses and this machine's paths."""

import re
import tempfile
from collections.abc import Iterator
from pathlib import Path

from mendloop.kernel.home import Home
from mendloop.kernel.scan_tokens import Suspect

_ADDRESS = re.compile(
    r"(?<![\w.+%/-])\w[\w.+%-]{0,63}+@(?:[A-Za-z0-9-]{1,63}\.){1,8}(?:[a-z]{2,24}|[A-Z]{2,4})(?![\w(-]|\.\w|:[\w/~])",
    re.ASCII,
)
_NOBODY = re.compile(
    r"no-?reply|^git@|[@.]example\.[a-z.]+$|\.(?:example|test|invalid|localhost)$"
    r"|@v?\d+(?:x|\.\d+.*)?\.[a-z]+$|\.(?:png|jpe?g|svg|gif|webp|css|[jt]sx?|json|py|txt|ya?ml|service|socket|timer)$",
    re.IGNORECASE,
)
_REST = r"[^\s\"'`<>|,;:()\[\]]*"
_PERSONAL = (
    r"(?:/mnt/[a-z]|/var)?/(?:home|Users)/(?!(?:user(?:name)?|me|you|name|example|runner|Shared)\b(?![.-]\w))\w",
    r"[A-Za-z]:[\\/]+(?i:Users[\\/]+(?!(?:user(?:name)?|me|you|name|example|Public)\b(?![.-]\w))|Windows[\\/]+Temp[\\/]+)\w",
    r"(?:/root|(?:/private)?(?:/tmp|/var/tmp|/var/folders)|/run/user)/[\w.]*\w",
)


def addresses(text: str) -> Iterator[Suspect]:
    for match in _ADDRESS.finditer(text) if "@" in text else ():
        in_url = re.search(r"://[^\s/]*:\Z", text[max(match.start() - 100, 0) : match.start()])
        if not in_url and not _NOBODY.search(match[0]):
            yield match.start(), "an email address", [match[0]]


def local_paths(text: str) -> Iterator[Suspect]:
    folders = {Home.locate().root, Path.home(), Path(tempfile.gettempdir())}
    # A folder right under the root, such as /tmp, says something about this machine only with what follows it.
    own = [
        re.escape(str(path)) + (r"(?![\w-])" if len(path.parts) > 2 else r"[\\/]\.?\w")
        for folder in folders
        for path in {folder, folder.resolve()}
        if path.name
    ]
    start = r"(?:(?<![A-Za-z0-9_./~*}-])|(?<=file://)|(?<=file:///)|(?<=\\n)|(?<=-[IL]))"
    for match in re.finditer(rf"(?=/|[A-Za-z]:|\\\\){start}(?:{'|'.join((*own, *_PERSONAL))}){_REST}", text):
        yield match.start(), "a local path", [match[0].rstrip(".")]
