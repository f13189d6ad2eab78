"""What a policy remembers of the keys it evicted.

- A key has one cell, chosen by its fingerprint. A later key overwrites it, so old records fade by themselves.
- A cell keeps a 16-bit tag in place of the key. About one stranger in 65,000 is mistaken for a key that is
  remembered, which costs a poor eviction and never a wrong answer.
- The table grows by linear hashing: a new cell starts as a copy of the cell whose keys it takes a share of.
  No record is lost and nothing is rehashed.
"""

from array import array
from typing import Any, Literal

_STEP_CELLS = 32
_TAG_MODULUS = 65521  # A prime, so that the tag says something that the cell's number does not.
_EMPTY = 0


class History:
    __slots__ = ("_mask", "_tags", "cells", "counts", "stamps")

    def __init__(self, stamp_code: Literal["d", "I"] = "d") -> None:
        self.cells = _STEP_CELLS
        self._mask = _STEP_CELLS - 1
        self._tags = array("H", [_EMPTY]) * _STEP_CELLS
        self.counts = bytearray(_STEP_CELLS)
        self.stamps: array[Any] = array(stamp_code, [0]) * _STEP_CELLS

    def remember(self, fingerprint: int, count: int, stamp: float) -> None:
        cell = fingerprint & self._mask
        if cell >= self.cells:
            cell &= self._mask >> 1
        self._tags[cell] = fingerprint % _TAG_MODULUS + 1
        self.counts[cell] = count
        self.stamps[cell] = stamp

    def recall(self, fingerprint: int) -> int:
        """Forget the key, and return where its count and stamp can still be read; -1 for a stranger."""
        cell = fingerprint & self._mask
        if cell >= self.cells:
            cell &= self._mask >> 1
        if self._tags[cell] != fingerprint % _TAG_MODULUS + 1:
            return -1
        self._tags[cell] = _EMPTY
        return cell

    def grow(self) -> None:
        """Add a few cells."""
        if self.cells > self._mask:
            self._mask = self._mask * 2 + 1
        start = self.cells & (self._mask >> 1)
        shared = slice(start, start + _STEP_CELLS)
        self._tags.extend(self._tags[shared])
        self.counts.extend(self.counts[shared])
        self.stamps.extend(self.stamps[shared])
        self.cells += _STEP_CELLS

    def footprint(self) -> int:
        return self.cells * (self._tags.itemsize + 1 + self.stamps.itemsize)
