"""What the step commands share: naming an issue, and an answer that ends with the next command."""

from pathlib import Path
from typing import Any

import click
import msgspec

from mendloop.cli.goal_support import chosen_goal, fields_text, goal_options
from mendloop.cli.output import Answer, bundle
from mendloop.kernel.home import Home
from mendloop.kernel.settings import Settings
from mendloop.kernel.store import Store
from mendloop.stepwise.context import ContextFlags
from mendloop.stepwise.target import StepResult, Target, locate


class Where(msgspec.Struct, frozen=True):
    url: str | None
    repo: str | None
    issue_ref: str | None
    goal_id: str | None
    project: str | None

    def issue(self, store: Store, repo_path: str | None = None) -> Target:
        return self._locate(store, self.issue_ref, repo_path, pull=False)

    def pull(self, store: Store, pr_ref: str | None, repo_path: str | None = None) -> Target:
        return self._locate(store, pr_ref, repo_path, pull=True)

    def _locate(self, store: Store, ref: str | None, repo_path: str | None, pull: bool) -> Target:
        goal = None if self.goal_id is None else chosen_goal(store, self.goal_id, None).id
        folder = self.project or repo_path
        clone = Path(folder).expanduser() if folder else None
        return locate(store, self.url, repo=self.repo, ref=ref, goal=goal, clone=clone, pull=pull)


where_options = bundle(
    "where",
    Where,
    click.option("--url", metavar="URL", help="Its URL, or `owner/repo#N`."),
    click.option("--repo", metavar="OWNER/REPO", help="Its repository, in place of --url."),
    click.option("--issue-ref", metavar="REF", help="The issue: `#1`, `issue_1`, `issues/1` or `discovered-NAME`."),
    goal_options,
)
provider_option = click.option("--repository-memory-provider-json", metavar="JSON", help="In place of `[memory]`.")
context_options = bundle(
    "sources",
    ContextFlags,
    click.option("--repo-path", metavar="DIR", help="A clone of the repository. It is only read."),
    click.option("--repository-context-json", metavar="JSON", help="What was read, and at which revision."),
    click.option("--repository-memory-json", metavar="JSON", help="The result of your own search of memory."),
    provider_option,
    click.option("--repository-memory-query", metavar="TEXT", help="What to ask memory."),
)


def step_answer(said: StepResult, ok: bool = True) -> Answer:
    if said.goal and Settings.load(Home.locate()).has("lark"):
        from mendloop.lark.background import after_step

        said.notes += after_step(Store.open(), said.goal)
    fields = msgspec.to_builtins(said)
    notes = fields.pop("notes")
    command = fields.pop("next")
    return Answer(said, "\n".join([fields_text(_flat(fields)), *notes, f"Next: {command}"]), 0 if ok else 1)


def _flat(fields: dict[str, Any]) -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in fields.items():
        if isinstance(value, dict):
            inner = {key: part for key, part in _flat(value).items() if not key.endswith("_at")}
            flat |= inner if name in ("outcome", "proof", "switches") else {f"{name} {k}": v for k, v in inner.items()}
        elif isinstance(value, list | tuple):
            parts = (" ".join(filter(None, item.values())) if isinstance(item, dict) else item for item in value)
            flat[name] = "; ".join(parts)
        elif isinstance(value, bool):
            flat[name] = "yes" if value else "no"
        else:
            flat[name] = value
    return flat
