"""Failures that a user is meant to read. Each message is one sentence that ends with the next step."""


class MendloopError(Exception):
    exit_status = 1


class UsageError(MendloopError):
    """The caller's arguments or input are wrong."""

    exit_status = 2


class PersonNeededError(MendloopError):
    """Only a person can let this go on."""

    exit_status = 3


class RefusedError(MendloopError):
    """The other side answered no, so nothing was written."""

    def __init__(self, message: str, status: int = 0) -> None:
        super().__init__(message)
        self.status = status


class ForbiddenError(RefusedError):
    """A refusal that is plainly for lack of permission."""


class NotFoundError(RefusedError):
    """The thing asked for does not exist, or is hidden from us."""


class UnavailableError(MendloopError):
    """The other side is down, slow or gives a malformed answer. A write may or may not have happened."""


class UnansweredError(UnavailableError):
    """We or a proxy stopped waiting for the answer, so the other side may still be carrying the request out."""


class ThrottledError(UnavailableError):
    """The other side asked us to wait, and wrote nothing."""

    LONGEST_WAIT = 3600.0
    """No forge's rate limit lasts longer, and a wrong header must not stop us for good."""

    def __init__(self, message: str, retry_after: float) -> None:
        super().__init__(message)
        self.retry_after = min(retry_after, self.LONGEST_WAIT)


class MaintenanceError(ThrottledError):
    """The other side is down, and has said when to come back."""


class StaleError(MendloopError):
    """Someone else changed the record first, so our change was not stored."""


class StoreError(MendloopError):
    """The database is full, damaged or out of reach."""


class DamagedStoreError(StoreError):
    """The whole database is damaged, which no waiting mends."""


class DamagedRecordError(StoreError):
    """One case or saved text is damaged. The others can go on."""


class InterruptedWorkError(MendloopError):
    """Work in hand was stopped on request: a pause, a cancellation or a shutdown."""
