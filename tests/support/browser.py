"""The board as a process of its own, and Chromium to look at it."""

import contextlib
import json
import shutil
import subprocess
from types import SimpleNamespace

from tests.support import cli, tools

# Chromium must reach nothing but the board.
_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@contextlib.contextmanager
def serving(*arguments):
    """Run a command that serves the board, and give its `url`, `token`, `link` and `process`."""
    with subprocess.Popen([*cli.COMMAND, *arguments, "--format", "json"], stdout=subprocess.PIPE) as process:
        try:
            yield SimpleNamespace(**json.loads(process.stdout.readline()), process=process)
        finally:
            process.terminate()


@contextlib.contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    program = _find() or _install()
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=_FLAGS)


def _find():
    return next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)


def _install():
    tools.debian("chromium", "fonts-inter")
    return _find()
