from mendloop.cli.commands.pause import command

__all__ = ["command"]
