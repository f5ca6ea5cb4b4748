from mendloop.cli.commands.resume import command

__all__ = ["command"]
