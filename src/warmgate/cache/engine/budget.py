"""What the cache holds against its limit, and whether more would fit. This module changes nothing it counts.

- The limit covers the arena's resident pages and the index: rows, buckets, trie, names and policy.
- The cache's own objects, and what a policy holds for its first entry, are a fixed cost outside it.
- The policy's size is read only now and then, and an allowance covers its growth in between.
"""

from collections import Counter

from warmgate.cache.engine.arena import Arena
from warmgate.cache.engine.entries import Entries
from warmgate.cache.engine.prefix_trie import MOST_NODES_PER_ENTRY, PrefixTrie
from warmgate.cache.engine.settings import Settings
from warmgate.cache.policies import Policy, make_policy
from warmgate.core.labels import Label

_POLICY_ALLOWANCE = 32 * 1024
_ADMISSIONS_PER_READING = 32
_RESERVE_PAGES = 16


class Budget:
    def __init__(self, settings: Settings, arena: Arena, entries: Entries, trie: PrefixTrie) -> None:
        self._arena, self._slots, self._trie = arena, entries.rows, trie
        self.limit = settings.limit
        self.allowance = min(_POLICY_ALLOWANCE, self.limit // 16)
        self.admissions_per_reading = _ADMISSIONS_PER_READING if self.allowance == _POLICY_ALLOWANCE else 1
        self.reserve = min(_RESERVE_PAGES * arena.page_size, self.limit // 64)
        self.pinned_chunks: Counter[int] = Counter()  # by size class
        self._table_bytes = 4 * (settings.buckets + settings.node_buckets) + arena.table_bytes
        self._for_rows = self._usable = self.limit - self.allowance - self._table_bytes
        self._slot_growth = self._slots.growth_for(1)
        run = self.admissions_per_reading
        # The most that the rows can grow between two readings.
        self.run_growth = self._slots.growth_for(run) + trie.rows.growth_for(run * MOST_NODES_PER_ENTRY)
        self._policy_fixed_bytes = _fixed_bytes(settings.policy)

    def read_policy(self, policy: Policy) -> None:
        self._for_rows = self._usable - max(0, policy.footprint() - self._policy_fixed_bytes)

    def unused(self) -> int:
        """The bytes that new pages and rows may take. Below zero, the allowance is being spent."""
        index = self._slots.footprint + self._trie.rows.footprint + self._trie.name_bytes
        return self._for_rows - index - self._arena.resident_bytes

    def in_hand(self) -> int:
        return self.unused() + len(self._arena.spare_pages) * self._arena.page_size

    def is_full(self) -> bool:
        """Whether one more page might start the refilling of the reserve, which moves chunks."""
        return self.in_hand() - self._arena.page_size < self.reserve // 2

    def used(self) -> int:
        return self.limit - self.allowance - self.unused()

    def index_growth(self, label: Label) -> int:
        """The most that one more entry can add to the index."""
        return self._slot_growth + self._trie.growth_for(label)

    def can_ever_fit(self, plan: tuple[int, ...], label: Label) -> bool:
        """Whether evicting everything would make room. If not, nothing should be evicted."""
        pinned = self.pinned_chunks.total()
        # At worst, each pinned entry keeps a block of rows, and a block for each node of its label.
        rows = self._slots.returnable + self._trie.rows.returnable + self._trie.name_bytes
        rows -= min(rows, pinned * self._slot_growth * (1 + MOST_NODES_PER_ENTRY))
        free = self.unused() + self._arena.resident_bytes + rows - self.index_growth(label)
        pages = free // self._arena.page_size
        if len(plan) + pinned <= pages:
            return True
        chunks, per_page = self.pinned_chunks + Counter(plan), self._arena.classes.per_page
        return sum(-(-count // per_page[size_class]) for size_class, count in chunks.items()) <= pages


def _fixed_bytes(policy_name: str) -> int:
    policy = make_policy(policy_name)
    policy.admit(1, 0, 1, 1.0, 0, 0.0)
    return policy.footprint()
