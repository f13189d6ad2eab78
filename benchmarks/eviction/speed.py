"""What each policy costs in CPU time and memory, with a full cache."""

from random import Random
from time import thread_time

from warmgate.cache.policies import Policy, make_policy

OPERATIONS = 200_000
HEADINGS = ("policy", "entries", "hit, us", "evict and admit, us", "slowest call, ms", "bytes an entry")


def measure(name: str, entries: int) -> tuple[str, ...]:
    random, policy = Random(0), make_policy(name)
    slowest = fill(policy, entries, random)
    hit = time_hits(policy, random.choices(range(entries), k=OPERATIONS))
    slowest = max(slowest, slowest_eviction(policy, random))
    store = time_stores(policy, [random.getrandbits(64) for _ in range(OPERATIONS)])
    figures = f"{hit * 1e6:.2f}", f"{store * 1e6:.1f}", f"{slowest * 1e3:.2f}"
    return name, f"{entries:,}", *figures, f"{policy.footprint() / entries:.0f}"


def fill(policy: Policy, entries: int, random: Random) -> float:
    """Returns the time of the slowest admission."""
    slowest = 0.0
    for slot in range(entries):
        started = thread_time()
        policy.admit(slot, random.getrandbits(64), 1000, 500.0 + slot % 1000, 0, 0.0)
        slowest = max(slowest, thread_time() - started)
    return slowest


def slowest_eviction(policy: Policy, random: Random) -> float:
    slowest = 0.0
    for _ in range(OPERATIONS // 10):
        started = thread_time()
        slot = policy.evict(2.0)
        slowest = max(slowest, thread_time() - started)
        policy.admit(slot, random.getrandbits(64), 1000, 1000.0, 0, 2.0)
    return slowest


def time_hits(policy: Policy, slots: list[int]) -> float:
    started = thread_time()
    for slot in slots:
        policy.touch(slot, 1.0)
    return (thread_time() - started) / len(slots)


def time_stores(policy: Policy, fingerprints: list[int]) -> float:
    started = thread_time()
    for fingerprint in fingerprints:
        policy.admit(policy.evict(3.0), fingerprint, 1000, 1000.0, 0, 3.0)
    return (thread_time() - started) / len(fingerprints)
