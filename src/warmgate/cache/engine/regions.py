"""Memory outside the Python heap.

A region is reserved whole and costs nothing until it is written, so it never moves, never has to be copied
to grow, and is invisible to the garbage collector. It is unmapped when its last view goes.
"""

import mmap
import os
import struct
from typing import Literal

# macOS takes MADV_DONTNEED as a mere hint, and wants to be told when a released page is in use again.
_RELEASE: int = getattr(mmap, "MADV_FREE_REUSABLE", mmap.MADV_DONTNEED)
_REUSE: int | None = getattr(mmap, "MADV_FREE_REUSE", None)


def physical_memory() -> int:
    return os.sysconf("SC_PHYS_PAGES") * mmap.PAGESIZE


def reserve(size: int) -> mmap.mmap:
    # Private, so that a forked child has a cache of its own.
    region = mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE)
    # With huge pages the kernel would fill in what has been released.
    if os.path.isdir("/sys/kernel/mm/transparent_hugepage") and hasattr(mmap, "MADV_NOHUGEPAGE"):
        region.madvise(mmap.MADV_NOHUGEPAGE)
    return region


def release(region: mmap.mmap, start: int, size: int) -> None:
    """Give a range back to the system. What it held is undefined from then on."""
    if size >= mmap.PAGESIZE:
        region.madvise(_RELEASE, start, size)


def reuse(region: mmap.mmap, start: int, size: int) -> None:
    if _REUSE is not None and size >= mmap.PAGESIZE:
        region.madvise(_REUSE, start, size)


def zeroed_words(count: int) -> memoryview:
    return memoryview(reserve(4 * count)).cast("I")


class Rows:
    """Zeroed records of one width, addressed by column."""

    def __init__(self, capacity: int, width: int) -> None:
        self.memory = reserve(capacity * width)
        self._width = width

    def integers(self, code: Literal["B", "H", "I", "Q", "i", "q"], offset: int) -> memoryview:
        size = struct.calcsize(code)
        return memoryview(self.memory).cast(code)[offset // size :: self._width // size]

    def floats(self, offset: int) -> "memoryview[float]":
        return memoryview(self.memory).cast("d")[offset // 8 :: self._width // 8]
