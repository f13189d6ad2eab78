"""A stream's short cut, from an upstream's socket to its only caller's.

Most reads of a stream are one HTTP chunk that ends with an event. Such a read is right for the caller as it
is, framing and all. Each wakes the process with cold caches, where every layer that it skips is dear.
The layers hear of those events later, in a batch: whoever needs them to be current calls `hand_over`.
"""

import asyncio
from collections.abc import Callable
from typing import Protocol

_LONGEST_READ = 2048
_MOST_READS_KEPT = 128


def _size_line(read_bytes: int) -> bytes:
    """How a read of this length begins if it is one chunk."""
    for digits in (1, 2, 3):
        size = read_bytes - digits - 4
        if size > 0 and len(line := b"%x\r\n" % size) == digits + 2:
            return line
    return bytes(read_bytes + 1)  # which no such read begins with


class Caller(Protocol):
    congested: bool


class Splice:
    __slots__ = ("_caller", "_needle", "_on_passed", "_reads", "_room", "_transport", "has_moved")

    _SIZE_LINES = tuple(map(_size_line, range(_LONGEST_READ)))

    def __init__(
        self, caller: Caller, transport: asyncio.Transport, on_passed: Callable[[bytes], None], needle: bytes
    ) -> None:
        """It ends at the first read that holds `needle`, unless that is empty."""
        self.has_moved = False  # set by `hand_over`, for whoever watches the upstream's silence
        self._caller, self._transport, self._needle = caller, transport, needle
        self._on_passed: Callable[[bytes], None] | None = on_passed
        self._reads: list[bytes] = []
        self._room = _MOST_READS_KEPT

    @property
    def has_ended(self) -> bool:
        return not self._room

    def takes(self, data: bytes) -> bool:
        """Only for a read that begins between two chunks and between two events."""
        if (
            data[-4:] != b"\n\n\r\n"
            or len(data) >= _LONGEST_READ
            or not data.startswith(self._SIZE_LINES[len(data)])
            or len(self._reads) >= self._room
            or self._caller.congested
            or self._transport.is_closing()
        ):
            return False
        if self._needle and data.rfind(self._needle) >= 0:
            self.end()
            return False
        self._transport.write(data)
        self._reads.append(data)
        return True

    def hand_over(self) -> None:
        if self._reads and self._on_passed is not None:
            reads, self._reads, self.has_moved = self._reads, [], True
            self._on_passed(b"".join([read[read.index(b"\n") + 1 : -2] for read in reads]))

    def end(self) -> None:
        self.hand_over()
        self._room, self._on_passed = 0, None
