"""Makefiles, justfiles and scripts, which start some other language's runner."""

import re
from collections.abc import Mapping, Sequence

from mendloop.proof import ci
from mendloop.proof.command import Command
from mendloop.proof.commit import Commit, name_of
from mendloop.proof.languages.base import Language
from mendloop.proof.launch import Launch

_MAKEFILES = ("GNUmakefile", "makefile", "Makefile")
_TEST_SCRIPTS = ("script/test", "scripts/test", "scripts/test.sh", "test.sh", "run_tests.sh", "runtests.sh")


class ShellScripts(Language):
    interpreters = ("(?:ba|da|z)?sh", "ruby", "perl", "pwsh", "exec", "source", "include")
    recipe_files: Mapping[str, Sequence[str]] = {"make": _MAKEFILES, "just": ("justfile", "Justfile")}

    def detect_commands(self, base: Commit) -> list[str]:
        text = "\n".join(map(base.text, _MAKEFILES))
        targets = [target for target in ("test", "tests", "check") if re.search(rf"^{target}\s*:", text, re.M)]
        return [f"make {target}" for target in targets[:1]]

    def guess_commands(self, base: Commit) -> list[str]:
        """A script of the project's, or whatever else its CI runs that is known to run tests."""
        scripts = [f"./{path}" for path in _TEST_SCRIPTS if base.files.get(path, "").startswith("100755")]
        return [*scripts, *ci.test_commands(base)[:1]]

    def prepare_run(self, launch: Launch) -> bool:
        launch.env["HARNESS_VERBOSE"] = "1"  # Perl's `prove` then prints the TAP that it reads.
        return False

    def changes_runner(self, base: Commit, head: Commit, path: str, command: Command) -> bool:
        """make prefers these two to `Makefile`."""
        return name_of(path) in ("GNUmakefile", "makefile") and command.mentions("g?make")
