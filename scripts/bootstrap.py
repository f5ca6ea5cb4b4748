"""The development environment in `.venv`, made or brought up to date on demand."""

import hashlib
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
VENV = ROOT / ".venv"
BIN = VENV / ("Scripts" if os.name == "nt" else "bin")


def prepare():
    os.chdir(ROOT)
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # The tests start Python thousands of times.
    wanted = hashlib.sha256(b"".join((ROOT / name).read_bytes() for name in ("pyproject.toml", "constraints.txt")))
    stamp = VENV / "installed"
    if stamp.exists() and stamp.read_text(encoding="ascii") == wanted.hexdigest():
        return
    print("Installing into .venv ...", flush=True)
    if not VENV.exists():
        subprocess.run([sys.executable, "-m", "venv", VENV], check=True)
    pip = [BIN / "python", "-m", "pip", "install", "--quiet", "--quiet", "--no-compile"]
    subprocess.run([*pip, "--constraint", "constraints.txt", "--editable", ".[dev]"], check=True)
    stamp.write_text(wanted.hexdigest(), encoding="ascii")
