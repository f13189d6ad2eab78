import gc
import math
import random
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from warmgate.cache import Cache, EntryInfo, Label, Selector
from warmgate.cache.policies import POLICY_NAMES, make_policy

MB = 1 << 20


class Clock:
    now = 1000.0

    def __call__(self):
        return self.now


@pytest.fixture
def clock():
    return Clock()


def key(number):
    return b"key-%d" % number


def noise(size, seed=0):
    return random.Random(seed).randbytes(size)


def fill(cache, numbers, size, **options):
    value = noise(size)
    assert all(cache.set(key(number), value, **options) for number in numbers)


def settle(cache):
    slices = 1
    while cache.maintain():
        slices += 1
    return slices


@pytest.mark.parametrize("size", [0, 1, 1024, 32 * 1024, 3 * MB])
@pytest.mark.parametrize("name", [b"", b"k", bytes(4096)], ids=["empty", "short", "longest"])
def test_a_value_is_stored_replaced_and_deleted(name, size):
    cache = Cache(8 * MB)
    assert cache.get(name) is None
    for seed in (1, 2):
        assert cache.set(name, noise(size, seed))
        assert cache.get(name) == noise(size, seed)
    assert (len(cache), name in cache) == (1, True)
    assert (cache.delete(name), cache.delete(name), len(cache)) == (True, False, 0)


def test_describe_and_contains_do_not_count_as_use(clock):
    cache, label = Cache(policy="lru", clock=clock), Label("team", "model", b"12345678" * 5)
    cache.set(b"k", b"value", 60, cost=0.1, label=label, frequency=3)
    clock.now += 5
    assert b"k" in cache
    assert cache.describe(b"k") == EntryInfo(b"k", label, 5, 5, 0.1, 1060, 1000, 3, pinned=False)
    assert (cache.describe(b"other"), cache.stats().hits, cache.drain_used(9)) == (None, 0, [])


def test_a_value_that_cannot_fit_removes_the_old_one_and_nothing_else():
    cache = Cache(MB)
    fill(cache, range(100), 1000)
    assert not cache.set(key(0), noise(MB))
    assert (cache.get(key(0)), len(cache)) == (None, 99)


def test_a_large_value_displaces_many_small_ones():
    cache = Cache(MB)
    fill(cache, range(3000), 300)
    assert cache.set(b"large", noise(MB // 2))
    assert cache.get(b"large") == noise(MB // 2)
    assert len(cache) > 300


@pytest.mark.parametrize("policy", POLICY_NAMES)
@pytest.mark.parametrize("limit", [2048, 4096, 20_000, 300_000])
def test_a_tiny_limit_holds_and_still_caches(limit, policy):
    cache = Cache(limit, policy=policy)
    for number in range(1500):
        assert cache.set(key(number), b"v" * (number % 100))
        assert cache.stats().used_bytes <= limit
    assert len(cache) >= limit // 1000


@pytest.mark.parametrize("policy", POLICY_NAMES)
def test_with_only_max_entries_binding_the_hits_are_the_bare_policy_s(policy, clock):
    cache, bare = Cache(max_entries=50, policy=policy, clock=clock), make_policy(policy)
    rng, slots, keys = random.Random(1), {}, {}
    for _ in range(5000):
        clock.now += 1
        name = b"%08d" % int(rng.paretovariate(0.3) % 1000)
        assert (cache.get(name) is not None) == (name in slots)
        if name in slots:
            bare.touch(slots[name], clock.now)
            continue
        slot = slots.pop(keys[bare.evict(clock.now)]) if len(slots) == 50 else len(slots) + 1
        slots[name], keys[slot] = slot, name
        bare.admit(slot, hash(name) % 2**64, 84, 1.0, 0, clock.now)
        cache.set(name, b"")


def test_a_starved_class_gets_a_page_for_about_a_page_of_victims():
    cache = Cache(2 * MB, policy="lru")
    fill(cache, range(5000), 480)
    for number in random.Random(1).sample(range(5000), 5000):
        cache.get(key(number))  # so that the victims are scattered over all pages
    before = len(cache)
    assert cache.set(b"other size", noise(1000))
    assert before - len(cache) <= 8


def test_pages_follow_the_workload_without_maintain():
    cache = Cache(2 * MB, policy="lru")
    fill(cache, range(5000), 500)
    fill(cache, range(5000, 6000), 6000)
    assert len(cache) * 6000 > 1.5 * MB


def test_the_index_of_many_tiny_values_makes_way_for_large_ones():
    cache = Cache(2 * MB, policy="lru")
    for number in range(6000):
        cache.set(key(number), b"v", label=Label("t", "m", b"%32d" % number))
    at_its_largest = cache.stats().index_bytes
    fill(cache, range(6000, 7000), 6000)
    assert cache.stats().index_bytes < at_its_largest / 5


def test_no_set_waits_for_many_victims_when_sizes_shift():
    cache, rng, value = Cache(4 * MB), random.Random(1), noise(3000)
    for number in range(14_000):
        cache.set(key(number), value[: rng.randrange(100, 600)], cost=rng.random())
    for number in range(14_000, 14_500):
        before = cache.stats().evictions
        cache.set(key(number), value)
        assert cache.stats().evictions - before < 100


def test_pages_go_back_once_four_fifths_are_free():
    cache = Cache(8 * MB)
    fill(cache, range(4000), 1000)
    full = cache.stats().arena_bytes
    for kept_one_in, expected_share in [(2, 1), (8, 1 / 8)]:
        for number in range(4000):
            if number % kept_one_in:
                cache.delete(key(number))
        settle(cache)
        assert cache.stats().arena_bytes == pytest.approx(full * expected_share, rel=0.05)
    assert all(cache.get(key(number)) == noise(1000) for number in range(0, 4000, 8))


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_the_system_sees_memory_taken_and_given_back():
    def resident():
        return int(Path("/proc/self/status").read_text().split("RssAnon:")[1].split()[0]) * 1024

    gc.collect()
    idle, cache = resident(), Cache(32 * MB, compress=False)
    for first, size in enumerate([3000, 70_000, 9000]):
        fill(cache, range(first * 10**6, first * 10**6 + 40 * MB // size), size)
        assert 24 * MB < resident() - idle < 35 * MB
    cache.purge(Selector())
    settle(cache)
    assert resident() - idle < 5 * MB


def test_entries_give_the_collector_nothing_to_walk():
    cache = Cache()
    gc.collect()
    before = sys.getallocatedblocks()
    for number in range(5000):
        cache.set(key(number), b"v", 60, label=Label("t", "m", b"%016d" % number))
    assert sys.getallocatedblocks() - before < 500


def test_an_entry_expires_at_its_ttl(clock):
    cache = Cache(clock=clock)
    cache.set(b"k", b"v", 10, pinned=True)
    clock.now += 9.99
    assert cache.get(b"k") == b"v"
    clock.now = 1010
    assert cache.get(b"k") is None
    assert (cache.stats().expirations, cache.stats().pinned, len(cache)) == (1, 0, 0)


def test_maintain_reclaims_expired_entries_in_slices(clock):
    cache = Cache(clock=clock)
    for number in range(4000):
        cache.set(key(number), b"v", 10 if number % 2 else 20)
    assert not cache.maintain()
    clock.now += 10
    assert settle(cache) > 10
    assert (len(cache), cache.stats().expirations) == (2000, 2000)


def test_set_alone_reclaims_expired_entries(clock):
    cache = Cache(clock=clock)
    fill(cache, range(1000), 10, ttl=1)
    clock.now += 1
    fill(cache, range(1000, 1500), 10)
    assert len(cache) == 500


def test_expired_entries_go_before_live_ones(clock):
    cache = Cache(max_entries=2, policy="lru", clock=clock)
    cache.set(b"oldest", b"v")
    cache.set(b"brief", b"v", 1)
    clock.now += 1
    cache.set(b"new", b"v")
    assert (b"oldest" in cache, cache.stats().evictions) == (True, 0)


def test_jitter_spreads_ttls_and_never_lengthens_one(clock):
    cache = Cache(ttl_jitter=0.2, clock=clock)
    fill(cache, range(500), 1, ttl=100)
    lifetimes = sorted(cache.describe(key(number)).expires_at - clock.now for number in range(500))
    assert 80 <= lifetimes[0] < 85 < 95 < lifetimes[-1] <= 100


@pytest.mark.parametrize("policy", POLICY_NAMES)
def test_a_pin_outlasts_pressure_and_replacement_until_it_is_undone(policy):
    cache = Cache(max_entries=1, policy=policy)
    assert not cache.pin(b"k")
    cache.set(b"k", b"old", frequency=2)
    assert cache.pin(b"k")
    assert cache.set(b"k", b"new")
    assert not cache.set(b"other", b"v")
    assert (cache.get(b"k"), cache.describe(b"k").frequency) == (b"new", 2)
    assert cache.unpin(b"k")
    assert cache.set(b"other", b"v")
    assert not cache.unpin(b"k")


def test_pins_cannot_pass_the_limit():
    cache = Cache(100_000)
    stored = [number for number in range(200) if cache.set(key(number), noise(900), pinned=True)]
    assert 70 < len(stored) == cache.stats().pinned < 100
    assert cache.stats().used_bytes <= 100_000


def test_nothing_is_evicted_for_a_value_that_pins_leave_no_room_for():
    cache = Cache(MB)
    fill(cache, range(500), 1000, pinned=True)
    fill(cache, range(500, 600), 1000)
    assert not cache.set(b"large", noise(MB // 2))
    assert len(cache) == 600


def test_names_count_against_the_limit_and_give_way_to_values():
    cache = Cache(MB)
    for number in range(500):
        assert cache.set(key(number), b"v", label=Label("t", f"{number:5000}"))
    assert len(cache) < 210
    assert cache.set(b"large", noise(MB // 2))


def test_only_large_repetitive_values_are_compressed():
    stream = b'data: {"choices":[{"delta":{"content":"word"}}]}\n\n' * 400
    cache = Cache()
    for value, compressed in [(stream, True), (stream[:1024], False), (noise(20_000), False)]:
        cache.set(b"k", value)
        info = cache.describe(b"k")
        assert (cache.get(b"k"), info.size, info.stored_size < info.size) == (value, len(value), compressed)
        assert cache.stats().compression_saved_bytes == info.size - info.stored_size
    plain = Cache(compress=False)
    plain.set(b"k", stream)
    assert plain.describe(b"k").stored_size == len(stream)


def test_drain_used_reports_each_read_entry_once(clock):
    cache = Cache(policy="lru", clock=clock)
    fill(cache, range(10), 1)
    clock.now += 1
    for number in (1, 1, 4, 7, 8):
        cache.get(key(number))
    cache.delete(key(8))
    assert cache.drain_used(2) == [(key(1), 1001, 2), (key(4), 1001, 1)]
    cache.get(key(0))
    assert cache.drain_used(2) == [(key(7), 1001, 1)]
    assert cache.drain_used(2) == [(key(0), 1001, 1)]
    assert cache.drain_used(2) == []


def test_clear_empties_the_cache_and_close_ends_it():
    cache = Cache()
    cache.set(b"k", b"v", pinned=True)
    cache.get(b"k")
    cache.clear()
    assert (cache.get(b"k"), cache.stats().arena_bytes, cache.stats().hits) == (None, 0, 1)
    assert cache.set(b"k", b"v")
    cache.close()
    cache.close()
    for call in (lambda: cache.get(b"k"), lambda: cache.set(b"k", b"v"), cache.stats, cache.clear):
        with pytest.raises(ValueError, match="closed"):
            call()


def test_threads_only_ever_read_what_was_stored_under_a_key():
    cache = Cache(400_000)
    values = [noise(size, size) for size in [*range(10, 4000, 20), 150_000]]

    def work(seed):
        rng, wrong = random.Random(seed), 0
        for _ in range(1500):
            number = rng.randrange(len(values))
            found = cache.get(key(number))
            wrong += found not in (None, values[number])
            if found is None:
                wrong += not cache.set(key(number), values[number], label=Label(str(number % 7)))
            if rng.random() < 0.01:
                cache.purge(Selector(tenant=str(seed)))
        return wrong

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(6) as pool:
            assert sum(pool.map(work, range(6))) == 0
    finally:
        sys.setswitchinterval(interval)
    assert cache.stats().hits + cache.stats().misses == 9000


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda cache: cache.get("k"), TypeError, "key must be bytes, not str"),
        (lambda cache: cache.delete(bytearray(b"k")), TypeError, "key must be bytes"),
        (lambda cache: cache.set(b"k", "v"), TypeError, "value must be bytes"),
        (lambda cache: cache.set(bytes(4097), b""), ValueError, "4096 bytes at most"),
        (lambda cache: cache.set(b"k", b"", 0), ValueError, "ttl"),
        (lambda cache: cache.set(b"k", b"", math.nan), ValueError, "ttl"),
        (lambda cache: cache.set(b"k", b"", "1h"), TypeError, "ttl"),
        (lambda cache: cache.set(b"k", b"", cost=-1), ValueError, "cost"),
        (lambda cache: cache.set(b"k", b"", frequency=256), ValueError, "frequency"),
        (lambda cache: cache.set(b"k", b"", frequency=1.5), TypeError, "frequency"),
        (lambda cache: cache.set(b"k", b"", label="team"), TypeError, "Label"),
        (lambda cache: cache.set(b"k", b"", label=Label(None)), TypeError, "tenant"),
        (lambda cache: cache.set(b"k", b"", label=Label(chain=b"short")), ValueError, "links"),
        (lambda cache: cache.set(b"k", b"", label=Label(chain=bytes(264))), ValueError, "links"),
        (lambda cache: cache.scan("team"), TypeError, "Selector"),
        (lambda cache: cache.purge(Selector(prefix=b"odd")), ValueError, "prefix"),
        (lambda cache: cache.usage(Selector(key=b"k"), 1), ValueError, "describe"),
        (lambda cache: cache.drain_used(0), ValueError, "limit"),
        (lambda _: Cache(100), ValueError, "max_bytes must be at least 2048"),
        (lambda _: Cache("1MB"), TypeError, "max_bytes"),
        (lambda _: Cache(max_entries=0), ValueError, "max_entries"),
        (lambda _: Cache(policy="fifo"), ValueError, "policy"),
        (lambda _: Cache(growth=1), ValueError, "growth"),
        (lambda _: Cache(ttl_jitter=1), ValueError, "ttl_jitter"),
        (lambda _: Cache(prune_idle=0), ValueError, "prune_idle"),
    ],
)
def test_a_bad_argument_is_named_and_changes_nothing(call, error, message):
    cache = Cache()
    cache.set(b"k", b"kept")
    with pytest.raises(error, match=message):
        call(cache)
    assert cache.get(b"k") == b"kept"


def test_a_limit_beyond_the_machine_s_memory_is_lowered():
    cache = Cache(1 << 60, max_entries=10)
    assert cache.set(b"k", b"v")
    assert cache.stats().max_bytes <= 64 << 30
