"""What a project's CI files say of how its tests are run."""

import re
from typing import Any

from mendloop.proof import steps
from mendloop.proof.commit import Commit

_WORKFLOW = re.compile(r"\.(github|gitea|forgejo)/workflows/[^/]+\.ya?ml")
_OTHER_SERVICES = (".travis.yml", ".gitlab-ci.yml")
_SCRIPT_KEYS = ("before_install", "install", "before_script", "script")
_LARGEST_FILE = 100_000
_MOST_ENTRIES = 100  # YAML's aliases can make a short file very wide


def files(base: Commit) -> list[str]:
    """Those named for testing come first."""
    found = [path for path in base.files if _WORKFLOW.fullmatch(path) or path in _OTHER_SERVICES]
    about_releases = re.compile(r"release|publish|deploy|nightly|docs|codeql|integration|downstream")
    wanted = [path for path in found if not about_releases.search(path)][:_MOST_ENTRIES]
    return sorted(wanted, key=lambda path: not re.search(r"test|\bci\b", path))


def test_jobs(base: Commit) -> list[list[str]]:
    """The simple commands of each job that runs tests, itself or through tox or nox."""
    found = []
    for path in files(base):
        for job in _jobs(base.text(path)):
            commands = [step for script in _scripts(job) for step in steps.of_script(script)]
            if any(steps.runs_tests(step) or re.search(r"\b[tn]ox\b", step) for step in commands):
                found.append(commands)
    return found


def test_commands(base: Commit) -> list[str]:
    """The commands with which CI starts tests, except those that depend on its variables."""
    return [step for job in test_jobs(base) for step in job if steps.runs_tests(step) and "$" not in step]


def _jobs(text: str) -> list[dict[str, Any]]:
    import yaml

    try:
        # The base loader builds only strings, lists and tables.
        document = yaml.load(text[:_LARGEST_FILE], Loader=getattr(yaml, "CBaseLoader", yaml.BaseLoader))
    except (yaml.YAMLError, ValueError, RecursionError):
        return []
    if not isinstance(document, dict):
        return []
    jobs = document.get("jobs")
    tables = [document, *document.values(), *(jobs.values() if isinstance(jobs, dict) else ())]
    return [table for table in tables[:_MOST_ENTRIES] if isinstance(table, dict)]


def _scripts(job: dict[str, Any]) -> list[str]:
    entries = [entry for key in (*_SCRIPT_KEYS, "steps") for entry in _as_list(job.get(key))]
    scripts = (entry.get("run") if isinstance(entry, dict) else entry for entry in entries)
    return [script[:5000] for script in scripts if isinstance(script, str)]


def _as_list(value: object) -> list[object]:
    return value[:_MOST_ENTRIES] if isinstance(value, list) else [value]
