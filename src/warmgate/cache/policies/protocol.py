"""What the cache asks of an eviction policy.

- Slots are small dense integers that the cache reuses. A slot is admitted once, and is touched or removed
  only while it is resident.
- A policy is not told the capacity. The cache evicts until a new entry fits, then admits it.
- The cache holds the lock and reads the clock. A pinned entry is removed, and admitted again when unpinned.
"""

from typing import Protocol

MAX_FREQUENCY = 255


class Policy(Protocol):
    def admit(self, slot: int, fingerprint: int, size: int, cost: float, frequency: int, now: float) -> None:
        """Track an entry. `fingerprint` is an unsigned 64-bit hash of its key; `frequency` is 0 if new."""

    def touch(self, slot: int, now: float) -> None:
        """Record a hit."""

    def remove(self, slot: int) -> None:
        """Forget an entry that was deleted, expired, replaced or pinned. This is not an eviction."""

    def evict(self, now: float) -> int:
        """Choose a victim, forget it and return its slot, or -1 when empty."""

    def frequency(self, slot: int) -> int:
        """How hot an entry is, from 0 to 255, to give back to `admit` after a restart or an unpin."""

    def footprint(self) -> int:
        """Bytes held, history included."""

    def __len__(self) -> int: ...
