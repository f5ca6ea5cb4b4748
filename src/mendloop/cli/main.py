"""The `mendloop` program: find the command, and turn every failure into one sentence and an exit status."""

import gc
import io
import sys
from collections.abc import Sequence

import click
import msgspec

from mendloop.cli import table
from mendloop.cli.groups import LazyGroup
from mendloop.cli.output import format_option, printable
from mendloop.kernel import secrets
from mendloop.kernel.errors import MendloopError


class Program(LazyGroup):
    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """The commands in place of the options. None of them is imported."""
        import textwrap

        listed = set(table.FROM_THE_SPECIFICATION)
        for heading, summaries in table.HELP.items():
            listed |= summaries.keys()
            with formatter.section(heading):
                formatter.write_dl([(f"{name:<9}", summary) for name, summary in summaries.items()])
        others = ", ".join(name for name in self.list_commands(ctx) if name not in listed)
        closing = (
            f"More: {others}. docs/reference.md has all, the step commands too. Each takes --help and --format json."
        )
        formatter.write(f"\n{textwrap.fill(closing, 80, break_on_hyphens=False)}\n")


program = Program(
    "",
    name="mendloop",
    help="Take an issue to a proven pull request, and follow it until it is merged.",
    params=[format_option(("text", "json"))],
    context_settings={"help_option_names": ["-h", "--help"]},
)
click.version_option(package_name="mendloop")(program)


def run(arguments: Sequence[str]) -> int:
    try:
        return int(program.main(arguments, prog_name="mendloop", standalone_mode=False) or 0)
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message())
        return 2
    except click.UsageError as error:
        command = error.ctx.command_path if error.ctx else "mendloop"
        return _fail(arguments, f"{error.format_message()} See `{command} --help`.", 2)
    except click.Abort:
        return _fail(arguments, "Interrupted; run the same command again to resume.", 130)
    except MendloopError as error:
        return _fail(arguments, str(error), error.exit_status)
    except OSError as error:
        return _fail(arguments, f"The system refused ({error}); mend that and run the command again.", 1)


def _fail(arguments: Sequence[str], message: str, status: int) -> int:
    message = secrets.redact(message).encode(errors="replace").decode()
    click.echo(f"mendloop: {printable(message)}", err=True)
    if " --format json " in f" {' '.join(arguments)} ".replace("=", " "):
        click.echo(msgspec.json.encode({"error": message}))
    return status


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
    status = run(sys.argv[1:])
    gc.freeze()  # Collecting at exit is a tenth of a quick command's time.
    sys.exit(status)
