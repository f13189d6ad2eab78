"""The public cache: checks arguments, reads the clock and holds the lock.

- One lock guards the store. Values are copied out under it; compression runs outside it.
- Long work (a scan, a purge, room for a large value) is done in batches, with the lock released between them.
"""

import math
import random
import threading
import time
from collections.abc import Callable, Iterator

from warmgate.cache.engine import arguments, compression, inspection, selection
from warmgate.cache.engine.compression import SMALLEST_COMPRESSED, Compressed
from warmgate.cache.engine.reports import Branch, Counters, EntryInfo, Stats, Use
from warmgate.cache.engine.settings import Settings, check_count
from warmgate.cache.engine.size_classes import DEFAULT_GROWTH
from warmgate.cache.engine.store import READY, Room, Store
from warmgate.core.labels import Label, Selector

_NO_LABEL = Label()
# Each is about a millisecond's work. A scan's batch leaves its caller time to delete what it found.
_STEPS_PER_BATCH = 128
_STEPS_PER_SCAN = 256


class Cache:
    """Bytes by key, within `max_bytes` of memory, index included. Safe to share between threads.

    `growth` is the ratio between chunk sizes. `ttl_jitter` is the largest share by which a TTL is shortened
    at random. `prune_idle` removes conversations that have gone unused for that many seconds.
    """

    def __init__(
        self,
        max_bytes: int = 256 << 20,
        max_entries: int | None = None,
        policy: str = "adaptive",
        *,
        growth: float = DEFAULT_GROWTH,
        ttl_jitter: float = 0.0,
        compress: bool = True,
        prune_idle: float | None = None,
        clock: Callable[[], float] = time.time,
    ) -> None:
        self._settings = Settings(max_bytes, max_entries, policy, growth, ttl_jitter, prune_idle)
        self._compress_from = SMALLEST_COMPRESSED if compress else arguments.MAX_VALUE_BYTES + 1
        self._clock = clock
        self._jitter, self._random = ttl_jitter, random.Random().random
        self._lock = threading.Lock()
        self._counters = Counters()
        self._store: Store | None = Store(self._settings, self._counters, clock())
        self._clearings = 0

    def get(self, key: bytes) -> bytes | None:
        if type(key) is not bytes:
            arguments.check_bytes("key", key)
        self._lock.acquire()  # `with` takes more than twice as long
        try:
            value = (self._store or self._open_store()).get(key, self._clock())
        finally:
            self._lock.release()
        return value.expand() if type(value) is Compressed else value  # type: ignore[return-value]

    def set(
        self,
        key: bytes,
        value: bytes,
        ttl: float | None = None,
        *,
        cost: float = 1.0,
        label: Label = _NO_LABEL,
        frequency: int = 0,
        pinned: bool = False,
    ) -> bool:
        """Store a value, or return False if it cannot fit. Either way, the key's older value is gone.

        `cost` is what the value took to produce, in any one unit. A value inherits the pin and the frequency
        of the one that it replaces.
        """
        arguments.check_entry(key, value, ttl, cost, label, frequency)
        size = len(value)
        if size > arguments.MAX_VALUE_BYTES:
            self.delete(key)
            return False
        stored = compression.shrink(value) if size >= self._compress_from else value
        lifetime = math.inf if ttl is None else ttl * (1.0 - self._jitter * self._random())
        self._lock.acquire()
        try:
            store, now = self._store or self._open_store(), self._clock()
            if not pinned and store.add_quickly(
                key, stored, size, label, cost, frequency, now + lifetime, now
            ):
                return True
        finally:
            self._lock.release()
        return self._set_in_general(key, stored, size, label, cost, frequency, lifetime, pinned)

    def delete(self, key: bytes) -> bool:
        with self._lock:
            if slot := self._find(key):
                self._open_store().remove(slot)
            return bool(slot)

    def pin(self, key: bytes) -> bool:
        """Keep an entry from being evicted or pruned. It still expires. False if there is no such entry."""
        with self._lock:
            if slot := self._find(key):
                self._open_store().pin(slot)
            return bool(slot)

    def unpin(self, key: bytes) -> bool:
        """False if there is no such entry. Pins are not counted, so one call undoes any number."""
        with self._lock:
            if slot := self._find(key):
                self._open_store().unpin(slot, self._clock())
                self._open_store().audit(self._clock())
            return bool(slot)

    def describe(self, key: bytes) -> EntryInfo | None:
        with self._lock:
            slot = self._find(key)
            return inspection.describe(self._open_store(), slot) if slot else None

    def scan(self, selector: Selector) -> Iterator[list[bytes]]:
        """The matching keys, in batches that may be empty. The cache may change freely between them.

        An entry that stays throughout is yielded once. One that is set meanwhile may or may not be.
        """
        arguments.check_selector(selector)
        return self._select(selector, remove=False)

    def purge(self, selector: Selector) -> int:
        """Remove the matching entries, pinned or not, and count them."""
        arguments.check_selector(selector)
        removed = 0
        for keys in self._select(selector, remove=True):
            removed += len(keys)
            _let_others_run()
        return removed

    def usage(self, selector: Selector, limit: int) -> list[Branch]:
        """Where the memory is, largest first.

        There is a total for each matching tenant and model, whose `prefix` is the selector's. If the selector
        has a prefix, or names one tenant and one model, the conversations that fork there are listed too.
        """
        arguments.check_selector(selector)
        check_count("limit", limit, 1)
        if selector.key is not None:
            raise ValueError("usage is by tenant, model and prefix; for one key, call describe")
        with self._lock:
            return selection.largest_branches(self._open_store().trie, selector, limit)

    def drain_used(self, limit: int) -> list[Use]:
        """Up to `limit` entries that were read since they were last drained. A shorter list ends a pass."""
        check_count("limit", limit, 1)
        with self._lock:
            return inspection.drain_used(self._open_store(), limit)

    def maintain(self) -> bool:
        """Do about a millisecond of background work. True if more may be waiting."""
        with self._lock:
            return self._open_store().maintain(self._clock(), _STEPS_PER_BATCH)

    def stats(self) -> Stats:
        with self._lock:
            return inspection.stats(self._open_store())

    def clear(self) -> None:
        """Remove everything and give the memory back. The counters in `stats` carry on."""
        with self._lock:
            old = self._open_store()
            self._store = Store(self._settings, self._counters, self._clock())
            self._clearings += 1
        del old  # unmapping a large arena is slow, so it happens outside the lock

    def close(self) -> None:
        """Give the memory back. Any later call but `close` raises ValueError."""
        with self._lock:
            self._store = None

    def __contains__(self, key: bytes) -> bool:
        if type(key) is not bytes:
            arguments.check_bytes("key", key)
        self._lock.acquire()
        try:
            return (self._store or self._open_store()).find(key, self._clock()) != 0
        finally:
            self._lock.release()

    def __len__(self) -> int:
        """Counts expired entries until they are reclaimed."""
        with self._lock:
            return self._open_store().entries.rows.taken

    def _open_store(self) -> Store:
        if self._store is None:
            raise ValueError("the cache is closed")
        return self._store

    def _set_in_general(
        self, key: bytes, stored: bytes, size: int,
        label: Label, cost: float, frequency: int, lifetime: float, pinned: bool,
    ) -> bool:  # fmt: skip
        steps, sets_seen = _STEPS_PER_BATCH, -1
        while True:
            with self._lock:
                store, now = self._open_store(), self._clock()
                if slot := store.find(key, now):
                    pinned, frequency = pinned or store.is_pinned(slot), max(frequency, store.frequency(slot))
                    store.remove(slot)
                store.keep_up(len(stored), now)
                plan = store.classes.plan(len(key) + len(stored))
                room = store.make_room(plan, label, now, steps)
                if room is READY:
                    slot = store.add(key, stored, size, plan, label, cost, frequency, now + lifetime, now)
                    if pinned:
                        store.pin(slot)
                    return not store.audit(now) or bool(store.find(key, now))
                if room is Room.NEVER:
                    return False
                # Other writers may take the room as fast as it is made; longer batches outrun them.
                if sets_seen not in (-1, store.sets):
                    steps *= 2
                sets_seen = store.sets
            _let_others_run()

    def _find(self, key: bytes) -> int:
        arguments.check_bytes("key", key)
        return self._open_store().find(key, self._clock())

    def _select(self, selector: Selector, remove: bool) -> Iterator[list[bytes]]:
        if selector.key is not None:
            yield self._select_key(selector.key, selector, remove)
            return
        # The store is never held across a yield, so a scan left unfinished keeps no memory from `clear`.
        with self._lock:
            scan = selection.Scan(self._open_store().trie, selector)
            walks, clearings = self._open_store().trie.walks, self._clearings
            walks.add(scan.walk)
        try:
            while True:
                with self._lock:
                    if scan.finished or clearings != self._clearings:
                        return
                    keys = self._take_keys(scan.advance(self._open_store().trie, _STEPS_PER_SCAN), remove)
                yield keys
        finally:
            # Without the lock: the collector may close a generator in a thread that holds it.
            walks.discard(scan.walk)

    def _select_key(self, key: bytes, selector: Selector, remove: bool) -> list[bytes]:
        with self._lock:
            slot = self._find(key)
            matches = slot and selector.matches(key, inspection.describe(self._open_store(), slot).label)
            return self._take_keys([slot] if matches else [], remove)

    def _take_keys(self, slots: list[int], remove: bool) -> list[bytes]:
        store, now = self._open_store(), self._clock()
        keys = [store.entries.key(slot) for slot in slots if store.entries.expires_at[slot] > now]
        if remove:
            for slot in slots:
                store.remove(slot)
        return keys


def _let_others_run() -> None:
    # A lock that is released and taken again at once never reaches the threads that wait for it.
    time.sleep(0)
