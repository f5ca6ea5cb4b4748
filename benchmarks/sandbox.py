"""What running a child costs mendloop itself, and how often the content scan objects to published code."""

import resource
import sysconfig
import tempfile
import time
from pathlib import Path

from mendloop.kernel.effect import Content
from mendloop.kernel.home import Home
from mendloop.kernel.scan import scan
from mendloop.process import child
from mendloop.process.sandbox import Sandbox
from mendloop.process.settings import SandboxSettings


def measure(name, work, times=1):
    wall, cpu = time.perf_counter(), time.process_time()
    for _ in range(times):
        work()
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    print(f"{name}: {1000 * cpu / times:.0f} ms of our CPU, {1000 * wall / times:.0f} ms in all")


def children(home):
    sandbox, tree, log = Sandbox(home, SandboxSettings()), home.folder("trees"), home.root / "log"
    measure("self-test and first box", lambda: sandbox.box(writable=[tree]))
    box = sandbox.box(writable=[tree])

    def run(command, box=box):
        child.run(child.shell(command), cwd=tree, env=sandbox.environment(), log=log, timeout=60, box=box)

    measure("sandboxed run", lambda: run("true"), 20)
    measure("unsandboxed run", lambda: run("true", None), 20)
    measure("waiting 5 s", lambda: run("sleep 5"))
    measure("endless output", lambda: run("yes"))
    print(
        f"log: {log.stat().st_size >> 20} MiB; memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10} MiB"
    )


def false_alarms(root):
    """Each installed Python file as if a patch added it whole. Lark's SDK is 10,000 generated files."""
    files = [path for path in root.rglob("*.py") if "lark_oapi" not in path.parts]
    lines = blocked = 0
    began = time.process_time()
    for path in files:
        text = path.read_text(encoding="utf-8", errors="replace")
        lines += text.count("\n")
        blocked += bool(scan([Content(path.relative_to(root).as_posix(), text, prose=False)]))
    print(f"scan: {blocked} of {len(files)} files blocked; {lines} lines in {time.process_time() - began:.1f} s of CPU")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        children(Home(Path(folder)))
    false_alarms(Path(sysconfig.get_path("purelib")))
