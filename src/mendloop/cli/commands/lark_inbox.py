"""The commands on what people say to the project's Lark bot."""

import click

from mendloop.cli.commands.lark_kanban import open_goal
from mendloop.cli.goal_support import goal_options
from mendloop.cli.output import Answer, Command, bundle, printable
from mendloop.kernel.errors import MendloopError, RefusedError, UnavailableError, UsageError
from mendloop.kernel.home import Home
from mendloop.kernel.store import Store
from mendloop.lark import collector
from mendloop.lark.api import Api, connect
from mendloop.lark.feedback import Heard, Inbox, kept_for_todo
from mendloop.lark.inbox import waiting
from mendloop.notify import destinations
from mendloop.process import service

lark_inbox = click.Group("lark-inbox", help="Messages to the project's Lark bot.")


def _open_inbox(goal_id: str | None, project: str | None, config: str | None) -> Inbox:
    store, goal = open_goal(goal_id, project)
    inbox = Inbox(store, goal, destinations.point_at(store.home, config) if config else None)
    if not inbox.groups:
        remedy = "name a sinks file with --config, or with `configure-goal --issue-fix-reviewer-notification-config`"
        raise UsageError(f"The goal {goal} has no lark_chat sink; {remedy}.")
    return inbox


inbox_options = bundle(
    "inbox",
    _open_inbox,
    goal_options,
    click.option("--config", metavar="FILE", help="A notification sinks file, in place of the goal's."),
)


@lark_inbox.command("collector-install", cls=Command)
@inbox_options
@click.option("--execute", is_flag=True, help="Install and start it. Without it, only preview.")
def install(execute: bool, inbox: Inbox) -> Answer:
    """Make the collector a service of yours, which needs no agent."""
    if lacking := [api.name for api in _bots(inbox) if not api.bot.secret_file]:
        raise UsageError(f"A service does not get your variables; give the Lark bot {lacking[0]} a `secret_file`.")
    services = [collector.as_service(inbox.store.home, api.name) for api in _bots(inbox)]
    done = "Would write"
    if execute:
        for each in services:
            service.install(each, by_hand="mendloop lark-inbox collector-run")
        done = "Started" if services[0].start else "At your next login, Windows starts"
    paths = [str(each.path) for each in services]
    return Answer({"installed": execute, "services": paths}, "\n".join(f"{done} {path}" for path in paths))


@lark_inbox.command("collector-run", cls=Command)
@click.option("--bot", required=True, metavar="NAME", help="A bot of the settings.")
def run(bot: str) -> None:
    """Be the collector, for each of the bot's groups that has been drained or installed here."""
    home = Home.locate()
    collector.run(home, connect(home, bot), lambda said: click.echo(printable(said), err=True))


@lark_inbox.command("collector-status", cls=Command)
@inbox_options
@click.option("--probe-event-bus", is_flag=True, help="Also ask Lark whether the bot may connect.")
def status(probe_event_bus: bool, inbox: Inbox) -> Answer:
    """Show whether the collector is connected, and how many messages wait."""
    shown = []
    home = inbox.store.home
    for api in _bots(inbox):
        bus = "ok" if probe_event_bus else "not probed"
        try:
            if probe_event_bus:
                api.probe_events()
        except MendloopError as error:
            bus = str(error)
        installed = collector.as_service(home, api.name).path.exists()
        shown.append({"bot": api.name, "state": collector.state(home, api), "installed": installed, "event_bus": bus})
    count = sum(len(waiting(home, group)) for group in inbox.groups)
    healthy = all(each["state"] == "connected" and each["event_bus"] in ("ok", "not probed") for each in shown)
    lines = [f"{each['bot']}: {each['state']}; event bus: {each['event_bus']}" for each in shown]
    data = {"healthy": healthy, "collectors": shown, "waiting": count}
    return Answer(data, "\n".join([*lines, f"Waiting messages: {count}."]), 0 if healthy else 1)


@lark_inbox.command(cls=Command)
@inbox_options
def drain(inbox: Inbox) -> Answer:
    """Catch up, and list the trusted messages that wait. They stay until `ack`."""
    return _drained(inbox, act=False)


@lark_inbox.command(cls=Command)
@click.argument("message")
@inbox_options
@click.option("--todo-id", metavar="TODO", help="The todo that follows from it.")
@click.option("--reason", metavar="TEXT", default="", help="Why nothing follows from it.")
def ack(message: str, todo_id: str | None, reason: str, inbox: Inbox) -> Answer:
    """Record what follows from a message, and acknowledge it."""
    if bool(todo_id) == bool(reason.strip()):
        raise UsageError("A message is acknowledged with what follows from it; give either --todo-id or --reason.")
    inbox.acknowledge(message.strip(), todo_id, reason)
    return Answer({"handled": inbox.handled}, "Acknowledged." if inbox.handled else "It was acknowledged already.")


@lark_inbox.command(cls=Command)
@click.argument("message")
def show(message: str) -> Answer:
    """Show the message behind a todo."""
    heard = kept_for_todo(Store.open(), message.strip())
    return Answer(heard, _as_text(heard))


def _drained(inbox: Inbox, *, act: bool) -> Answer:
    """What has been collected can be worked on while Lark is down."""
    problem = None
    try:
        inbox.catch_up()
    except (RefusedError, UnavailableError) as error:
        problem = str(error)
    if act:
        inbox.act()
    unread = inbox.unread()
    lines = [*map(_as_text, unread), *(f"{each.id}: {each.action} ({each.detail})" for each in inbox.handled)]
    lines += [f"There may be more: {problem}"] if problem else []
    data = {"messages": unread, "handled": inbox.handled, "problem": problem}
    return Answer(data, "\n".join(lines) or "No message waits.", 1 if problem else 0)


def _bots(inbox: Inbox) -> list[Api]:
    return list(dict.fromkeys(group.api for group in inbox.groups))


def _as_text(heard: Heard) -> str:
    about = f" on {heard.case}" if heard.case else ""
    return "\n  ".join([f"{heard.id} by {heard.author}{about}:", *heard.text.splitlines()])


@click.command(cls=Command)
@inbox_options
@click.option("--execute", is_flag=True, help="Act on each message and acknowledge it. Without it, only list them.")
def feedback_inbox(execute: bool, inbox: Inbox) -> Answer:
    """Turn what reviewers told the Lark bot into answers, corrections and todos."""
    return _drained(inbox, act=execute)
