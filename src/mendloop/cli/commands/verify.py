import re

import click

from mendloop.cli import flags
from mendloop.cli.output import Answer, Command
from mendloop.cli.terminal import showing_progress
from mendloop.git.repo import Repo, clone_at, default_base
from mendloop.kernel.errors import UsageError
from mendloop.kernel.store import Store
from mendloop.report.proof import proof_lines
from mendloop.verify.clone import verify_refs


@click.command(cls=Command)
@click.argument("commits", metavar="[BASE..HEAD]", default="..")
@flags.repo_path
@flags.test_command
@click.option(
    "--install", "packages", multiple=True, metavar="PACKAGE", help="Allow a package that the commits add; `*` for all."
)
def command(commits: str, repo_path: str | None, test_command: str | None, packages: tuple[str, ...]) -> Answer:
    """Prove the commits that HEAD has and BASE lacks, check their bounds, and scan them.

    BASE is by default origin's main branch, and HEAD the commit that is checked out. The exit status is 0 if the
    verdict is `proven`, and 3 otherwise.
    """
    ends = re.split(r"\.{2,3}", commits.strip())
    if len(ends) != 2:
        raise UsageError(f"`{commits}` is not a range of commits; write it as BASE..HEAD, as in main..topic.")
    folder = clone_at(repo_path)
    if folder is None:
        raise UsageError("This is not a git checkout; run it inside one, or give --repo-path.")
    clone = Repo(folder)
    base, head = ends
    with showing_progress() as progress:
        found = verify_refs(
            Store.open(),
            clone,
            base or default_base(clone),
            head or "HEAD",
            progress,
            test_command=test_command,
            packages=packages,
        )
    lines = [
        *proof_lines(found.proof),
        *(f"Out of bounds: {breach}" for breach in found.breaches),
        *(f"The scan found {finding}." for finding in found.findings),
        *(f"Note: {note}" for note in (*found.proof.notes, *found.notes)),
    ]
    return Answer(found, "\n".join(lines), 0 if found.proof.verdict == "proven" else 3)
