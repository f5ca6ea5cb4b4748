"""macOS: a box as a profile for sandbox-exec. The last rule that matches decides."""

from collections.abc import Sequence
from pathlib import Path

from mendloop.process.box import Box, lay_out, real

_START = """(version 1)
(allow default)
(deny file-write* network* appleevent-send lsopen job-creation signal)
(allow signal (target same-sandbox))
(deny mach-lookup (global-name "com.apple.SecurityServer") (global-name "com.apple.pasteboard.1"))
(allow file-write* (literal "/dev/null" "/dev/zero" "/dev/ptmx" "/dev/dtracehelper") (subpath "/dev/fd"))"""
_NETWORK = """(allow network* (local ip) (remote ip))
(allow network-outbound (literal "/private/var/run/mDNSResponder"))"""
# Hiding leaves names and sizes readable, since a path can be followed only through folders that can be looked up.
_RULES = {
    "hide": "(deny file-read-data file-read-xattr file-write* network* {0})",
    "read": "(allow file-read-data file-read-xattr {0}) (deny file-write* {0})",
    "write": "(allow file-read-data file-read-xattr file-write* network* {0})",
}


def arguments(box: Box, argv: Sequence[str], scratch: Path) -> list[str]:
    """Paths travel as parameters, so no name can add to the profile."""
    rules = [*lay_out(box).rules.items(), (real(scratch), "write")]
    profile = [_START, *(_RULES[access].format(f'(subpath (param "P{n}"))') for n, (_, access) in enumerate(rules))]
    if box.network:
        profile.append(_NETWORK)
    parameters = [word for n, (path, _) in enumerate(rules) for word in ("-D", f"P{n}={path}")]
    return ["-p", "\n".join(profile), *parameters, *argv]
