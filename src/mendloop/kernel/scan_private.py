"""What is no credential, but has no place in text that we publish: email addresses and this machine's paths."""

import re
import tempfile
from collections.abc import Iterator
from pathlib import Path

from mendloop.kernel.home import Home
from mendloop.kernel.scan_letters import line_before
from mendloop.kernel.scan_tokens import Suspect

_ADDRESS = re.compile(
    r"(?<![\w.+%/-])[._-]{0,3}+(?P<address>\w[\w.+%À-ɏ-]{0,63}+@(?:[A-Za-z0-9-]{1,63}\.){1,8}(?:[a-z]{2,24}|[A-Z]{2,4}))"
    r"(?!(?:\.|[_-]*+)[A-Za-z0-9]|\([ -~]|:[\w/~])",
    re.ASCII,
)
_NOBODY = re.compile(
    r"no-?reply|^git@|[@.]example\.[a-z.]{1,99}$|\.(?:example|test|invalid|localhost)$"
    r"|@v?\d++(?:x|\.\d[^@]*)?\.[a-z]++$|\.(?:png|jpe?g|svg|gif|webp|css|[jt]sx?|json|py|txt|ya?ml|service|socket|timer)$",
    re.IGNORECASE,
)
_REST = r"[\w!#$%&*+./=?@\\^{}~-]*"
_ANYONE = r"(?a:(?![.-]\w|_*+[A-Za-z0-9]))"
_PERSONAL = (
    rf"(?:/mnt/[a-z]|/var)?/(?:home|Users)/(?!(?:user(?:name)?|me|you|name|example|runner|Shared){_ANYONE})\w",
    rf"[A-Za-z]:[\\/]+(?i:Users[\\/]++(?!(?:user(?:name)?|me|you|name|example|Public){_ANYONE})|Windows[\\/]+Temp[\\/]+)\w",
    r"(?:/root|(?:/private)?(?:/tmp|/var/tmp|/var/folders)|/run/user)/[\w.]*\w",
)


def addresses(text: str) -> Iterator[Suspect]:
    if "@" not in text:
        return
    for match in _ADDRESS.finditer(text):
        in_url = re.search(r"://[^\s/]*:\Z", line_before(match)[-100:], re.ASCII)
        if not (in_url and in_url[0].isascii()) and not _NOBODY.search(match["address"]):
            yield match.start(), "an email address", [match["address"]]


def local_paths(text: str) -> Iterator[Suspect]:
    folders = {Home.locate().root, Path.home(), Path(tempfile.gettempdir())}
    # A folder right under the root, such as /tmp, says something about this machine only with what follows it.
    own = [
        re.escape(str(path)) + (r"(?![_-]*+[A-Za-z0-9])" if len(path.parts) > 2 else r"[\\/]\.?\w")
        for folder in folders
        for path in {folder, folder.resolve()}
        if path.name
    ]
    start = r"(?:(?<![A-Za-z0-9./}-])|(?<=file://)|(?<=file:///)|(?<=\\n)|(?<=-[IL]))"
    for match in re.finditer(rf"(?=/|[A-Za-z]:|\\\\){start}(?:{'|'.join((*own, *_PERSONAL))}){_REST}", text):
        if not _continues_a_name(match):
            yield match.start(), "a local path", [match[0].rstrip(".*_~")]


def _continues_a_name(path: re.Match[str]) -> bool:
    """Whether a path is the tail of another, as in `~/tmp/a` or `**/tmp/a`. Signs that come again are emphasis."""
    before = line_before(path)
    rest = before.rstrip("*_~")
    signs = before[len(rest) :]
    if not signs:
        return False
    if signs == "~" or re.search(r"[A-Za-z0-9/]\Z", rest):
        return True
    line = path.string[path.start() : path.end() + 200].partition("\n")[0]
    return not re.search(rf"(?<![/\s*]){re.escape(signs[::-1])}(?!/|\.?[A-Za-z0-9])", line)
