"""Reading an HTTP answer within a size and a time. httpx bounds each read, but not their sum."""

import time
from collections.abc import Iterable

import httpx


class TooLongError(httpx.HTTPError):
    pass


def read_body(chunks: Iterable[bytes], limit: int, deadline: float, *, keep_end: bool = False) -> bytes:
    """Read a body. Past `limit` bytes raise, or with `keep_end` drop the start. `deadline` is monotonic time."""
    body = bytearray()
    for chunk in chunks:
        body += chunk
        if keep_end:
            del body[:-limit]
        if len(body) > limit:
            raise TooLongError(f"it sent over {limit / 2**20:g} MB")
        if time.monotonic() > deadline:
            raise httpx.ReadTimeout("")
    return bytes(body)
