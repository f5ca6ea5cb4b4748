"""Linux: a box as arguments for bubblewrap."""

import os
import stat
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from mendloop.process.box import TEMPORARY, Box, Layout, lay_out, real

# With a shell of ours as process 1, bubblewrap returns only once the kernel has emptied the PID namespace.
_INIT = ("/bin/sh", "-c", '"$@"; exit $?', "sandbox")
_CONFINEMENT = ("--unshare-all", "--cap-drop", "ALL", "--die-with-parent", "--new-session", "--as-pid-1")


def arguments(box: Box, argv: Sequence[str], cwd: Path) -> list[str]:
    network = ["--share-net"] if box.network else []
    system = ["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"]
    return [*_CONFINEMENT, *network, *system, *_mounts(lay_out(box)), "--chdir", str(real(cwd)), "--", *_INIT, *argv]


def _mounts(layout: Layout) -> Iterator[str]:
    scratch = {real(path) for path in (*TEMPORARY, tempfile.gettempdir(), Path.home())}
    emptied = []
    for path, access in layout.rules.items():
        if access != "hide":
            yield from ("--bind" if access == "write" else "--ro-bind", str(path), str(path))
        elif layout.around(path) == "hide" and path not in scratch:
            continue
        elif not os.path.isdir(path):
            yield from ("--dev-bind", os.devnull, str(path))
        else:
            yield from ("--tmpfs", str(path))
            emptied.append(path)
    for link, target in layout.links.items():
        if layout.around(link) == "hide":
            yield from ("--symlink", target, str(link))
    for path in _sockets():
        # A read-only mount does not stop a connection. A socket in or at a path that was opened on purpose stays.
        if not any(place in layout.rules for place in (path, *path.parents)):
            yield from ("--dev-bind", os.devnull, str(path))
    for path in emptied:
        if path not in scratch:
            yield from ("--remount-ro", str(path))


def _sockets() -> set[Path]:
    """The Unix sockets that this machine's services have bound to a file."""
    found = set()
    with suppress(OSError):
        for line in set(os.fsdecode(Path("/proc/net/unix").read_bytes()).splitlines()):
            _, bound, name = line.partition(" /")
            with suppress(OSError):
                if bound and stat.S_ISSOCK(os.stat(f"/{name}").st_mode):
                    found.add(real(f"/{name}"))
    return {path for path in found if not path.is_relative_to("/dev")}
