"""A Bloom filter that says whether a key may be on disk, and in which lane of the index.

- The index on keys is cut into lanes, and new rows go to one lane at a time. Their index pages then
  lie together, where a single index would have a page rewritten for almost every row.
- A cell has one bit per lane. A key may be in the lanes whose bits are set in all three of its cells.
- A lane's bits are rebuilt from the index whenever its turn comes, which forgets the keys that left.
- Only the disk thread writes. A rebuild fills a spare array and swaps it in, so readers need no lock.
"""

from array import array
from collections.abc import Iterator, Sequence

from warmgate.stores.disk_cache.database import Database

LANES = 30  # as many bits as fit one digit of a Python integer
EVERY_LANE = (1 << LANES) - 1
HASH_BITS = 58
HASH_MASK = (1 << HASH_BITS) - 1
HASH_MODULUS = (1 << HASH_BITS) - 27

CELLS_PER_KEY = 1.5  # under 1% of false positives when every lane is full
MIN_CAPACITY = 32768
KEYS_PER_STEP = 4096
CELLS_PER_STEP = 262144


def hashes_of(keys: Sequence[bytes]) -> list[int]:
    from_bytes = int.from_bytes
    return [from_bytes(key) % HASH_MODULUS for key in keys]


def mark(cells: "array[int]", lane: int, hashes: Sequence[int]) -> None:
    size, bit = len(cells), 1 << lane
    for hashed in hashes:
        cells[hashed % size] |= bit
        cells[(hashed >> 14) % size] |= bit
        cells[(hashed >> 28) % size] |= bit


class KeyFilter:
    def __init__(self) -> None:
        self.reset(EVERY_LANE)

    def reset(self, lanes: int) -> None:
        """Give the same answer for every key until the next rebuild."""
        self._cells = array("I", [lanes])
        self._spare: array[int] | None = None
        self._capacity = 0
        self._lane = 0
        self._lane_load = 0

    @property
    def is_built(self) -> bool:
        return len(self._cells) > 1

    def footprint(self) -> int:
        return (len(self._cells) + len(self._spare or ())) * self._cells.itemsize

    def lanes_of(self, key: bytes) -> int:
        cells = self._cells
        size = len(cells)
        hashed = int.from_bytes(key) % HASH_MODULUS
        lanes = cells[hashed % size] & cells[(hashed >> 14) % size]
        return lanes and lanes & cells[(hashed >> 28) % size]

    def candidates(self, hashes: Sequence[int]) -> list[int]:
        """Every slot of the index that may hold one of these."""
        cells, size = self._cells, len(self._cells)
        slots = []
        for hashed in hashes:
            lanes = cells[hashed % size] & cells[(hashed >> 14) % size]
            if lanes:
                lanes &= cells[(hashed >> 28) % size]
            while lanes:
                lane = lanes.bit_length() - 1
                slots.append(lane << HASH_BITS | hashed)
                lanes ^= 1 << lane
        return slots

    def add(self, hashes: Sequence[int]) -> int:
        """Enter them in the current lane, and return that lane's first slot."""
        mark(self._cells, self._lane, hashes)
        if self._spare is not None:
            mark(self._spare, self._lane, hashes)
        self._lane_load += len(hashes)
        return self._lane << HASH_BITS

    def upkeep(self, database: Database, entries: int) -> Iterator[None] | None:
        """The steps of the rebuild that is due, if one is. Rows may be added between them."""
        capacity = max(2 * entries, MIN_CAPACITY)
        if entries >= 0.8 * self._capacity or capacity < self._capacity // 4:
            return self._resize(database, capacity)
        if self._lane_load >= self._capacity // LANES:
            return self._turn_lane(database)
        return None

    def _resize(self, database: Database, capacity: int) -> Iterator[None]:
        spare = self._spare = array("I", [0]) * int(capacity * CELLS_PER_KEY)
        for lane in range(LANES):
            yield from self._fill(database, spare, lane)
        self._cells, self._spare, self._capacity = spare, None, capacity

    def _turn_lane(self, database: Database) -> Iterator[None]:
        lane = (self._lane + 1) % LANES
        spare = self._cells[:]
        self._spare = spare
        yield from clear_lane(spare, lane)
        self._lane = lane
        yield from self._fill(database, spare, lane)
        self._cells, self._spare = spare, None

    def _fill(self, database: Database, cells: "array[int]", lane: int) -> Iterator[None]:
        source = "(SELECT slot FROM entries WHERE slot BETWEEN ? AND ? ORDER BY slot LIMIT ?)"
        base, start, load = lane << HASH_BITS, 0, 0
        while hashes := database.integers(
            f"slot & {HASH_MASK}", source, base + start, base + HASH_MASK, KEYS_PER_STEP
        ):
            mark(cells, lane, hashes)
            start, load = max(start, *hashes) + 1, load + len(hashes)
            yield
            if len(hashes) < KEYS_PER_STEP:
                break
        if lane == self._lane:
            self._lane_load = load


def clear_lane(cells: "array[int]", lane: int) -> Iterator[None]:
    """Only one byte of each cell holds the lane's bit, and `translate` clears it at the speed of C."""
    pattern = array("I", [1 << lane]).tobytes()
    bit = max(pattern)
    without_bit = bytes(byte & ~bit for byte in range(256))
    for start in range(0, len(cells), CELLS_PER_STEP):
        part = bytearray(cells[start : start + CELLS_PER_STEP])
        column = slice(pattern.index(bit), None, cells.itemsize)
        part[column] = part[column].translate(without_bit)
        cells[start : start + CELLS_PER_STEP] = array("I", part)
        yield
