"""Linux: a box as arguments for bubblewrap."""

import os
import stat
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from mendloop.process import system
from mendloop.process.box import TEMPORARY, Box, Layout, lay_out, real

# With a shell of ours as process 1, bubblewrap returns only once the kernel has emptied the PID namespace.
_INIT = ("/bin/sh", "-c", '"$@"; exit $?', "sandbox")
_CONFINEMENT = ("--unshare-all", "--cap-drop", "ALL", "--die-with-parent", "--new-session", "--as-pid-1")


def arguments(box: Box, argv: Sequence[str], cwd: Path) -> list[str]:
    """The root starts empty, and is sealed once all is mounted."""
    network = ["--share-net"] if box.reach is None else []
    devices = ["--dev", "/dev", "--proc", "/proc", "--dir", "/run"]
    copies = [word for original, copy in box.copies for word in ("--bind", str(copy), str(original))]
    files = [*devices, *_mounts(lay_out(box)), *copies, "--remount-ro", "/"]
    return [*_CONFINEMENT, *network, *files, "--chdir", str(real(cwd)), "--", *_INIT, *argv]


def scratch_folders() -> set[Path]:
    """Empty and writable in every sandbox, and held in memory. A service's account may have /bin for its home."""
    folders = {real(path) for path in (*TEMPORARY, tempfile.gettempdir(), Path.home())}
    return {folder for folder in folders if folder.name and str(folder) not in system.PROGRAM_FOLDERS}


def sockets() -> set[Path]:
    """The Unix sockets that this machine's services have bound to a file."""
    found = set()
    with suppress(OSError):
        for line in set(os.fsdecode(Path("/proc/net/unix").read_bytes()).splitlines()):
            _, bound, name = line.partition(" /")
            with suppress(OSError):
                if bound and stat.S_ISSOCK(os.stat(f"/{name}").st_mode):
                    found.add(real(f"/{name}"))
    return found


def _mounts(layout: Layout) -> Iterator[str]:
    scratch = scratch_folders()
    emptied = []
    for path, access in sorted((layout.rules | dict.fromkeys(scratch, "hide")).items()):
        if path in scratch:
            yield from ("--tmpfs", str(path))
        elif access == "write":
            yield from ("--bind", str(path), str(path))
        elif access == layout.around(path):
            continue
        elif access == "read":
            yield from ("--ro-bind", str(path), str(path))
        elif os.path.isdir(path):
            yield from ("--tmpfs", str(path))
            emptied.append(path)
        else:
            yield from ("--dev-bind", os.devnull, str(path))
    for folder in layout.passed:
        if layout.around(folder) == "hide":
            yield from ("--dir", str(folder))
    for link, target in layout.links.items():
        if layout.around(link) == "hide":
            yield from ("--symlink", target, str(link))
    for path in emptied:
        yield from ("--remount-ro", str(path))
