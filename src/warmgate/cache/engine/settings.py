"""A cache's options, checked, and the sizes of its tables."""

import math
from dataclasses import dataclass

from warmgate.cache.engine import regions
from warmgate.cache.engine.row_pool import ROW_BYTES

_SMALLEST_LIMIT = 2048
# What a 32-bit address reaches, less the unused first page.
_LARGEST_LIMIT = (64 << 30) - (1 << 20)
# A policy never gives back what it holds for a slot, so tiny values must not take too many slots.
_BYTES_PER_SLOT = 320
_BYTES_PER_BUCKET = 1024


@dataclass(frozen=True)
class Settings:
    max_bytes: int
    max_entries: int | None
    policy: str
    growth: float
    ttl_jitter: float
    prune_idle: float | None

    def __post_init__(self) -> None:
        check_count("max_bytes", self.max_bytes, _SMALLEST_LIMIT)
        if self.max_entries is not None:
            check_count("max_entries", self.max_entries, 1)
        if not 1 < check_number("growth", self.growth) <= 2:
            raise ValueError(f"growth must be above 1 and at most 2, not {self.growth}")
        if not 0 <= check_number("ttl_jitter", self.ttl_jitter) < 1:
            raise ValueError(f"ttl_jitter must be at least 0 and below 1, not {self.ttl_jitter}")
        if self.prune_idle is not None and not 0 < check_number("prune_idle", self.prune_idle) < math.inf:
            raise ValueError(f"prune_idle must be a positive number of seconds, not {self.prune_idle}")

    @property
    def limit(self) -> int:
        return min(self.max_bytes, regions.physical_memory() * 9 // 10, _LARGEST_LIMIT)

    @property
    def slots(self) -> int:
        most = self.limit // _BYTES_PER_SLOT
        return min(most, self.max_entries or most)

    @property
    def nodes(self) -> int:
        """As many as the limit could pay for, so that only the limit ever refuses one."""
        return self.limit // ROW_BYTES

    @property
    def buckets(self) -> int:
        return min(self.limit // _BYTES_PER_BUCKET, 4 * self.slots) | 1

    @property
    def node_buckets(self) -> int:
        """Fewer, since no `get` looks a node up."""
        return self.buckets // 2 | 1


def check_count(name: str, value: object, least: int) -> None:
    if not isinstance(value, int) or isinstance(value, bool):
        raise TypeError(f"{name} must be an integer, not {type(value).__name__}")
    if value < least:
        raise ValueError(f"{name} must be at least {least}, not {value}")


def check_number(name: str, value: object) -> float:
    if not isinstance(value, int | float) or isinstance(value, bool):
        raise TypeError(f"{name} must be a number, not {type(value).__name__}")
    return float(value)
