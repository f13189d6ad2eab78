"""Random operations against a dict, with the cache's structures checked after each one."""

import math
import random
from collections import Counter
from dataclasses import dataclass

import pytest

from warmgate.cache import Cache, Label, Selector
from warmgate.cache.policies import POLICY_NAMES


@dataclass
class Expected:
    value: bytes
    label: Label
    expires_at: float
    pinned: bool


class Machine:
    def __init__(self, seed, limit, **options):
        self.rng, self.limit, self.now = random.Random(seed), limit, 0.0
        self.cache = Cache(limit, clock=lambda: self.now, **options)
        self.model = {}
        self.typical_size = 10
        self.losses = 0

    def step(self):
        weights = {
            self.set: 50, self.get: 20, self.delete: 4, self.pin: 3, self.unpin: 6, self.wait: 5,
            self.cache.maintain: 4, self.list: 3, self.purge: 0.5, self.shift_sizes: 1, self.clear: 0.1,
        }  # fmt: skip
        self.rng.choices(list(weights), list(weights.values()))[0]()
        self.model = {key: entry for key, entry in self.model.items() if entry.expires_at > self.now}
        self.accept_losses()
        check_structures(self.cache)

    def accept_losses(self):
        """An entry may vanish only if it is not pinned, and only by a counted eviction or pruning."""
        store, stats = self.cache._store, self.cache.stats()
        lost = [key for key in self.model if not store.entries.find(key)]
        assert len(lost) <= stats.evictions + stats.pruned - self.losses
        assert not any(self.model.pop(key).pinned for key in lost)
        self.losses = stats.evictions + stats.pruned

    def key(self):
        number = self.rng.randrange(70)
        return b"%d" % number * (1 if number % 10 else 40)

    def label(self):
        links = self.rng.choices([b"a" * 8, b"b" * 8], [5, 1], k=self.rng.choice([0, 1, 2, 4, 7, 32]))
        return Label(self.rng.choice(["x", "xy"]), self.rng.choice("mn"), b"".join(links))

    def selector(self):
        tenant, model, chain = self.label()
        return Selector(self.rng.choice([None, tenant, "*y"]), self.rng.choice([None, model]), chain[:40])

    def matching(self, selector):
        return sorted(key for key, entry in self.model.items() if selector.matches(key, entry.label))

    def set(self):
        rng, key, label = self.rng, self.key(), self.label()
        size = int(self.typical_size * rng.expovariate(1))
        value = rng.randbytes(size) if rng.random() < 0.8 else rng.randbytes(size // 4) * 20
        ttl, pinned = rng.choice([None, rng.uniform(1, 60)]), rng.random() < 0.03
        old = self.model.pop(key, None)
        if self.cache.set(key, value, ttl, label=label, cost=rng.random(), pinned=pinned):
            pinned = pinned or bool(old and old.pinned)
            self.model[key] = Expected(value, label, self.now + (ttl or math.inf), pinned)
            assert self.cache.describe(key).label == label
        else:
            assert key not in self.cache

    def get(self):
        key = self.key()
        assert self.cache.get(key) == (self.model[key].value if key in self.model else None)

    def delete(self):
        key = self.key()
        assert self.cache.delete(key) == (self.model.pop(key, None) is not None)

    def pin(self, pinned=True):
        key = self.key()
        assert (self.cache.pin if pinned else self.cache.unpin)(key) == (key in self.model)
        if key in self.model:
            self.model[key].pinned = pinned

    def unpin(self):
        self.pin(False)

    def wait(self):
        self.now += self.rng.uniform(0, 5)

    def list(self):
        selector = self.selector()
        assert sorted(key for batch in self.cache.scan(selector) for key in batch) == self.matching(selector)

    def purge(self):
        selector = self.selector()
        assert self.cache.purge(selector) == len([self.model.pop(key) for key in self.matching(selector)])

    def shift_sizes(self):
        self.typical_size = self.rng.choice([10, self.limit // 100, self.limit // 30, self.limit // 5])

    def clear(self):
        self.cache.clear()
        self.model.clear()


def check_structures(cache):
    store, stats = cache._store, cache.stats()
    entries = store.entries
    slots = [slot for slot in range(entries.rows.last + 1) if entries.handle[slot]]
    assert stats.used_bytes <= stats.max_bytes
    assert stats.entries == len(slots) == len(store._policy) + stats.pinned
    assert stats.pinned == sum(map(store.is_pinned, slots))
    assert entries.record_bytes == sum(entries.record_size[slot] for slot in slots)
    assert all(store._expiry.next_due <= entries.expires_at[slot] for slot in slots)
    check_arena(store.arena, [entries.record_size[slot] for slot in slots])
    check_trie(store.trie, {slot: entries.record_size[slot] for slot in slots})


def check_arena(arena, record_sizes):
    chunks = Counter(size_class for size in record_sizes for size_class in arena.classes.plan(size))
    pages = len(arena.spare_pages)
    for size_class, per_page in enumerate(arena.classes.per_page):
        free = sum(per_page - arena.chunks_used[page] for page in arena.open_pages[size_class])
        assert free == arena.free_chunks[size_class]
        assert free < per_page or size_class in arena.loose_classes
        pages += (chunks[size_class] + free) / per_page
    assert pages * arena.page_size == arena.resident_bytes


def check_trie(trie, sizes):
    counts, stored = Counter(), Counter()
    for slot, size in sizes.items():
        node = trie.node_of[slot]
        while node:
            counts[node] += 1
            stored[node] += size
            node = trie.parent[node]
    totals = trie.totals
    totals.settle()
    assert all(
        (totals.count[node], totals.stored_bytes[node]) == (counts[node], stored[node]) for node in counts
    )
    assert len(counts) == trie.rows.taken
    assert all(node in counts and trie.label(node) == stem for stem, node in trie._stem_nodes.items())
    assert not trie.walks


@pytest.mark.parametrize("policy", POLICY_NAMES)
@pytest.mark.parametrize(
    ("limit", "options"),
    [(5000, {}), (30_000, {"growth": 2}), (200_000, {"prune_idle": 20}), (600_000, {"max_entries": 30})],
)
def test_the_cache_agrees_with_a_dict(policy, limit, options):
    machine = Machine(f"{policy}{limit}", limit, policy=policy, **options)
    for _ in range(1200):
        machine.step()
    assert all(machine.cache.get(key) == entry.value for key, entry in machine.model.items())
    assert machine.losses > 0


@pytest.mark.parametrize("policy", POLICY_NAMES)
@pytest.mark.parametrize("sizes", [[1300], [1300, 1300, 1300, 500, 3000]], ids=["one size", "mixed"])
def test_a_full_cache_agrees_with_a_dict_while_victims_hand_on_their_chunks(policy, sizes):
    machine = Machine(policy, 6 << 20, policy=policy)
    cache, rng, stored = machine.cache, machine.rng, {}
    for number in range(10_000):
        machine.now += 0.01
        tenant, model, stem = machine.label()
        key, label = b"%08d" % number, Label(tenant, model, stem[:56] + b"%08d" % rng.randrange(3000))
        stored[key] = rng.randbytes(rng.choice(sizes)), label
        assert cache.set(key, stored[key][0], 20 if number % 200 == 0 else None, label=label)
        assert cache.stats().used_bytes <= machine.limit
        cache.get(b"%08d" % rng.randint(0, number))
        if number % 2500 == 0:
            check_structures(cache)
    check_structures(cache)
    stats, held = cache.stats(), [key for batch in cache.scan(Selector()) for key in batch]
    assert stats.entries + stats.evictions + stats.expirations == len(stored)
    assert sorted(held) == [key for key in stored if key in cache]
    assert all((cache.get(key), cache.describe(key).label) == stored[key] for key in held)
    assert stats.used_bytes > 0.95 * machine.limit
