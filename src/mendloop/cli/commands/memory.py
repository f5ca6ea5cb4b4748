"""`mendloop memory`: the cards that finished cases left."""

import click

from mendloop.cli.output import Answer, Command
from mendloop.kernel.store import Store
from mendloop.memory import cards

command = click.Group("memory", help="The lessons that finished cases left.")


@command.command("cards", cls=Command)
def list_cards() -> Answer:
    """Show every card, with those in quarantine and the audit facts."""
    found = list(cards.CARDS.all(Store.open()).values())
    texts = [f"{card.id}  {card.subject}  {card.status if card.lesson else 'audit'}\n{card.text()}" for card in found]
    return Answer({"cards": found}, "\n\n".join(texts) or "There are no cards.")


@command.command(cls=Command)
@click.argument("card_id", metavar="CARD")
def refute(card_id: str) -> Answer:
    """Quarantine a card that is wrong, so that it is never recalled."""
    card = cards.refute(Store.open(), card_id)
    return Answer(card, f"Card {card.id} is in quarantine.")
