import click

from mendloop.cli.output import Answer, Command


@click.command(cls=Command)
def command() -> Answer:
    """Check git, the sandbox, your settings, agents and forges."""
    from mendloop.cli import checkup
    from mendloop.kernel.store import Store

    findings = checkup.examine(Store.open())
    well = not any(finding.state == "problem" for finding in findings)
    text = "\n".join(f"{finding.state:<8} {finding.name}: {finding.detail}" for finding in findings)
    return Answer({"ok": well, "findings": findings}, text, 0 if well else 1)
