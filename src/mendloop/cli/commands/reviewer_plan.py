"""`reviewers`: who should review the change in a clone."""

from pathlib import Path

import click
import msgspec
from msgspec.structs import replace

from mendloop.cli.output import Answer, Command, bundle
from mendloop.forges import address, connect
from mendloop.git.repo import Repo, default_base
from mendloop.kernel.errors import MendloopError
from mendloop.kernel.home import Home
from mendloop.kernel.settings import Settings
from mendloop.reviewers import plan
from mendloop.reviewers.plan import Hints, Plan
from mendloop.reviewers.settings import ReviewerSettings


class HintFlags(msgspec.Struct, frozen=True):
    exclude_reviewer: tuple[str, ...]
    exclude_author_name: tuple[str, ...]
    reviewer_sources_json: str | None
    identity_map_json: str | None

    def read(self, settings: Settings) -> Hints:
        own = settings.section("reviewers", ReviewerSettings)
        excluded = self.exclude_reviewer + self.exclude_author_name
        return Hints.load(own, excluded, self.reviewer_sources_json, self.identity_map_json)


hint_options = bundle(
    "given",
    HintFlags,
    click.option("--exclude-reviewer", multiple=True, metavar="@HANDLE", help="Leave this person out."),
    click.option("--exclude-author-name", multiple=True, metavar="NAME", help="Leave out this git name."),
    click.option("--reviewer-sources-json", metavar="JSON", help="Maintainer maps."),
    click.option("--identity-map-json", metavar="JSON", help="Handles by git name."),
)


@click.command(cls=Command)
@click.option(
    "--repo-path", type=click.Path(exists=True, file_okay=False, path_type=Path), default=".", help="A clone."
)
@click.option("--repo", metavar="OWNER/REPO", help="Its repository, or that one's URL. By default, its remote's.")
@click.option("--base-ref", metavar="REF", help="The change is from here to HEAD. By default, origin's main branch.")
@hint_options
@click.option("--offline", is_flag=True, help="Do not ask the forge, even if there is a token for it.")
@click.option("--execute", is_flag=True, expose_value=False, help="Has no effect: this command only reads.")
def reviewer_plan(repo_path: Path, repo: str | None, base_ref: str | None, offline: bool, given: HintFlags) -> Answer:
    """Rank who should review a change, and say why."""
    home = Home.locate()
    clone = Repo(repo_path)
    where = address.parse(repo, repo_path).repo if repo else address.origin(repo_path)
    hints = given.read(Settings.load(home, where.slug if where else None))
    proposal = plan.propose(clone, base_ref or default_base(clone))
    forge = None
    if where and not offline:
        try:
            forge = connect.connect(where)
        except MendloopError as error:
            proposal = replace(proposal, notes=(*proposal.notes, f"The forge was not asked: {error}"))
    result = plan.make(home, proposal, hints, where, forge)
    return Answer(result, _text(result))


def _text(made: Plan) -> str:
    lines = []
    for place, candidate in enumerate(made.candidates, 1):
        who = f"@{candidate.handle}" if candidate.handle else f"{candidate.name} (no handle)"
        lines.append(f"{place}. {who}: {candidate.confidence} confidence, {candidate.path_coverage:.0%} of the files")
        lines += [f"     {reason}" for reason in candidate.reasons]
    lines = lines or ["No candidate was found."]
    lines += [f"The team @{team.handle} {team.reasons[0]}." for team in made.teams]
    lines += [f"Only {expert.person} knows the folder `{expert.module}`." for expert in made.sole_experts[:5]]
    return "\n".join(lines + made.notes)
