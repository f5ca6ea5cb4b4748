"""The list of languages, and the questions that are put to all of them."""

from mendloop.proof.command import Command
from mendloop.proof.commit import Commit
from mendloop.proof.languages import c_family, go, maven, node, python, ruby, rust, shell_scripts
from mendloop.proof.languages.base import Language

LANGUAGES: list[Language] = [
    python.Python(),
    rust.Rust(),
    go.Go(),
    node.Node(),
    ruby.Ruby(),
    maven.Maven(),
    c_family.CFamily(),
    shell_scripts.ShellScripts(),
]
"""Their test commands are tried in this order."""


def language_of(path: str) -> Language | None:
    return next((language for language in LANGUAGES if path.endswith(language.suffixes)), None)


def is_manifest(path: str) -> bool:
    return any(language.manifests.search(path) for language in LANGUAGES)


def is_install_record(path: str) -> bool:
    return any(language.install_records.search(path) for language in LANGUAGES)


def changes_runner(base: Commit, head: Commit, path: str, command: Command) -> bool:
    """Whether the change to this path alters how the tests are run, as opposed to the tests or the code."""
    return path in command.files or any(language.changes_runner(base, head, path, command) for language in LANGUAGES)
