"""Which chunks hold a given number of bytes. This module decides, and touches no memory."""

import mmap

UNIT = 16  # chunks start at multiples of this, so a 32-bit address reaches 64 GiB
HEADER_BYTES = 12
SMALLEST_CHUNK = 64
DEFAULT_GROWTH = 1.03

_SMALLEST_PAGE = 128
_LARGEST_PAGE = 64 * 1024


def page_size_for(max_bytes: int) -> int:
    """Every class keeps a partly filled page, so a small cache needs small pages."""
    wanted = max(max_bytes // 512, min(mmap.PAGESIZE, max_bytes // 32), _SMALLEST_PAGE)
    return min(1 << (wanted.bit_length() - 1), _LARGEST_PAGE)


class SizeClasses:
    def __init__(self, page_size: int, growth: float) -> None:
        self.page_size = page_size
        self.chunk_sizes = _chunk_sizes(page_size, growth)
        self.per_page = [page_size // size for size in self.chunk_sizes]
        self._room = self.chunk_sizes[-1] - HEADER_BYTES
        self._plans = self._tabulate(growth)

    def plan(self, length: int) -> tuple[int, ...]:
        """The class of each chunk in the chain that holds `length` bytes. They are filled in order."""
        room = self._room
        if length <= room:
            return self._plans[(length + (HEADER_BYTES - 1)) // UNIT]
        filled = (length - 1) // room
        return (len(self.chunk_sizes) - 1,) * filled + self.plan(length - filled * room)

    def _tabulate(self, growth: float) -> list[tuple[int, ...]]:
        """A plan for each multiple of UNIT, header included."""
        plans: list[tuple[int, ...]] = []
        shared: dict[tuple[int, ...], tuple[int, ...]] = {}
        for size_class, size in enumerate(self.chunk_sizes):
            for needed in range((len(plans) + 1) * UNIT, size + 1, UNIT):
                plan: tuple[int, ...] = (size_class,)
                # Where few chunks fit a page the classes lie far apart, and two smaller chunks fit better.
                if size - needed > max(needed * (growth - 1), self.page_size // 64, SMALLEST_CHUNK):
                    plan = (size_class - 1, *plans[(needed - self.chunk_sizes[size_class - 1]) // UNIT])
                plans.append(shared.setdefault(plan, plan))
        return plans


def _chunk_sizes(page_size: int, growth: float) -> list[int]:
    sizes = [SMALLEST_CHUNK]
    while sizes[-1] < page_size // 2:
        wanted = -(-max(int(sizes[-1] * growth), sizes[-1] + UNIT) // UNIT) * UNIT
        # Stretching a chunk over its share of the page's remainder costs nothing.
        sizes.append(page_size // max(page_size // wanted, 2) // UNIT * UNIT)
    return sizes
