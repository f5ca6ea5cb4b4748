"""Real third-party programs for the tests, installed on first use and kept between runs."""

import asyncio
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from filelock import FileLock

from mendloop.kernel.home import file_name

# Outside the home folder, because servers that refuse to run as root must be able to reach it.
_DEFAULT = Path("/var/tmp" if os.path.isdir("/var/tmp") else tempfile.gettempdir())
CACHE = Path(os.environ.get("MENDLOOP_TEST_TOOLS") or _DEFAULT / f"mendloop-test-tools-{Path.home().name}")
# Tests empty the environment, but an installer needs the proxies and certificates that it held.
INSTALL_ENV = dict(os.environ)


def installed(name, install):
    """The folder that `install(folder)` has filled, once, whichever process asked first."""
    CACHE.mkdir(parents=True, exist_ok=True)
    folder = CACHE / file_name(name)
    with FileLock(f"{folder}.lock"):
        if not (folder / ".complete").exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            install(folder)
            (folder / ".complete").touch()
    return folder


def run(*command, **options):
    done = subprocess.run(command, **{"env": INSTALL_ENV, "capture_output": True, "text": True, **options})
    assert done.returncode == 0, f"{command} failed:\n{done.stdout[-2000:]}\n{done.stderr[-2000:]}"


def conda(*specs):
    """The `bin` folder of these conda-forge packages."""
    return installed(" ".join(specs), lambda folder: run(sys.executable, __file__, folder, *specs)) / "bin"


def debian(*packages):
    """Install these on the machine, for the few programs that no other source has whole."""
    CACHE.mkdir(parents=True, exist_ok=True)
    with FileLock(CACHE / "apt.lock"):
        if subprocess.run(["dpkg", "--status", *packages], capture_output=True).returncode:
            assert os.geteuid() == 0, f"These tests need {', '.join(packages)}; install that."
            env = INSTALL_ENV | {"DEBIAN_FRONTEND": "noninteractive"}
            run("apt-get", "update", env=env)
            run("apt-get", "install", "--yes", "--no-install-recommends", *packages, env=env)


def node():
    return conda("nodejs=24")


def npm(*specs, scripts=True):
    """A folder whose `node_modules` holds these packages. Put `node()` on PATH to run them."""

    def install(folder):
        env = INSTALL_ENV | {"PATH": f"{node()}{os.pathsep}{INSTALL_ENV['PATH']}"}
        flags = ["--no-audit", "--no-fund", *([] if scripts else ["--ignore-scripts"])]
        run(shutil.which("npm", path=env["PATH"]), "install", "--prefix", folder, *flags, *specs, env=env)

    return installed(" ".join(specs), install)


def venv(*specs):
    """The `bin` folder of a virtual environment with these packages."""

    def install(folder):
        run(sys.executable, "-m", "venv", "--without-pip", folder)
        run(sys.executable, "-m", "uv", "pip", "install", "--system-certs", "--python", folder / "bin/python", *specs)

    return installed(" ".join(specs), install) / "bin"


def release(name, version):
    """The unpacked source of a published Python project. Copy it before changing it."""

    def install(folder):
        pip = (sys.executable, "-m", "pip", "download", "--no-deps")
        run(*pip, "--no-binary", name, "--dest", folder / "download", f"{name}=={version}")
        shutil.unpack_archive(next((folder / "download").iterdir()), folder / "source")

    return next((installed(f"{name} {version}", install) / "source").iterdir())


@contextmanager
def serving(folder):
    """The URL of a web server for these files, on loopback."""
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"still waiting after {seconds} s"
        time.sleep(0.05)
    return result


async def _install_conda(prefix, *specs):
    import rattler

    records = await rattler.solve(["conda-forge"], specs, virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, prefix, cache_dir=CACHE / "conda-packages", show_progress=False)


if __name__ == "__main__":
    asyncio.run(_install_conda(*sys.argv[1:]))
    os._exit(0)  # rattler's threads can crash an orderly shutdown
