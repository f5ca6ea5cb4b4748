"""How long work tells a person what it is doing, and learns that it should stop."""

from mendloop.kernel.errors import InterruptedWorkError


class Progress:
    """Silent and never stopped. Surfaces and drivers override what they need."""

    def say(self, message: str) -> None:
        """A milestone, worth a line of its own."""

    def tick(self, activity: str) -> None:
        """What is happening right now; it replaces the last one."""

    def stopped(self) -> bool:
        return False

    def check(self) -> None:
        if self.stopped():
            raise InterruptedWorkError("Stopped on request; the work resumes where it was.")
