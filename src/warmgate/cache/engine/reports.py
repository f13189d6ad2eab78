"""What the cache tells its callers. Times are on the cache's clock."""

from dataclasses import dataclass
from typing import NamedTuple

from warmgate.core.labels import Label


class EntryInfo(NamedTuple):
    key: bytes
    label: Label
    size: int
    stored_size: int  # less than `size` when compressed
    cost: float
    expires_at: float | None
    last_used: float
    frequency: int
    pinned: bool


class Use(NamedTuple):
    key: bytes
    last_used: float
    frequency: int


class Branch(NamedTuple):
    """The entries whose chain starts with `prefix`, and the bytes of their keys and stored values."""

    tenant: str
    model: str
    prefix: bytes
    entries: int
    stored_bytes: int


@dataclass(slots=True)
class Counters:
    hits: int = 0
    misses: int = 0
    evictions: int = 0
    expirations: int = 0
    pruned: int = 0


class Stats(NamedTuple):
    entries: int
    used_bytes: int  # arena_bytes + index_bytes, never above max_bytes
    max_bytes: int
    arena_bytes: int
    index_bytes: int
    waste_bytes: int  # the part of arena_bytes that holds neither a key nor a value
    hits: int
    misses: int
    evictions: int
    expirations: int
    pruned: int
    pinned: int
    compression_saved_bytes: int
