"""Installing `/mendloop` in a host, with rules that keep the host from deciding what is a person's to decide."""

import json
import os
from collections.abc import Callable, MutableMapping, Sequence
from importlib import resources
from pathlib import Path
from typing import Any

from msgspec import Struct

from mendloop.kernel import files
from mendloop.kernel.errors import UsageError
from mendloop.kernel.home import Home
from mendloop.kernel.inputs import read_text


class Permissions(Struct, frozen=True):
    """The commands that a host may and may not run, each as what follows `mendloop` on the command line."""

    denied: list[str]
    denied_flags: Sequence[tuple[str, str]]
    """The denied flag of each command. Codex's rules see only how a line begins, so they cannot enforce these."""
    allowed: list[str]


class Installed(Struct, frozen=True):
    host: str
    usage: str
    files: list[str]


def prompt(name: str) -> str:
    return resources.files("mendloop.host").joinpath(f"prompts/{name}.md").read_text(encoding="utf-8")


def install(home: Home, hosts: list[str], permissions: Permissions) -> list[Installed]:
    """Install into each host. All files are prepared first, so a broken settings file changes nothing."""
    plans = {host: HOSTS[host](home, permissions) for host in hosts}
    for path, content in (file for _, planned in plans.values() for file in planned.items()):
        if not path.exists() or read_text(path) != content:
            path.parent.mkdir(parents=True, exist_ok=True)
            files.write_whole(path.resolve(), content.encode())
    return [Installed(host, usage, [str(path) for path in planned]) for host, (usage, planned) in plans.items()]


def _claude(home: Home, permissions: Permissions) -> tuple[str, dict[Path, str]]:
    folder = _folder("CLAUDE_CONFIG_DIR", ".claude")
    path = folder / "settings.json"
    settings = _parse(path, lambda text: json.loads(text.strip() or "{}"))
    _add(
        path,
        settings,
        "permissions",
        _rules(home, permissions, "/") | {"additionalDirectories": [str(home.folder("trees"))]},
    )
    written = json.dumps(settings, indent=2, ensure_ascii=False) + "\n"
    return "/mendloop Fix <issue URL>", {folder / "skills/mendloop/SKILL.md": prompt("fix"), path: written}


def _grok(home: Home, permissions: Permissions) -> tuple[str, dict[Path, str]]:
    import tomlkit

    folder = _folder("GROK_HOME", ".grok")
    path = folder / "config.toml"
    settings = _parse(path, tomlkit.parse)
    _add(path, settings, "permission", _rules(home, permissions, ""))
    planned = {folder / "skills/mendloop/SKILL.md": prompt("fix"), path: tomlkit.dumps(settings)}
    return "/mendloop Fix <issue URL>", planned


def _codex(home: Home, permissions: Permissions) -> tuple[str, dict[Path, str]]:
    decisions = dict.fromkeys(permissions.denied, "forbidden") | dict.fromkeys(permissions.allowed, "allow")
    rules = "".join(
        f'prefix_rule(pattern = {json.dumps(["mendloop", *command.split()])}, decision = "{decision}")\n'
        for command, decision in decisions.items()
    )
    planned = {
        Path.home() / ".agents/skills/mendloop/SKILL.md": prompt("fix"),
        _folder("CODEX_HOME", ".codex") / "rules/mendloop.rules": rules,
    }
    return f"$mendloop Fix <issue URL>, in `codex --add-dir {home.folder('trees')}`", planned


HOSTS: dict[str, Callable[[Home, Permissions], tuple[str, dict[Path, str]]]] = {
    "claude": _claude,
    "codex": _codex,
    "grok": _grok,
}


def _rules(home: Home, permissions: Permissions, absolute: str) -> dict[str, list[str]]:
    """Build a host's allow and deny rules. `absolute` is what this host puts before an absolute path."""
    private = [f"{absolute}{path.as_posix()}*" for path in (home.database, home.settings)]
    denied = [*permissions.denied, *(f"{command}*{flag}" for command, flag in permissions.denied_flags)]
    return {
        "deny": [
            *(f"Bash({start}mendloop {command}{end})" for command in denied for start, end in _FORMS),
            *(f"{tool}({path})" for path in private for tool in ("Read", "Edit")),
        ],
        "allow": [f"Bash(mendloop {command} *)" for command in permissions.allowed],
    }


# The ways to call mendloop: as a bare name, by its path, and as `python -m mendloop`.
_FORMS = (("", "*"), ("*/", "*"), ("* -m ", "*"))


def _folder(variable: str, default: str) -> Path:
    return Path(os.environ.get(variable) or Path.home() / default)


def _parse(path: Path, parse: Callable[[str], Any]) -> Any:
    try:
        return parse(read_text(path) if path.exists() else "")
    except ValueError as error:
        raise UsageError(f"{path} cannot be read ({error}); mend it and install again.") from None


def _add(path: Path, settings: Any, table: str, lists: dict[str, list[str]]) -> None:
    """Add what is missing, and keep all that the user has there."""
    for key, wanted in lists.items():
        section = settings.setdefault(table, {}) if isinstance(settings, MutableMapping) else None
        if not isinstance(section, MutableMapping) or not isinstance(section.setdefault(key, []), list):
            raise UsageError(f"`{table}.{key}` in {path} is not a list; mend it and install again.")
        section[key].extend(item for item in wanted if item not in section[key])
