"""`[tests]` settings that an agent has proposed, and those that a person has approved for a repository."""

import json
from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct
from msgspec.structs import asdict

from mendloop.kernel.records import Records

_Line = Annotated[str, Meta(max_length=1000, pattern=r"^[^\x00-\x1f]*$")]


class Proposal(Struct, frozen=True):
    command: Annotated[_Line, Meta(description="Runs all tests, offline. Empty if you found no way.")] = ""
    setup: Annotated[_Line, Meta(description="Installs the dependencies into the checkout, if need be.")] = ""
    build: Annotated[_Line, Meta(description="Builds the project's own code, offline, if need be.")] = ""

    def table(self) -> dict[str, str]:
        return {key: line.strip() for key, line in asdict(self).items() if line.strip()}

    def as_toml(self) -> str:
        lines = (f"{key} = {json.dumps(line, ensure_ascii=False)}" for key, line in self.table().items())
        return "\n".join(["[tests]", *lines])


def project_name(url: str, clone: Path | None) -> str:
    """The key of a repository in `APPROVED`: its URL, or its clone if it is on no forge."""
    return url.lower() or str(clone)


APPROVED = Records("approved_test_settings", Proposal)
"""They hold for as long as nobody sets a test command."""
