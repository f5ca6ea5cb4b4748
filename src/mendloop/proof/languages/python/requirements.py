"""Whether an interpreter has what a requirement asks for."""

import re
from collections.abc import Iterable

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

INVENTORY_PROGRAM = """
import os, platform, sys
print(sys.executable, sys.version.split()[0])
print('python_version=%d.%d' % sys.version_info[:2])
print('python_full_version=' + platform.python_version())
print('platform_python_implementation=' + platform.python_implementation())
print('implementation_name=' + platform.python_implementation().lower())
print('platform_machine=' + platform.machine())
for folder in filter(os.path.isdir, sys.path):
    for name in sorted(os.listdir(folder)):
        if name.endswith('-info'):
            print(name)
"""
_MARKER_VALUE = re.compile(r"(\w+)=(.*)")
_DISTRIBUTION = re.compile(r"([^-]+)-([^-]+)(?:-.*)?\.(?:dist|egg)-info")
_LONGEST = 1000
_UNREADABLE = (ValueError, KeyError, RecursionError)


class Inventory:
    """An interpreter and what is installed in it, from the lines that `INVENTORY_PROGRAM` printed there."""

    def __init__(self, lines: Iterable[str]) -> None:
        self._marker_values: dict[str, str] = {}
        self._versions: dict[str, str] = {}
        for line in lines:
            if value := _MARKER_VALUE.fullmatch(line):
                self._marker_values[value[1]] = value[2]
            elif found := _DISTRIBUTION.fullmatch(line):
                self._versions.setdefault(canonicalize_name(found[1]), found[2])  # the first is the one imported

    @property
    def minor_version(self) -> int | None:
        major, _, minor = self._marker_values.get("python_version", "").partition(".")
        return int(minor) if major == "3" else None

    def needs(self, requirement: str) -> bool:
        """False if the requirement's marker excludes this interpreter."""
        try:
            marker = _parse(requirement).marker
            return marker is None or marker.evaluate(self._marker_values)
        except _UNREADABLE:
            return True

    def meets(self, requirement: str) -> bool:
        """What cannot be read is not met, so that an installer gets to read it."""
        try:
            wanted = _parse(requirement)
            version = self._versions.get(canonicalize_name(wanted.name))
            return version is not None and wanted.specifier.contains(version, prereleases=True)
        except _UNREADABLE:
            return False


def project_name(requirement: str) -> str:
    """Empty if the requirement cannot be read."""
    try:
        return canonicalize_name(_parse(requirement).name)
    except _UNREADABLE:
        return ""


def from_registry(requirement: str) -> str:
    """Its usual spelling. Empty if it cannot be read, or names a URL."""
    try:
        parsed = _parse(requirement)
    except _UNREADABLE:
        return ""
    return "" if parsed.url or parsed.name.endswith((".whl", ".gz", ".zip")) else str(parsed)


def _parse(line: str) -> Requirement:
    """A line of a requirements file may go on with a comment, hashes or a backslash."""
    if len(line) > _LONGEST:
        raise ValueError("The requirement is too long.")
    return Requirement(re.split(r"\s(?:#|--)|\\$", line)[0].strip())
