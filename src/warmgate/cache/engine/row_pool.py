"""Rows that are taken and given back, and whose memory shrinks again when there are fewer of them.

- Row 0 means none, and is never handed out.
- The lowest free row is always taken, so as entries turn over the high rows fall empty.
- A block of rows goes back to the system with its last row. It then reads as zeros, or as it was left.
"""

import mmap

from warmgate.cache.engine import regions

ROW_BYTES = 64  # one cache line
# A row's flag here, and what its user keeps by row number outside the rows. This part never shrinks.
_SIDE_BYTES = 3
_FREE, _TAKEN = 1, 0


class RowPool(regions.Rows):
    def __init__(self, capacity: int, page_size: int) -> None:
        self._block_bytes = min(page_size, mmap.PAGESIZE)
        self._block_rows = self._block_bytes // ROW_BYTES
        super().__init__(capacity + self._block_rows, ROW_BYTES)
        self._states = bytearray([_TAKEN])
        self._lowest_free = 1  # no row below it is free
        self.capacity = capacity
        self.taken = 0
        self.last = 0  # the highest row ever taken
        self.footprint = self._block_bytes

    @property
    def returnable(self) -> int:
        """What the footprint would lose if every row were given back."""
        return self.footprint - self._block_bytes - self.last * _SIDE_BYTES

    @property
    def idle_bytes(self) -> int:
        """About how much of the footprint is free rows in blocks that others keep."""
        return max(0, self.returnable - self.taken * ROW_BYTES)

    def taken_below(self, row: int) -> int:
        return self._states.rfind(_TAKEN, 0, row)

    def copy(self, row: int) -> int:
        """Take a row and fill it from another."""
        target = self.take()
        self.memory.move(target * ROW_BYTES, row * ROW_BYTES, ROW_BYTES)
        return target

    def growth_for(self, rows: int) -> int:
        """The most that taking so many rows can add to the footprint."""
        return -(-rows // self._block_rows) * self._block_bytes + rows * _SIDE_BYTES

    def take(self) -> int:
        states = self._states
        if self.taken < self.last:
            row = self._lowest_free
            if not states[row]:
                row = states.find(_FREE, row)
        else:
            row = self.last = self.last + 1
            states.append(_FREE)
            self.footprint += _SIDE_BYTES
        if not row % self._block_rows and states.find(_TAKEN, row, row + self._block_rows) < 0:
            regions.reuse(self.memory, row * ROW_BYTES, self._block_bytes)
            self.footprint += self._block_bytes
        states[row] = _TAKEN
        self._lowest_free = row + 1
        self.taken += 1
        return row

    def give_back(self, row: int) -> None:
        states = self._states
        states[row] = _FREE
        self.taken -= 1
        if row < self._lowest_free:
            self._lowest_free = row
        first = row - row % self._block_rows
        if states[first] and states.find(_TAKEN, first, first + self._block_rows) < 0:
            regions.release(self.memory, first * ROW_BYTES, self._block_bytes)
            self.footprint -= self._block_bytes
