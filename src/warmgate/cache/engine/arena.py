"""Slab memory for keys and values.

- One region is cut into pages. A page is in use by one size class, spare (empty but resident) or released.
- A record is a chain of chunks, nearly always of one. A chunk opens with three words: its record's owner
  (0 when free), the next chunk (of the record, or of the page's free list), and its record's generation.
- An address counts UNITs. Page 0 is never used, so address 0 means none.
- A handle is a generation and the first chunk's address. A freed or moved record's handle is refused.
- The arena knows no limit and chooses no victims: the store asks `pages_short` before it allocates.
"""

import struct
from array import array

from warmgate.cache.engine import regions
from warmgate.cache.engine.size_classes import HEADER_BYTES, UNIT, SizeClasses

ADDRESS_MASK = (1 << 32) - 1
_GENERATIONS = (1 << 28) - 1
_WORDS = UNIT // 4
_NEXT, _GENERATION = 1, 2
_write_header = struct.Struct("III").pack_into


class StaleHandleError(LookupError):
    """The record that a handle named has been freed or moved."""


class Arena:
    def __init__(self, max_bytes: int, classes: SizeClasses) -> None:
        self.classes = classes
        self.page_size = classes.page_size
        pages = max_bytes // self.page_size + 1
        self.memory = regions.reserve(pages * self.page_size)
        self._words = memoryview(self.memory).cast("I")
        self._page_units = self.page_size // UNIT
        self._chunk_sizes, self._per_page = classes.chunk_sizes, classes.per_page
        self._generation = 0

        rows = regions.Rows(pages, 16)
        self.chunks_used = rows.integers("H", 0)
        self._class_of = rows.integers("H", 2)
        self._first_free = rows.integers("I", 4)
        self._position = rows.integers("I", 8)  # in `open_pages`
        self.table_bytes = pages * 20

        self.open_pages = [array("I") for _ in self._chunk_sizes]  # in use, with a free chunk
        self.free_chunks = [0] * len(self._chunk_sizes)
        self.loose_classes: set[int] = set()  # have had a page's worth of free chunks
        self.spare_pages = array("I")
        self._released_pages = array("I")
        self._pages_touched = 0
        self.resident_bytes = 0

    def pages_short(self, plan: tuple[int, ...]) -> int:
        """How many empty pages it takes to allocate `plan`."""
        if len(plan) == 1:
            return 0 if self.free_chunks[plan[0]] else 1
        pages = 0
        for size_class in set(plan):
            missing = plan.count(size_class) - self.free_chunks[size_class]
            pages += max(0, -(-missing // self._per_page[size_class]))
        return pages

    def allocate(self, owner: int, plan: tuple[int, ...], record: bytes) -> int:
        if len(plan) == 1:
            return self.overwrite(self._take_chunk(plan[0]), owner, record)
        generation = self._generation = self._generation % _GENERATIONS + 1
        return generation << 32 | self._write_chain(owner, plan, memoryview(record))

    def overwrite(self, address: int, owner: int, record: bytes) -> int:
        """Make a chunk that is in use, and in no chain, hold a new record."""
        generation = self._generation = self._generation % _GENERATIONS + 1
        memory, start = self.memory, address * UNIT
        _write_header(memory, start, owner, 0, generation)
        start += HEADER_BYTES
        memory[start : start + len(record)] = record
        return generation << 32 | address

    def read(self, handle: int, start: int, end: int) -> bytes:
        """Copy out a range of a record."""
        address = self._resolve(handle)
        parts = []
        while end > 0:
            room = self._chunk_sizes[self._class_of[address // self._page_units]] - HEADER_BYTES
            if start < room:
                base = address * UNIT + HEADER_BYTES
                parts.append(self.memory[base + max(start, 0) : base + min(end, room)])
            start -= room
            end -= room
            address = self._words[address * _WORDS + _NEXT]
        return b"".join(parts)

    def free(self, handle: int) -> None:
        address = self._resolve(handle)
        while address:
            page = address // self._page_units
            size_class = self._class_of[page]
            following = self._words[address * _WORDS + _NEXT]
            _write_header(self.memory, address * UNIT, 0, self._first_free[page], 0)
            self._first_free[page] = address
            used = self.chunks_used[page] = self.chunks_used[page] - 1
            self.free_chunks[size_class] += 1
            per_page = self._per_page[size_class]
            if used == per_page - 1:
                self._open(page, size_class)
            if not used:
                self._close(page, size_class)
                self._retire(page, size_class)
            elif self.free_chunks[size_class] >= per_page:
                self.loose_classes.add(size_class)
            address = following

    def vacate(self, page: int, handles: memoryview) -> None:
        """Make an open page spare by moving its chunks into the free ones of its class, which must suffice.

        `handles` holds each owner's handle, and is kept up to date.
        """
        size_class = self._class_of[page]
        size = self._chunk_sizes[size_class]
        self._close(page, size_class)
        address, remaining = page * self._page_units, self.chunks_used[page]
        self.free_chunks[size_class] += remaining
        while remaining:
            if owner := self._words[address * _WORDS]:
                target = self._take_chunk(size_class)
                self.memory.move(target * UNIT, address * UNIT, size)
                self._words[address * _WORDS + _GENERATION] = 0
                handles[owner] = self._relink(handles[owner], address, target)
                remaining -= 1
            address += size // UNIT
        self._retire(page, size_class)

    def set_owner(self, handle: int, owner: int) -> None:
        address = self._resolve(handle)
        while address:
            self._words[address * _WORDS] = owner
            address = self._words[address * _WORDS + _NEXT]

    def release_spare_page(self) -> None:
        page = self.spare_pages.pop()
        regions.release(self.memory, page * self.page_size, self.page_size)
        self._released_pages.append(page)
        self.resident_bytes -= self.page_size

    def _resolve(self, handle: int) -> int:
        address = handle & ADDRESS_MASK
        if self._words[address * _WORDS + _GENERATION] != handle >> 32:
            raise StaleHandleError(handle)
        return address

    def _write_chain(self, owner: int, plan: tuple[int, ...], rest: memoryview) -> int:
        addresses = [self._take_chunk(size_class) for size_class in plan]
        for size_class, address, following in zip(plan, addresses, [*addresses[1:], 0], strict=True):
            piece = rest[: self._chunk_sizes[size_class] - HEADER_BYTES]
            _write_header(self.memory, address * UNIT, owner, following, self._generation)
            start = address * UNIT + HEADER_BYTES
            self.memory[start : start + len(piece)] = piece
            rest = rest[len(piece) :]
        return addresses[0]

    def _relink(self, handle: int, source: int, target: int) -> int:
        address = handle & ADDRESS_MASK
        if address == source:
            return handle - source + target
        while (following := self._words[address * _WORDS + _NEXT]) != source:
            address = following
        self._words[address * _WORDS + _NEXT] = target
        return handle

    def _take_chunk(self, size_class: int) -> int:
        pages = self.open_pages[size_class]
        if not pages:
            self._assign_page(size_class)
        page = pages[-1]
        used = self.chunks_used[page]
        if address := self._first_free[page]:
            self._first_free[page] = self._words[address * _WORDS + _NEXT]
        else:
            # No holes, so the chunks in use are the page's first ones.
            address = page * self._page_units + used * self._chunk_sizes[size_class] // UNIT
        self.chunks_used[page] = used + 1
        self.free_chunks[size_class] -= 1
        if used + 1 == self._per_page[size_class]:
            pages.pop()
        return address

    def _assign_page(self, size_class: int) -> None:
        page = self.spare_pages.pop() if self.spare_pages else self._claim_page()
        self._class_of[page] = size_class
        self._first_free[page] = self.chunks_used[page] = 0
        self.free_chunks[size_class] += self._per_page[size_class]
        self._open(page, size_class)

    def _claim_page(self) -> int:
        self.resident_bytes += self.page_size
        if self._released_pages:
            page = self._released_pages.pop()
            regions.reuse(self.memory, page * self.page_size, self.page_size)
            return page
        self._pages_touched += 1
        return self._pages_touched

    def _open(self, page: int, size_class: int) -> None:
        pages = self.open_pages[size_class]
        self._position[page] = len(pages)
        pages.append(page)

    def _close(self, page: int, size_class: int) -> None:
        pages = self.open_pages[size_class]
        last = pages.pop()
        if last != page:
            position = self._position[last] = self._position[page]
            pages[position] = last

    def _retire(self, page: int, size_class: int) -> None:
        self.free_chunks[size_class] -= self._per_page[size_class]
        self.spare_pages.append(page)
