"""Per-entry state as flat arrays, which the garbage collector never walks."""

from array import array
from typing import Any

_GROWTH_ROWS = 64


class Columns:
    """Arrays of one length that grow together, in place, so that a reference to one stays valid."""

    __slots__ = ("_arrays", "_octets", "_row_bytes", "rows")

    def __init__(self) -> None:
        self._arrays: list[array[Any]] = []
        self._octets: list[bytearray] = []
        self._row_bytes = 0
        self.rows = 0

    def integers(self, typecode: str) -> "array[int]":
        return self._add(typecode)

    def floats(self, typecode: str) -> "array[float]":
        return self._add(typecode)

    def octets(self) -> bytearray:
        """A column of 0 to 255. Writing to a bytearray is quicker than writing to an array of bytes."""
        self._octets.append(bytearray(self.rows))
        self._row_bytes += 1
        return self._octets[-1]

    def reach(self, row: int) -> None:
        """Add zeroed rows up to `row`, and a few more."""
        added = row + _GROWTH_ROWS - self.rows
        for column in self._arrays:
            column.frombytes(bytes(added * column.itemsize))
        for octets in self._octets:
            octets.extend(bytes(added))
        self.rows += added

    def footprint(self) -> int:
        return self.rows * self._row_bytes

    def _add(self, typecode: str) -> "array[Any]":
        column: array[Any] = array(typecode)
        column.frombytes(bytes(self.rows * column.itemsize))
        self._arrays.append(column)
        self._row_bytes += column.itemsize
        return column
