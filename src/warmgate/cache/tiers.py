"""The memory cache with the disk behind it, driven from the event loop.

- Whatever is stored goes to both. A record comes back from disk only if memory has nothing newer.
- What one turn of the loop stores is `unsettled` until that turn ends, and then enters both together. A run
  of stores costs much less than stores spread among other work.
- `purges` counts the purges begun. Work that waited asks `was_purged` about what it read before.
- Long work goes in slices, with a turn of the loop between them.
"""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Callable, Sequence

from warmgate.cache import Cache
from warmgate.core.labels import Label, Selector
from warmgate.stores.disk_cache import DiskCache, Listed, Record

# A disk slower than this is no help, and the call goes upstream.
DISK_PATIENCE_SECONDS = 0.5
_READS_AT_ONCE = 128
_PURGES_REMEMBERED = 64
_RECORDS_PER_SLICE = 32
# Loading further would evict hotter entries to make room for colder ones.
_FULL_ENOUGH = 0.9


class Tiers:
    second_tier = "disk"

    def __init__(self, memory: Cache, disk: DiskCache | None, wall: Callable[[], float]) -> None:
        self.memory = memory
        self.get: Callable[[bytes], bytes | None] = memory.get  # what may be served from memory
        self.disk = disk
        self.unsettled: dict[bytes, Record] = {}
        self.purges = 0
        self.disk_hits = 0
        self._recent_purges: deque[Selector] = deque(maxlen=_PURGES_REMEMBERED)
        self._pin_changes = 0
        self.wall = wall
        self._has_pins = False

    def put(self, record: Record) -> None:
        if not self.unsettled:
            asyncio.get_running_loop().call_soon(self.settle)
        self.unsettled[record.key] = record

    def settle(self) -> None:
        records, memory, now = self.unsettled.values(), self.memory, self.wall()
        self.unsettled = {}
        for key, value, expires_at, cost, label, _, _ in records:
            if expires_at > now:
                memory.set(key, value, expires_at - now, cost=cost, label=label)
            else:
                memory.delete(key)
        if self.disk is not None:
            for record in records:
                is_pinned = self._has_pins and (kept := memory.describe(record.key)) and kept.pinned
                self.disk.put(record._replace(pinned=True) if is_pinned else record)

    def might_hold(self, key: bytes) -> bool:
        return (
            key in self.memory
            or key in self.unsettled
            or (self.disk is not None and self.disk.might_hold(key))
        )

    async def load(self, keys: Sequence[bytes]) -> list[bytes | None]:
        """The values of these keys, from either tier."""
        values: list[bytes | None] = []
        for start in range(0, len(keys), _READS_AT_ONCE):
            values += await self._load_some(keys[start : start + _READS_AT_ONCE])
        return values

    async def load_hottest(self, *, only_pinned: bool = False) -> None:
        """Fill memory from disk: the pinned entries, then the most used, until it is full."""
        cursor = None
        while self.disk is not None:
            purges, pin_changes = self.purges, self._pin_changes
            records, cursor = await asyncio.wrap_future(self.disk.hottest(cursor))
            for at, record in enumerate(records):
                if at % _RECORDS_PER_SLICE == 0:
                    await asyncio.sleep(0)
                if pin_changes != self._pin_changes:
                    break
                if not record.pinned and (only_pinned or self._is_full()):
                    return
                if not self.was_purged(record.key, record.label, purges):
                    self._promote(record)
            if pin_changes != self._pin_changes:
                cursor = None  # the order has changed, and so may this page's pins
            elif cursor is None:
                return

    def was_purged(self, key: bytes, label: Label, since: int) -> bool:
        """Whether a purge that began after `purges` stood at `since` may have covered this entry."""
        count, recent = self.purges - since, self._recent_purges
        return count > len(recent) or any(recent[-1 - at].matches(key, label) for at in range(count))

    async def purge(self, selector: Selector) -> int:
        """Raises OSError if the purge could not be made durable."""
        self._begin_purge(selector)
        on_disk = None if self.disk is None else self.disk.purge(selector)
        count = await self._purge_memory(selector)
        return count if on_disk is None else max(count, await asyncio.wrap_future(on_disk))

    async def set_pinned(self, selector: Selector, pinned: bool) -> int:
        self.settle()
        self._has_pins |= pinned
        self._pin_changes += 1
        on_disk = None if self.disk is None else self.disk.set_pinned(selector, pinned)
        count = 0
        async for keys in self._scan(selector):
            count += sum(map(self.memory.pin if pinned else self.memory.unpin, keys))
        if on_disk is None:
            return count
        count_on_disk = await asyncio.wrap_future(on_disk)
        self._pin_changes += 1
        if pinned and count_on_disk > count:
            await self.load_hottest(only_pinned=True)  # a new answer inherits its pin from memory
        return max(count, count_on_disk)

    async def listing(self, selector: Selector, limit: int) -> list[tuple[Listed, bool]]:
        """Up to `limit` entries, those in memory first, each with whether it is in memory."""
        found: dict[bytes, tuple[Listed, bool]] = {}
        async for keys in self._scan(selector):
            for info in filter(None, map(self.memory.describe, keys)):
                details = (
                    info.size,
                    info.expires_at or 0.0,
                    info.cost,
                    info.label,
                    info.frequency,
                    info.pinned,
                )
                found[info.key] = Listed(info.key, *details), True
            if len(found) >= limit:
                break
        if self.disk is not None and len(found) < limit:
            for listed in await asyncio.wrap_future(self.disk.list(selector, limit)):
                found.setdefault(listed.key, (listed, False))
        return list(found.values())[:limit]

    def has_applied_purges(self) -> bool:
        """In a cluster: whether none that was missed in an outage is still to be applied."""
        return True

    def shared_stats(self) -> dict[str, object] | None:
        return None

    def _begin_purge(self, selector: Selector) -> None:
        self.settle()
        self.purges += 1
        self._recent_purges.append(selector)

    async def _purge_memory(self, selector: Selector) -> int:
        count = 0
        async for keys in self._scan(selector):
            count += sum(map(self.memory.delete, keys))
        return count

    def _promote(self, record: Record) -> None:
        key, value, expires_at, cost, label, frequency, pinned = record
        if (lifetime := expires_at - self.wall()) > 0 and key not in self.memory:
            self._has_pins |= pinned
            self.memory.set(key, value, lifetime, cost=cost, label=label, frequency=frequency, pinned=pinned)

    def _is_full(self) -> bool:
        stats = self.memory.stats()
        return stats.evictions > 0 or stats.used_bytes > _FULL_ENOUGH * stats.max_bytes

    async def _scan(self, selector: Selector) -> AsyncIterator[list[bytes]]:
        for keys in self.memory.scan(selector):
            yield keys
            await asyncio.sleep(0)

    async def _load_some(self, keys: Sequence[bytes]) -> list[bytes | None]:
        self.settle()
        disk, purges = self.disk, self.purges
        reads = {}
        if disk is not None:
            absent = (key for key in keys if key not in self.memory and disk.might_hold(key))
            reads = {key: asyncio.wrap_future(disk.get(key)) for key in absent}
        await (asyncio.wait(reads.values(), timeout=DISK_PATIENCE_SECONDS) if reads else asyncio.sleep(0))
        values = []
        for key in keys:
            value, read = self.memory.get(key), reads.get(key)
            if (
                value is None
                and read
                and read.done()
                and (record := read.result())
                and not self.was_purged(key, record.label, purges)
            ):
                self.disk_hits += 1
                self._promote(record)
                value = record.value
            values.append(value)
        return values
