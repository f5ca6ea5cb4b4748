"""The commands on memory's cards and index."""

from pathlib import Path

import click
import msgspec

from mendloop.cli.goal_support import chosen_goal, fields_text
from mendloop.cli.output import Answer, Command
from mendloop.git.repo import Repo
from mendloop.kernel.errors import UsageError
from mendloop.kernel.store import Store
from mendloop.memory import cards, service, sync

memory = click.Group("memory", help="The lessons that finished cases left.")


@memory.command("cards", cls=Command)
def list_cards() -> Answer:
    """Show every card, with those in quarantine and the audit facts."""
    found = list(cards.CARDS.all(Store.open()).values())
    texts = [f"{card.id}  {card.subject}  {card.status if card.lesson else 'audit'}\n{card.text()}" for card in found]
    return Answer({"cards": found}, "\n\n".join(texts) or "There are no cards.")


@memory.command(cls=Command)
@click.argument("card_id", metavar="CARD")
def refute(card_id: str) -> Answer:
    """Quarantine a card that is wrong, so that it is never recalled."""
    card = cards.refute(Store.open(), card_id)
    return Answer(card, f"Card {card.id} is in quarantine.")


@click.command(cls=Command)
@click.option(
    "--repo-path",
    "--project",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    default=".",
    help="A clone.",
)
@click.option("--repository-ref", metavar="REF", help="The commit to index. For a rolling server, the default branch.")
@click.option("--repository-memory-provider-json", "provider_json", metavar="JSON", help="In place of `[memory]`.")
@click.option("--goal-id", metavar="GOAL", help="The goal that holds the grant. By default the repository's.")
@click.option("--execute", is_flag=True, help="Write, which needs the grant `memory_write`. Without it, a preview.")
def sync_index(
    repo_path: Path, repository_ref: str | None, provider_json: str | None, goal_id: str | None, execute: bool
) -> Answer:
    """Preview or update memory's index of a repository."""
    store = Store.open()
    goal = chosen_goal(store, goal_id, str(repo_path))
    opened = service.open_for_clone(store, goal.repo or goal.id, goal.id, goal.id, Repo(repo_path), provider_json)
    if opened is None:
        raise UsageError(f"Memory is off; set `enabled = true` under [memory] in {store.home.settings}.")
    result = sync.sync(opened.scope, repository_ref, execute)
    data = msgspec.structs.asdict(result)
    text = fields_text({name: value for name, value in data.items() if value})
    if result.status == "preview":
        text += "\nNothing was written; add `--execute` to write."
    return Answer(data, text, 0 if result.status in ("preview", "completed") else 1)
