"""Starting a project's programs in the sandbox, each with a log in the run folder."""

import threading
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from msgspec.structs import replace

from mendloop.git.mirror import Mirror
from mendloop.kernel.progress import Progress
from mendloop.process import child
from mendloop.process.network import addresses
from mendloop.process.sandbox import Sandbox

_NUMBERING = threading.Lock()


class Shell:
    def __init__(self, mirror: Mirror, sandbox: Sandbox, folder: Path, progress: Progress) -> None:
        self.mirror = mirror
        self.sandbox = sandbox
        self.folder = folder
        self.progress = progress

    def call(
        self,
        label: str,
        argv: Sequence[str],
        *,
        cwd: Path,
        env: Mapping[str, str],
        timeout: float,
        writable: Iterable[Path],
        readable: Iterable[Path] = (),
        copies: Mapping[Path, Path] = {},
        network: bool = False,
        server: str = "",
    ) -> tuple[child.Finished, Path]:
        """Run a program, and return how it ended and its log. `copies` is as in `Box`."""
        self.progress.check()
        log = self._new_log(label)
        box = self.sandbox.box(writable=writable, readable=(self.mirror.objects, *readable), network=network)
        box = box and replace(box.opening(addresses.in_text(server)), copies=tuple(copies.items()))
        env = self.sandbox.environment(env, network)
        return child.run(argv, cwd=cwd, env=env, log=log, timeout=timeout, box=box, progress=self.progress), log

    def _new_log(self, label: str) -> Path:
        self.folder.mkdir(parents=True, exist_ok=True)
        with _NUMBERING:
            log = self.folder / f"tests-{len(list(self.folder.glob('tests-*.log'))) + 1:02}-{label}.log"
            log.touch()
        return log
