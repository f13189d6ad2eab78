"""The cache without its lock or its clock: keeps the arena, the rows, the trie and the policy in step.

- An entry is in all of them or in none, except that a pinned entry is absent from the policy.
- Room is made before anything is written, by the cheapest means first: a spare page, a page that can be
  vacated, an expired entry, and only then a victim.
- Most entries go in by `add_quickly`, on room that the last `audit` set aside for a run of them.
- No call does more than a bounded amount of work, apart from copying the value that it was given.
"""

import math
from collections import Counter
from enum import Enum, auto

from warmgate.cache.engine import rebalancing
from warmgate.cache.engine.arena import Arena
from warmgate.cache.engine.budget import Budget
from warmgate.cache.engine.compression import Compressed
from warmgate.cache.engine.entries import COMPRESSED, PINNED, TAG_MASK, Entries, read_lookup_fields
from warmgate.cache.engine.expiry import ExpiryTree
from warmgate.cache.engine.packing import MOST_ENTRIES_BELOW_A_MOVED_NODE, Packer
from warmgate.cache.engine.prefix_trie import PrefixTrie
from warmgate.cache.engine.pruning import Pruner
from warmgate.cache.engine.reports import Counters
from warmgate.cache.engine.row_pool import ROW_BYTES, RowPool
from warmgate.cache.engine.settings import Settings
from warmgate.cache.engine.size_classes import HEADER_BYTES, UNIT, SizeClasses, page_size_for
from warmgate.cache.policies import make_policy
from warmgate.core.labels import Label

_FINGERPRINT_MASK = (1 << 64) - 1
_ENTRY_BYTES = HEADER_BYTES + ROW_BYTES  # what the policy should see an entry take beyond its record

# Background work is counted in steps of about one entry's removal.
_CHUNK_MOVES_PER_STEP = 3
_SLOTS_SWEPT = 32
_STEPS_TO_RELEASE_A_PAGE = 4

# What each `set` takes on, for callers who never call `maintain`.
_SETS_PER_UPKEEP = 16
_BYTES_PER_UPKEEP = 16 * 1024
_UPKEEP_STEPS = 64
_BYTES_PER_RESERVE_STEP = 256
_MOST_RESERVE_STEPS = 128
# With fewer victims than this, making room on demand cannot take long.
_FEWEST_VICTIMS_FOR_RESERVE = 512


class Room(Enum):
    READY = auto()
    NOT_YET = auto()
    NEVER = auto()


READY = Room.READY  # looking a member up on its enum is slow enough to show in every `set`


class Store:
    def __init__(self, settings: Settings, counters: Counters, now: float) -> None:
        self.classes = SizeClasses(page_size_for(settings.limit), settings.growth)
        self.arena = Arena(settings.limit, self.classes)
        self.entries = Entries(self.arena, settings.slots, settings.buckets)
        nodes = RowPool(settings.nodes, self.arena.page_size)
        self.trie = PrefixTrie(self.entries, nodes, settings.node_buckets, heavy_bytes=settings.limit // 1024)
        self.budget = Budget(settings, self.arena, self.entries, self.trie)
        self._slot_packer = Packer(self.entries.rows, settings.limit)
        self._node_packer = Packer(nodes, settings.limit)
        self._expiry = ExpiryTree(self.entries.expires_at)
        self._pruner = (
            Pruner(self.entries, self.trie, settings.prune_idle, now) if settings.prune_idle else None
        )
        self._policy = make_policy(settings.policy)
        self.counters = counters
        self._until_audit = self.budget.admissions_per_reading
        self.pinned = 0
        self.saved_bytes = 0
        self._releasing = self._restoring = self._behind = self._full = False
        self._next_upkeep = self._run_end = 0  # in `sets`
        self.sets = 0

    def get(self, key: bytes, now: float) -> bytes | Compressed | None:
        """Every hit runs this, so it is `_get_in_general` written out for one plain chunk."""
        entries = self.entries
        tag = hash(key) & TAG_MASK
        slot = entries.buckets[tag % entries.bucket_count]
        while slot:
            row_tag, following, address, expiry, record_size, key_size, flags = read_lookup_fields(
                entries.rows.memory, slot * ROW_BYTES
            )
            if row_tag == tag:
                if flags or expiry <= now or (self._pruner and self._pruner.sweeping):
                    return self._get_in_general(key, now)
                memory = self.arena.memory
                start = address * UNIT + HEADER_BYTES
                if memory[start : (key_end := start + key_size)] == key:
                    self._policy.touch(slot, now)
                    entries.last_used[slot] = now
                    entries.read_lately[slot] = 1
                    self.counters.hits += 1
                    return memory[key_end : start + record_size]
            slot = following
        self.counters.misses += 1
        return None

    def find(self, key: bytes, now: float) -> int:
        """The slot of a live entry, or 0."""
        slot = self.entries.find(key)
        if not slot or self.entries.expires_at[slot] > now:
            return slot
        self.remove(slot)
        self.counters.expirations += 1
        return 0

    def make_room(self, plan: tuple[int, ...], label: Label, now: float, steps: int) -> Room:
        arena, slots, budget = self.arena, self.entries.rows, self.budget
        for step in range(steps):
            pages = arena.pages_short(plan)
            needed = budget.index_growth(label)
            if pages > len(arena.spare_pages):
                needed += (pages - len(arena.spare_pages)) * arena.page_size
            if needed <= budget.unused():
                if slots.taken < slots.capacity:
                    return READY
            elif not step and not budget.can_ever_fit(plan, label):
                return Room.NEVER
            elif self._recover_page(keep_spare=pages):
                continue
            if not self._give_up_entry(now):
                return Room.NEVER
        return Room.NOT_YET

    def keep_up(self, size: int, now: float) -> None:
        """The share of the background work that falls to storing `size` bytes."""
        self._run_end = 0  # what follows may spend the run's room
        if self.sets >= self._next_upkeep or size >= _BYTES_PER_UPKEEP:
            self._next_upkeep = self.sets + _SETS_PER_UPKEEP
            self._behind = self.maintain(now, _UPKEEP_STEPS)
        steps = min(2 + size // _BYTES_PER_RESERVE_STEP, _MOST_RESERVE_STEPS)
        while steps > 0 and (spent := self._restore_reserve(now)):
            steps -= spent

    def add_quickly(
        self, key: bytes, stored: bytes, size: int,
        label: Label, cost: float, frequency: int, expiry: float, now: float,
    ) -> bool:  # fmt: skip
        """Store a new key under known names, in a free chunk or a victim's. False if it takes more."""
        if self.sets >= self._run_end and not self._continue_run(now):
            return False
        plan = self.classes.plan(len(key) + len(stored))
        if len(plan) > 1 or label[:2] not in self.trie.roots or self.entries.find(key):
            return False
        slot, free_chunks = 0, self.arena.free_chunks
        if not free_chunks[plan[0]]:
            slot = self._evict_for(plan, now) if self._full else 0
            if not (slot or free_chunks[plan[0]]):
                return False
        self.add(key, stored, size, plan, label, cost, frequency, expiry, now, slot)
        return True

    def add(
        self, key: bytes, stored: bytes, size: int, plan: tuple[int, ...],
        label: Label, cost: float, frequency: int, expiry: float, now: float, slot: int = 0,
    ) -> int:  # fmt: skip
        """Store a key that is absent, straight after `make_room` was ready or `slot` was evicted for it."""
        slot = self.entries.add(key, stored, size, plan, cost, expiry, now, slot)
        record_size = len(key) + len(stored)
        self.trie.insert(slot, label, record_size)
        self._policy.admit(
            slot, hash(key) & _FINGERPRINT_MASK, record_size + _ENTRY_BYTES, cost, frequency, now
        )
        if expiry < math.inf:
            self._expiry.schedule(slot, expiry)
        if self._pruner and self._pruner.sweeping:
            self._pruner.keep(slot)
        self.saved_bytes += size - len(stored)
        self.sets += 1
        return slot

    def audit(self, now: float) -> bool:
        """Take in the policy's growth, now and then. True if entries had to go to pay for it."""
        self._until_audit -= 1
        if self._until_audit:
            return False
        budget, count = self.budget, self.entries.rows.taken
        self._until_audit = budget.admissions_per_reading
        budget.read_policy(self._policy)
        while budget.used() > budget.limit:
            if not (self._recover_page(keep_spare=0) or self._give_up_entry(now)):
                break
        self._begin_run()
        return self.entries.rows.taken < count

    def remove(self, slot: int) -> None:
        if self.entries.flags[slot] & PINNED:
            self.pinned -= 1
            self.budget.pinned_chunks -= self._chunks_of(slot)
        else:
            self._policy.remove(slot)
        self._discard(slot)

    def pin(self, slot: int) -> None:
        if self.is_pinned(slot):
            return
        self.entries.pinned_frequency[slot] = self._policy.frequency(slot)
        self.entries.flags[slot] |= PINNED
        self._policy.remove(slot)
        self.pinned += 1
        self.budget.pinned_chunks += self._chunks_of(slot)
        if self._pruner and self._pruner.sweeping:
            self._pruner.keep(slot)

    def unpin(self, slot: int, now: float) -> None:
        if not self.is_pinned(slot):
            return
        self.entries.flags[slot] &= ~PINNED
        self.pinned -= 1
        self.budget.pinned_chunks -= self._chunks_of(slot)
        self._readmit(slot, self.entries.pinned_frequency[slot], now)

    def is_pinned(self, slot: int) -> bool:
        return bool(self.entries.flags[slot] & PINNED)

    def frequency(self, slot: int) -> int:
        return self.entries.pinned_frequency[slot] if self.is_pinned(slot) else self._policy.frequency(slot)

    def maintain(self, now: float, steps: int) -> bool:
        """Do about `steps` of background work. True if there may be more."""
        while steps > 0:
            spent = self._reclaim_expired(now) or self._restore_reserve(now) or self._shrink()
            spent = spent or self._pack_rows(now) or self._prune(now)
            if not spent:
                return False
            steps -= spent
        return True

    def _get_in_general(self, key: bytes, now: float) -> bytes | Compressed | None:
        entries = self.entries
        slot = self.find(key, now)
        if not slot:
            self.counters.misses += 1
            return None
        if not entries.flags[slot] & PINNED:
            self._policy.touch(slot, now)
        entries.last_used[slot] = now
        entries.read_lately[slot] = 1
        self.counters.hits += 1
        if self._pruner and self._pruner.sweeping:
            self._pruner.keep(slot)
        stored = self.arena.read(entries.handle[slot], len(key), entries.record_size[slot])
        return Compressed(stored) if entries.flags[slot] & COMPRESSED else stored

    def _begin_run(self) -> None:
        """Set aside the index for the admissions up to the next audit, unless other work is waiting."""
        budget, slots, run = self.budget, self.entries.rows, self._until_audit - 1
        self._run_end = 0
        if not run or self._behind or self._restoring or slots.taken + run > slots.capacity:
            return
        if budget.unused() < budget.run_growth <= budget.in_hand():
            self.arena.release_spare_page()
        if budget.unused() >= budget.run_growth:
            self._full = budget.is_full() and len(self._policy) >= _FEWEST_VICTIMS_FOR_RESERVE
            self._run_end, self._until_audit = self.sets + run, 1

    def _continue_run(self, now: float) -> bool:
        """Go from a run that is used up to the next, without the page that `make_room` would take."""
        if self._run_end:
            self.keep_up(0, now)
            self.audit(now)
        return self.sets < self._run_end

    def _evict_for(self, plan: tuple[int, ...], now: float) -> int:
        """Evict one entry. Returns its slot, if its row and its chunk can pass to a record of `plan`."""
        entries = self.entries
        victim = self._policy.evict(now) if self._expiry.next_due > now else -1
        if victim < 0:
            return 0
        self.counters.evictions += 1
        record_size = entries.record_size[victim]
        if entries.flags[victim] or self.classes.plan(record_size) is not plan:
            self._discard(victim)
            return 0
        self.trie.remove(victim, record_size)
        entries.unlink(victim, record_size)
        return victim

    def _readmit(self, slot: int, frequency: int, now: float) -> None:
        fingerprint = hash(self.entries.key(slot)) & _FINGERPRINT_MASK
        weight = self.entries.record_size[slot] + _ENTRY_BYTES
        self._policy.admit(slot, fingerprint, weight, self.entries.cost[slot], frequency, now)

    def _chunks_of(self, slot: int) -> Counter[int]:
        return Counter(self.classes.plan(self.entries.record_size[slot]))

    def _restore_reserve(self, now: float) -> int:
        """One step towards a few pages in hand, which spare a starved class the wait for many victims."""
        in_hand = self.budget.in_hand()
        # From half empty to full, or each page taken would be vacated again by the next `set`.
        self._restoring = in_hand < (self.budget.reserve if self._restoring else self.budget.reserve // 2)
        if not self._restoring or len(self._policy) < _FEWEST_VICTIMS_FOR_RESERVE:
            return 0
        return self._vacate_page() or self._give_up_entry(now)

    def _recover_page(self, keep_spare: int) -> bool:
        if len(self.arena.spare_pages) > keep_spare:
            self.arena.release_spare_page()
            return True
        return bool(self._vacate_page())

    def _vacate_page(self) -> int:
        page = rebalancing.page_to_vacate(self.arena)
        if not page:
            return 0
        moves = self.arena.chunks_used[page]
        self.arena.vacate(page, self.entries.handle)
        return 1 + moves // _CHUNK_MOVES_PER_STEP

    def _give_up_entry(self, now: float) -> bool:
        if self._expiry.next_due <= now:
            return bool(self._reclaim_expired(now))
        victim = self._policy.evict(now)
        if victim < 0:
            return False
        self._discard(victim)
        self.counters.evictions += 1
        return True

    def _discard(self, slot: int) -> None:
        entries = self.entries
        record_size = entries.record_size[slot]
        if entries.flags[slot] & COMPRESSED:
            self.saved_bytes -= entries.size[slot] - (record_size - entries.key_size[slot])
        self.trie.remove(slot, record_size)
        entries.remove(slot)

    def _reclaim_expired(self, now: float) -> int:
        if self._expiry.next_due > now:
            return 0
        removed = self._remove_all(self._expiry.take_due(now))
        self.counters.expirations += removed
        return 2 + removed

    def _shrink(self) -> int:
        """Once the arena is mostly free, pack it and release every page that this empties."""
        self._releasing = self._releasing or rebalancing.is_mostly_free(self.arena, self.entries.record_bytes)
        if not self._releasing:
            return 0
        if self.arena.spare_pages:
            self.arena.release_spare_page()
            return _STEPS_TO_RELEASE_A_PAGE
        spent = self._vacate_page()
        self._releasing = bool(spent)
        return spent

    def _pack_rows(self, now: float) -> int:
        if self.budget.unused() < self.entries.rows.growth_for(1):
            return 0
        if node := self._node_packer.next_row():
            self._run_end = 0  # a moved row may take a block
            self.trie.totals.settle()
            below = self.trie.totals.count[node]
            if below <= MOST_ENTRIES_BELOW_A_MOVED_NODE:
                self.trie.move_node(node)
            return 1 + min(below, MOST_ENTRIES_BELOW_A_MOVED_NODE) // _CHUNK_MOVES_PER_STEP
        # A sweep goes by slot number, and would miss an entry that moved behind it.
        if (self._pruner and self._pruner.sweeping) or not (old := self._slot_packer.next_row()):
            return 0
        self._run_end = 0
        slot = self.entries.move(old)
        self.trie.follow_entry(old, slot)
        self._expiry.schedule(slot, self.entries.expires_at[slot])
        if not self.is_pinned(slot):
            frequency = self._policy.frequency(old)
            self._policy.remove(old)
            self._readmit(slot, frequency, now)
        return 2

    def _prune(self, now: float) -> int:
        if not (self._pruner and self._pruner.is_due(now)):
            return 0
        removed = self._remove_all(self._pruner.advance(now, _SLOTS_SWEPT))
        self.counters.pruned += removed
        return _SLOTS_SWEPT // 4 + removed

    def _remove_all(self, slots: list[int]) -> int:
        for slot in slots:
            self.remove(slot)
        return len(slots)
