"""What a confined process may touch, said once for every kind of sandbox."""

import os
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from mendloop.process import system
from mendloop.process.limits import Limits
from mendloop.process.network.addresses import Address
from mendloop.process.network.rule import Reach

Access = Literal["read", "write", "hide"]

TEMPORARY = ("/tmp", "/var/tmp")
_PERSONAL = ("/home", "/root", "/Users", "/mnt", "/media", "/Volumes", "/run", "/var/run", "/var/mail", "/var/spool")
# Root owns these, so it could read them even with no capabilities.
_ROOT_ONLY = ("/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/etc/gshadow-", "/etc/ssh", "/etc/ssl/private")
_FIRST_PERSON = 1000  # accounts below this belong to the system, with homes such as /bin
_MOST_LINKS = 40


class Box(Struct, frozen=True):
    """Nothing else exists for the child but `system.paths`. Where paths nest, the innermost decides."""

    writable: tuple[Path, ...]
    readable: tuple[Path, ...] = ()
    hidden: tuple[Path, ...] = ()
    """Even within what is shown, as `private_places` are."""
    reach: Reach | None = Reach("a program")
    """None for this machine's own network, with no proxy between."""
    on_refusal: Callable[[str], None] = lambda sentence: None
    limits: Limits = Limits()
    copies: tuple[tuple[Path, Path], ...] = ()
    """Folders that are only shown, each with a copy that takes its place and may be written. Linux only."""

    def opening(self, addresses: Iterable[Address]) -> "Box":
        """The same, with a way to these too."""
        return replace(self, reach=self.reach and replace(self.reach, named=(*self.reach.named, *addresses)))


class Layout(Struct, frozen=True):
    """A box in terms of real paths."""

    rules: dict[Path, Access]
    """Outermost first."""
    links: dict[Path, str]
    """The symbolic links on the way to what is shown, with their targets."""
    passed: set[Path]
    """The folders that such a way enters and leaves again by `..`."""

    def around(self, path: Path) -> Access:
        """What holds for the folder that a path is in."""
        return next((self.rules[parent] for parent in path.parents if parent in self.rules), "hide")


def lay_out(box: Box) -> Layout:
    rules: dict[Path, Access] = {}
    links: dict[Path, str] = {}
    passed: set[Path] = set()
    untrusted = [real(path) for path in box.writable]
    shown: dict[Access, tuple[Path, ...]] = {"read": (*system.paths(), *box.readable), "write": box.writable}
    for access, paths in shown.items():
        for path in paths:
            way = dict(_links_to(path.absolute()))
            # An earlier child could have planted a link there, to have us show it whatever it points at.
            planted = any(link.is_relative_to(folder) for link in way for folder in untrusted)
            if os.path.exists(path) and not planted:
                rules[real(path)] = access
                links |= way
                passed.update(_left_again(path))
    for path in (*private_places(), *box.hidden):
        if os.path.exists(path):
            rules[real(path)] = "hide"
    for path in (*map(Path, TEMPORARY), Path(tempfile.gettempdir()), Path.home()):
        links |= _links_to(path)
    return Layout(dict(sorted(rules.items())), links, passed)


def private_places() -> set[Path]:
    """Where people keep their own files, and programs their sockets."""
    places = [*TEMPORARY, *_PERSONAL, *_ROOT_ONLY, tempfile.gettempdir(), str(Path.home())]
    places += [os.environ.get(f"XDG_{kind}", "") for kind in ("RUNTIME_DIR", "CONFIG_HOME", "DATA_HOME", "STATE_HOME")]
    if sys.platform != "win32":
        import pwd

        places += [user.pw_dir for user in pwd.getpwall() if user.pw_uid >= _FIRST_PERSON or user.pw_uid == os.getuid()]
    kept = (place for place in places if os.path.isabs(place) and place not in system.PROGRAM_FOLDERS)
    return {Path(place) for place in kept if real(place).name}


def real(path: Path | str) -> Path:
    return Path(os.path.realpath(path))


def _left_again(path: Path) -> Iterator[Path]:
    return (real(step.parent) for step in (path, *path.parents) if step.name == "..")


def _links_to(path: Path, depth: int = 0) -> Iterator[tuple[Path, str]]:
    for step in (*reversed(path.parents), path):
        if depth < _MOST_LINKS and os.path.islink(step):
            link = real(step.parent) / step.name
            target = os.readlink(step)
            yield link, target
            yield from _links_to(link.parent / target, depth + 1)
            yield from _links_to(real(step) / path.relative_to(step), depth + 1)
            return
