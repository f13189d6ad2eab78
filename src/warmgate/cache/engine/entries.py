"""One row per entry, and the hash table that finds a row by its key.

- A slot is a row's number. Slot 0 means none.
- An entry's record in the arena is its key followed by its stored value.
- The table is not a dict: a dict's key and slot objects would be most of the overhead, would sit in a heap
  that cannot be held to a limit, and would stall every caller at each resize. The buckets are sized once.
"""

import struct
import sys

from warmgate.cache.engine import regions
from warmgate.cache.engine.arena import ADDRESS_MASK, Arena
from warmgate.cache.engine.row_pool import ROW_BYTES, RowPool
from warmgate.cache.engine.size_classes import HEADER_BYTES, UNIT

TAG_MASK = (1 << 30) - 1  # one digit of a Python integer

CHAINED, COMPRESSED, PINNED = 1, 2, 4

# These follow the columns of `Entries`. A lookup stops at the flags, and takes a handle's address alone.
_write_row = struct.Struct("IIQdIHBBddI").pack_into
read_lookup_fields = struct.Struct("III4xdIHB" if sys.byteorder == "little" else "II4xIdIHB").unpack_from
TRIE_OFFSET = 52  # the prefix trie owns the rest of the row


class Entries:
    def __init__(self, arena: Arena, capacity: int, bucket_count: int) -> None:
        self._arena = arena
        self.buckets = regions.zeroed_words(bucket_count)
        self.bucket_count = bucket_count
        rows = self.rows = RowPool(capacity, arena.page_size)
        self._tag = rows.integers("I", 0)
        self._next = rows.integers("I", 4)  # in the bucket
        self.handle = rows.integers("Q", 8)  # 0 in a free slot
        self.expires_at = rows.floats(16)  # 0 in a free slot
        self.record_size = rows.integers("I", 24)
        self.key_size = rows.integers("H", 28)
        self.flags = rows.integers("B", 30)
        self.pinned_frequency = rows.integers("B", 31)
        self.last_used = rows.floats(32)
        self.cost = rows.floats(40)
        self.size = rows.integers("I", 48)
        # Apart from the rows, so that finding the next one set is a byte search.
        self.read_lately = regions.reserve(capacity + 1)
        self._last_taken_read = 0
        self.record_bytes = 0

    def find(self, key: bytes) -> int:
        tag = hash(key) & TAG_MASK
        slot = self.buckets[tag % self.bucket_count]
        while slot and (self._tag[slot] != tag or self.key(slot) != key):
            slot = self._next[slot]
        return slot

    def key(self, slot: int) -> bytes:
        if self.flags[slot] & CHAINED:
            return self._arena.read(self.handle[slot], 0, self.key_size[slot])
        start = (self.handle[slot] & ADDRESS_MASK) * UNIT + HEADER_BYTES
        return self._arena.memory[start : start + self.key_size[slot]]

    def take_next_read(self) -> int:
        """The next slot that was read since it was last taken, or 0 at the end of a pass."""
        slot = max(self.read_lately.find(b"\1", self._last_taken_read + 1, self.rows.last + 1), 0)
        self.read_lately[slot] = 0
        self._last_taken_read = slot
        return slot

    def add(
        self, key: bytes, stored: bytes, size: int, plan: tuple[int, ...],
        cost: float, expiry: float, now: float, slot: int,
    ) -> int:  # fmt: skip
        """Take a new slot if `slot` is 0. If not, it is an unlinked one whose single chunk suits `plan`."""
        record = key + stored
        record_size = len(record)
        if slot:
            handle = self._arena.overwrite(self.handle[slot] & ADDRESS_MASK, slot, record)
        else:
            slot = self.rows.take()
            handle = self._arena.allocate(slot, plan, record)
        flags = COMPRESSED if len(stored) < size else 0
        if len(plan) > 1:
            flags |= CHAINED
        tag = hash(key) & TAG_MASK
        bucket = tag % self.bucket_count
        _write_row(
            self.rows.memory, slot * ROW_BYTES,
            tag, self.buckets[bucket], handle, expiry, record_size, len(key), flags, 0, now, cost, size,
        )  # fmt: skip
        self.buckets[bucket] = slot
        self.record_bytes += record_size
        return slot

    def unlink(self, slot: int, record_size: int) -> None:
        """Forget an entry's key, but keep its row and its chunk for the next `add`."""
        replace_in_bucket(
            self.buckets, self._tag[slot] % self.bucket_count, self._next, slot, self._next[slot]
        )
        self.read_lately[slot] = 0
        self.record_bytes -= record_size

    def remove(self, slot: int) -> None:
        self._arena.free(self.handle[slot])
        self.record_bytes -= self.record_size[slot]
        self._vacate(slot, self._next[slot])

    def move(self, slot: int) -> int:
        """Move an entry to the lowest free slot, and return that."""
        target = self.rows.copy(slot)
        self._arena.set_owner(self.handle[slot], target)
        self.read_lately[target] = self.read_lately[slot]
        self._vacate(slot, target)
        return target

    def _vacate(self, slot: int, successor: int) -> None:
        replace_in_bucket(self.buckets, self._tag[slot] % self.bucket_count, self._next, slot, successor)
        self.handle[slot] = self.read_lately[slot] = 0
        self.expires_at[slot] = 0.0
        self.rows.give_back(slot)


def replace_in_bucket(buckets: memoryview, bucket: int, following: memoryview, row: int, other: int) -> None:
    """Make whatever leads to `row` in its bucket lead to `other`."""
    before = buckets[bucket]
    if before == row:
        buckets[bucket] = other
        return
    while following[before] != row:
        before = following[before]
    following[before] = other
