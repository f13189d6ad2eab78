"""Reads a store into the reports that callers see."""

import math

from warmgate.cache.engine.reports import EntryInfo, Stats, Use
from warmgate.cache.engine.store import Store


def describe(store: Store, slot: int) -> EntryInfo:
    entries = store.entries
    return EntryInfo(
        key=entries.key(slot),
        label=store.trie.label(store.trie.node_of[slot]),
        size=entries.size[slot],
        stored_size=entries.record_size[slot] - entries.key_size[slot],
        cost=entries.cost[slot],
        expires_at=entries.expires_at[slot] if entries.expires_at[slot] < math.inf else None,
        last_used=entries.last_used[slot],
        frequency=store.frequency(slot),
        pinned=store.is_pinned(slot),
    )


def drain_used(store: Store, limit: int) -> list[Use]:
    entries = store.entries
    uses: list[Use] = []
    while len(uses) < limit and (slot := entries.take_next_read()):
        uses.append(Use(entries.key(slot), entries.last_used[slot], store.frequency(slot)))
    return uses


def stats(store: Store) -> Stats:
    used, arena_bytes, counters = store.budget.used(), store.arena.resident_bytes, store.counters
    return Stats(
        entries=store.entries.rows.taken,
        used_bytes=used,
        max_bytes=store.budget.limit,
        arena_bytes=arena_bytes,
        index_bytes=used - arena_bytes,
        waste_bytes=arena_bytes - store.entries.record_bytes,
        hits=counters.hits,
        misses=counters.misses,
        evictions=counters.evictions,
        expirations=counters.expirations,
        pruned=counters.pruned,
        pinned=store.pinned,
        compression_saved_bytes=store.saved_bytes,
    )
