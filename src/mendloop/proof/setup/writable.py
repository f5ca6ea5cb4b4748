"""Installed packages that write into themselves, and so get a throw-away copy in each run."""

import json
import re
from pathlib import Path

from mendloop.kernel import files
from mendloop.kernel.home import Home
from mendloop.proof.setup import cache
from mendloop.proof.setup.model import Dependencies

_REFUSED_WRITE = re.compile(r"EROFS: read-only file system, \w+ '([^'\n]{1,1000})'")
_MOST = 8


class WritablePackages:
    def __init__(self, home: Home, dependencies: Dependencies) -> None:
        self._folders = [(source / path).resolve() for path, source in dependencies.package_folders.items()]
        self._record = cache.entry(home, "writable", self._folders) / "packages.json" if self._folders else None

    def copy_to(self, folder: Path) -> dict[Path, Path]:
        """Return each package with its copy."""
        copies = {package: folder / str(number) for number, package in enumerate(self._known()) if package.is_dir()}
        for package, copy in copies.items():
            copy.mkdir(parents=True)
            files.copy_tree(package, copy)
        return copies

    def learn(self, output: str, copied: dict[Path, Path]) -> bool:
        """Note the packages into which this run could not write, and say whether another run would fare better."""
        refused = (self._package_of(Path(path)) for path in _REFUSED_WRITE.findall(output)[:_MOST])
        wanted = list(dict.fromkeys([*self._known(), *filter(None, refused)]))[:_MOST]
        if self._record is None or all(package in copied or not package.is_dir() for package in wanted):
            return False
        files.write_whole(self._record, json.dumps(list(map(str, wanted))).encode())
        return True

    def _known(self) -> list[Path]:
        return list(map(Path, json.loads(self._record.read_bytes()))) if self._record and self._record.exists() else []

    def _package_of(self, path: Path) -> Path | None:
        inside = [folder for folder in path.resolve().parents if any(own in folder.parents for own in self._folders)]
        return next((folder for folder in inside if (folder / "package.json").is_file()), None)
