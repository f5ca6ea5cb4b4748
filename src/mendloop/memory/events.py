"""The events of using memory. They hold counts and ids only."""

from msgspec import Struct


class MemoryRecalled(Struct, tag="memory_recalled"):
    moment: str = ""
    status: str = ""
    retrieved: int = 0
    confirmed: int = 0
    stale: int = 0
    hits: list[str] = []


class MemoryInfluenced(Struct, tag="memory_influenced"):
    hit: str = ""
    decision: str = ""
