"""Stored waits, on a clock that can be set back."""

import time

SLACK_SECONDS = 60
"""By how much the clocks of two machines that share a store may differ without consequence."""


def is_over(until: float, longest: float) -> bool:
    """Whether a wait has ended. One that has more left than it can last was set by a clock that was wrong."""
    left = until - time.time()
    return left <= 0 or left > longest + SLACK_SECONDS


def back_off(failures: int, first: float, longest: float = 3600) -> float:
    """Return the seconds to wait after this many earlier failures in a row: `first`, then twice as long each time."""
    return min(first * 2.0 ** min(failures, 30), longest)
