"""Finds expired entries without their being read, for a quarter of a byte each.

Slots are grouped in blocks, and blocks in larger blocks. Each block keeps a time before which nothing in it
expires. A removed entry may leave that time too early, which costs one look at the block and is put right.
A free slot's time is 0.
"""

import math
from array import array

_SHIFT = 5
_BLOCK = 1 << _SHIFT


class ExpiryTree:
    def __init__(self, expires_at: "memoryview[float]") -> None:
        self._expires_at = expires_at
        depth = -(-len(expires_at).bit_length() // _SHIFT)
        self._levels = [array("d") for _ in range(depth)]  # from the smallest blocks to the root
        self.next_due = math.inf

    def schedule(self, slot: int, expiry: float) -> None:
        block = slot
        for level in self._levels:
            block >>= _SHIFT
            if block >= len(level):
                level.extend(array("d", [math.inf]) * (block + 1 - len(level)))
            if level[block] <= expiry:
                return
            level[block] = expiry
        self.next_due = expiry

    def take_due(self, now: float) -> list[int]:
        """The expired slots of the earliest block, which the caller must remove. Needs `next_due <= now`."""
        block = 0
        for level in reversed(self._levels[:-1]):
            block = level.index(self.next_due, block << _SHIFT)
        first = block << _SHIFT
        times = self._expires_at[first : first + _BLOCK].tolist()
        self._raise(block, min([time for time in times if time > now], default=math.inf))
        return [slot for slot, time in enumerate(times, first) if time and time <= now]

    def _raise(self, block: int, earliest: float) -> None:
        for level in self._levels:
            level[block] = earliest
            block >>= _SHIFT
            earliest = min(level[block << _SHIFT : (block + 1) << _SHIFT])
        self.next_due = earliest
