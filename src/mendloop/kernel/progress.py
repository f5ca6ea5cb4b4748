"""The interface by which long-running work tells a person what it is doing, and learns that it should stop."""

from mendloop.kernel.errors import InterruptedWorkError


class Progress:
    """The default, which shows nothing and never stops. Surfaces and drivers override what they need."""

    def say(self, message: str) -> None:
        """Report a milestone, on a line of its own."""

    def tick(self, activity: str) -> None:
        """Show the current activity, in place of the last one."""

    def stopped(self) -> bool:
        return False

    def check(self) -> None:
        if self.stopped():
            raise InterruptedWorkError("Stopped on request; the work resumes where it was.")
