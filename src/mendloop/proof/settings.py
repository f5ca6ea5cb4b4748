"""How a project's tests are run."""

import sys
from typing import Annotated

from msgspec import Meta

from mendloop.kernel.settings import Section

_Command = Annotated[str, Meta(pattern=r"^[^\x00]*[^\x00\s][^\x00]*$", max_length=2000)]
_Names = Annotated[tuple[str, ...], Meta(max_length=1000)]


class KnownFailing(Section, frozen=True):
    linux: Annotated[_Names, Meta(description="Tests that are known to fail on Linux.")] = ()
    macos: Annotated[_Names, Meta(description="Tests that are known to fail on macOS.")] = ()
    windows: Annotated[_Names, Meta(description="Tests that are known to fail on Windows.")] = ()

    def here(self) -> tuple[str, ...]:
        return {"darwin": self.macos, "win32": self.windows}.get(sys.platform, self.linux)


class TestSettings(Section, frozen=True):
    __test__ = False  # not a pytest class

    command: Annotated[
        _Command | None, Meta(description="Runs the tests. By default it is detected on the base commit.")
    ] = None
    setup: Annotated[
        _Command | None,
        Meta(description="Installs dependencies into the base commit's tree, with the network. The result is cached."),
    ] = None
    build: Annotated[
        _Command | None, Meta(description="Builds each side's own code before its tests, without the network.")
    ] = None
    budget: Annotated[
        float,
        Meta(description="Seconds for the whole suite. If it needs more, only affected tests run.", gt=0, le=86400),
    ] = 600
    timeout: Annotated[float, Meta(description="Seconds for any one test run or set-up.", gt=0, le=86400)] = 1800
    repeats: Annotated[
        int, Meta(description="How often a test must fail without the fix and pass with it.", ge=2, le=20)
    ] = 3
    known_failing: Annotated[
        KnownFailing,
        Meta(description="Under `linux`, `macos` and `windows`: test names, files or `*` patterns that may fail."),
    ] = KnownFailing()
