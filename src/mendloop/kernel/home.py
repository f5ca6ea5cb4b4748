"""Where mendloop keeps its files on this machine."""

import os
from pathlib import Path


class Home:
    """The state folder. Its `runs`, `trees`, `cache` and `mirrors` can be rebuilt, and expire."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.database = root / "mendloop.db"
        self.settings = root / "settings.toml"
        self.stop_file = root / "STOP"
        self.metrics_token = root / "board-metrics-token"

    @classmethod
    def locate(cls) -> "Home":
        if chosen := os.environ.get("MENDLOOP_HOME"):
            return cls(Path(chosen).expanduser().absolute())
        import platformdirs

        return cls(platformdirs.user_data_path("mendloop", appauthor=False))

    def folder(self, kind: str, name: str | None = None) -> Path:
        """Return a private folder, made on demand: `mirrors`, `trees`, `runs`, `cache`, `agents`, `locks` and so on."""
        self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
        path = self.path(kind, name)
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
        return path

    def path(self, kind: str, name: str | None = None) -> Path:
        return self.root / kind / file_name(name) if name else self.root / kind


def file_name(name: str, label: str | None = None) -> str:
    """Return a readable name that is legal on every file system and differs wherever `name` does."""
    readable = "".join(c if c.isascii() and c.isalnum() else "-" for c in label or name)[-40:].strip("-")
    return f"{readable}-{digest(name)[:8]}"


def digest(content: str | bytes) -> str:
    import hashlib  # loads OpenSSL, which the quick commands never need

    return hashlib.sha256(content.encode(errors="replace") if isinstance(content, str) else content).hexdigest()
