import tracemalloc
from random import Random

import pytest

from warmgate.cache.policies import POLICY_NAMES, make_policy
from warmgate.cache.policies.history import History

every_policy = pytest.mark.parametrize("name", POLICY_NAMES)


class Replay:
    """A cache of so many entries, whose keys are its slots."""

    def __init__(self, name, capacity):
        self.policy, self.capacity, self.resident, self.now = make_policy(name), capacity, set(), 0.0

    def hit_rate(self, keys):
        keys = list(keys)
        return sum(self.request(key) for key in keys) / len(keys)

    def request(self, key):
        self.now += 0.01
        if key in self.resident:
            self.policy.touch(key, self.now)
            return True
        if len(self.resident) == self.capacity:
            self.resident.remove(self.policy.evict(self.now))
        self.policy.admit(key, Random(key).getrandbits(64), 100, 1.0, 0, self.now)
        self.resident.add(key)
        return False


def test_an_unknown_name_lists_the_right_ones():
    with pytest.raises(ValueError, match="adaptive, lru, lru-k-lfu, s3-fifo"):
        make_policy("fifo")


@every_policy
@pytest.mark.parametrize("slots", [1, 5, 300])
def test_any_sequence_of_calls_keeps_exactly_the_resident_slots(name, slots):
    random, policy, resident = Random(slots), make_policy(name), set()
    fingerprints = [0, 2**64 - 1, *(random.getrandbits(64) for _ in range(slots * 2))]
    for now in range(8000):
        slot, roll = random.randrange(slots), random.random()
        if roll < 0.25:
            victim = policy.evict(now)
            assert victim in (resident or {-1})
            resident.discard(victim)
        elif slot not in resident:
            size, cost = random.choice([0, 1, 900, 2**33]), random.choice([1e-300, 1.0, 5e3, 1e300])
            policy.admit(slot, random.choice(fingerprints), size, cost, random.choice([0, 0, 3, 255]), now)
            resident.add(slot)
        elif roll < 0.35:
            policy.remove(slot)
            resident.remove(slot)
        else:
            policy.touch(slot, now)
            assert 0 <= policy.frequency(slot) <= 255
        assert len(policy) == len(resident)
    assert sorted(policy.evict(8000) for _ in resident) == sorted(resident)
    assert policy.evict(8000) == -1


@every_policy
def test_a_hit_saves_the_oldest_entry(name):
    cache = Replay(name, 3)
    cache.hit_rate([0, 1, 2, 0, 3])
    assert cache.resident == {0, 2, 3}


@every_policy
def test_frequency_survives_a_pin(name):
    policy = make_policy(name)
    policy.admit(0, 7, 100, 1.0, 0, 0.0)
    for _ in range(5):
        policy.touch(0, 1.0)
    frequency = policy.frequency(0)
    policy.remove(0)
    policy.admit(0, 7, 100, 1.0, frequency, 2.0)
    assert policy.frequency(0) == frequency >= 5


@every_policy
def test_footprint_is_small_and_true(name):
    tracemalloc.start()
    policy = make_policy(name)
    for slot in range(20_000):
        policy.admit(slot, slot * 7919, 100, 1.0, 0, 0.0)
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert policy.footprint() == pytest.approx(held, rel=0.12)
    assert policy.footprint() < 65 * 20_000


@pytest.mark.parametrize("name", ["adaptive", "lru-k-lfu", "s3-fifo"])
def test_a_scan_leaves_the_hot_entries(name):
    cache = Replay(name, 200)
    cache.hit_rate([*range(50)] * 6 + [*range(1000, 1600)])
    assert cache.hit_rate(range(50)) > 0.9


@pytest.mark.parametrize("name", ["adaptive", "s3-fifo"])
def test_one_eviction_spares_a_bounded_number(name):
    cache = Replay(name, 5000)
    cache.hit_rate([*range(5000)] * 2)
    assert 0 < cache.policy.evict(cache.now) < 1000


def test_lru_k_lfu_halves_the_counts_of_idle_entries():
    cache = Replay("lru-k-lfu", 2)
    cache.hit_rate([0] * 40 + [1] * 200)
    assert cache.policy.frequency(0) == 10


@pytest.mark.parametrize(("size", "cost"), [(100, 0.1), (1000, 1.0)])
def test_adaptive_evicts_the_cheap_or_the_large_first(size, cost):
    policy = make_policy("adaptive")
    policy.admit(0, 10, 100, 1.0, 0, 0.0)
    policy.admit(1, 11, size, cost, 0, 0.0)
    assert policy.evict(0.0) == 1


def test_adaptive_keeps_part_of_a_loop_that_does_not_fit():
    assert Replay("adaptive", 450).hit_rate([*range(500)] * 20) > 0.4


def test_adaptive_turns_to_recency_and_back():
    random, cache = Random(0), Replay("adaptive", 200)
    cache.hit_rate(1000 + step // 3 - int(random.expovariate(1 / 100)) for step in range(15_000))
    assert cache.policy.advantage < 3
    cache.hit_rate(random.randrange(300 if step % 2 else 100_000) for step in range(15_000))
    assert cache.policy.advantage > 16


def test_history_loses_nothing_as_it_grows_and_recalls_once():
    random, history = Random(0), History()
    for count in range(200):
        fingerprint = random.getrandbits(64)
        history.remember(fingerprint, count, 1.5)
        history.grow()
        cell = history.recall(fingerprint)
        assert (cell >= 0, history.counts[cell], history.stamps[cell]) == (True, count, 1.5)
        assert history.recall(fingerprint) == -1
