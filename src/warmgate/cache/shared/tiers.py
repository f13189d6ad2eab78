"""The memory cache with Valkey behind it.

- An entry is stamped as it is stored. A purge voids the calls that it covers as it is applied, so a call that
  may still store has been touched by no purge that this node knows of.
- Valkey's TTL is the one measure of an entry's age, since the nodes' clocks differ.
- No failure of Valkey leaves this class: it is a miss.
"""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import suppress
from functools import partial

from warmgate.cache import Cache
from warmgate.cache.entries import retimed
from warmgate.cache.shared.eraser import Eraser
from warmgate.cache.shared.guard import Guard
from warmgate.cache.shared.notices import Pinned, write_notice
from warmgate.cache.shared.rules import PurgeRules
from warmgate.cache.shared.updates import Updates
from warmgate.cache.tiers import Tiers
from warmgate.core.clock import Clock
from warmgate.core.labels import Selector
from warmgate.core.tasks import Tasks
from warmgate.core.units import MB
from warmgate.stores.cluster import Cluster
from warmgate.stores.disk_cache import Listed, Record
from warmgate.stores.valkey.answer_format import (
    Details,
    NewerFormatError,
    UnreadableError,
    pack_value,
    unpack_value,
)
from warmgate.stores.valkey.answers import Answers
from warmgate.stores.valkey.connection import Reply
from warmgate.stores.valkey.errors import ValkeyError

MAX_SHARED_BYTES = 16 * MB
_READS_AT_ONCE = 64


class SharedTiers(Tiers):
    second_tier = "shared"

    def __init__(self, memory: Cache, cluster: Cluster, tasks: Tasks, clock: Clock) -> None:
        super().__init__(memory, None, clock.wall)
        self.answers = Answers(cluster.valkey)
        # Apart, so that a run of updates cannot push the purges out of their stream.
        self.purge_journal, self.update_journal = cluster.journal("purges"), cluster.journal("updates")
        bound = cluster.config.max_staleness
        self.guard = Guard(memory, self.purge_journal, self.update_journal, bound, clock.monotonic)
        self.get = self.guard.get
        self.rules = PurgeRules(lambda: self.purge_journal.has_unsent)
        self.updates = Updates(self.update_journal)
        self.eraser = Eraser(self.answers, self.rules, tasks)
        self.shared_hits = self._damaged = 0
        self.late_purges = 0  # that are being applied

    def might_hold(self, key: bytes) -> bool:
        return True

    def has_applied_purges(self) -> bool:
        return self.guard.is_current() and not self.late_purges

    def shared_stats(self) -> dict[str, object]:
        state = "ok" if self.guard.is_current() else "cut off"
        return {"state": state, "hits": self.shared_hits, "damaged_reads": self._damaged}

    def share(self, record: Record, token: int, asked_at: float, is_update: bool) -> bool:
        """Send on what has just been put. True if that gives up its lease."""
        key, entry, expires_at, cost, label, _, _ = record
        milliseconds, storing = int((expires_at - self.wall()) * 1000), None
        if not (is_current := self.guard.is_current()):
            self.guard.note_made_alone(key, asked_at)
        if is_sent := is_current and milliseconds > 0 and len(entry) <= MAX_SHARED_BYTES:
            details = Details(self.rules.stamp, label, expires_at, cost, len(entry))
            value = pack_value(key, token, details, entry)
            self.eraser.last_stored.append((key, label))
            if is_update:
                storing = self.answers.store_and_tell(key, token, value, milliseconds)
                storing.add_done_callback(partial(self._yield_if_fenced, key, token))
            else:
                self.answers.store(key, token, value, milliseconds)
        if is_update:
            self.updates.tell_after(key, token, storing)
        return is_sent

    def read(self, key: bytes, value: bytes, milliseconds: int, updates: int) -> Record | None:
        """What Valkey gave, if it may be served. `updates` is their count from when it was asked for."""
        try:
            (stamp, label, expired_at, cost, _), entry = unpack_value(key, value)
        except NewerFormatError:
            return None
        except UnreadableError:
            self._damaged += 1
            self.answers.discard(key)
            return None
        is_valid = self.rules.allow(key, label, stamp) and not self.updates.has_outdated(key, updates)
        if not (is_valid and milliseconds > 0 and self.guard.is_current()):
            return None
        now = self.wall()
        expires_at = now + milliseconds / 1000
        return Record(key, retimed(entry, expires_at - expired_at, now), expires_at, cost, label)

    def adopt(self, record: Record) -> None:
        self.shared_hits += 1
        key, entry, expires_at, cost, label, _, _ = record
        if (lifetime := expires_at - self.wall()) > 0:
            self.memory.set(key, entry, lifetime, cost=cost, label=label)

    async def load(self, keys: Sequence[bytes]) -> list[bytes | None]:
        self.settle()
        await self.fetch([key for key in keys if key not in self.memory])
        return list(map(self.get, keys))

    async def fetch(self, keys: Sequence[bytes]) -> None:
        """Bring these into memory, in place of whatever it has."""
        await asyncio.sleep(0)
        for start in range(0, len(keys), _READS_AT_ONCE):
            if not self.guard.is_current():
                return
            some, updates = keys[start : start + _READS_AT_ONCE], self.updates.count
            replies = await asyncio.gather(*map(self.answers.read, some), return_exceptions=True)
            for key, reply in zip(some, replies, strict=True):
                if isinstance(reply, list) and (record := self.read(key, reply[0], reply[1], updates)):
                    self.adopt(record)

    def hide(self, selector: Selector) -> None:
        """Begin a purge in this very turn. `purge` must follow."""
        self._begin_purge(selector)
        self.guard.hide(selector)

    async def purge(self, selector: Selector) -> int:
        """From memory, of what has been hidden."""
        try:
            return await self._purge_memory(selector)
        finally:
            self.guard.reveal(selector)

    def drop_all(self) -> None:
        self._begin_purge(Selector())
        self.memory.clear()

    async def set_pinned(self, selector: Selector, pinned: bool) -> int:
        self.update_journal.tell(write_notice(Pinned(selector, pinned)))
        if pinned:
            async for batch in self._matching(selector):
                await self.fetch([key for key in batch if key not in self.memory])
                for key in batch:
                    self.memory.pin(key)
                if self.memory.stats().pinned >= len(self.memory) and self._is_full():
                    break
        return await self.pin_here(selector, pinned)

    async def pin_here(self, selector: Selector, pinned: bool) -> int:
        return await super().set_pinned(selector, pinned)

    async def listing(self, selector: Selector, limit: int) -> list[tuple[Listed, bool]]:
        found = {listed.key: (listed, True) for listed, _ in await super().listing(selector, limit)}
        with suppress(ValkeyError):
            async for batch in self._matching(selector):
                if len(found) >= limit:
                    break
                for key, left in zip(batch, await self.answers.seconds_left(list(batch)), strict=True):
                    if left > 0 and key not in found:
                        _, label, _, cost, size = batch[key]
                        found[key] = Listed(key, size, self.wall() + left, cost, label, 0, False), False
        return list(found.values())[:limit]

    async def _matching(self, selector: Selector) -> AsyncIterator[dict[bytes, Details]]:
        with suppress(ValkeyError):
            async for batch in self.answers.survey(None if selector.key is None else [selector.key]):
                yield {
                    key: each
                    for key, each in batch.items()
                    if each
                    and selector.matches(key, each.label)
                    and self.rules.allow(key, each.label, each.stamp)
                }

    def _yield_if_fenced(self, key: bytes, token: int, storing: Reply) -> None:
        if token and storing.exception() is None and not storing.result():
            self.memory.delete(key)
