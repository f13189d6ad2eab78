"""A cache that holds no values, driving a policy as `Cache` does."""

from collections.abc import Iterable

from benchmarks.eviction.pricing import Catalogue
from warmgate.cache.policies import Policy

# Most traces have no clock. Only LRU-K+LFU reads this one.
SECONDS_PER_REQUEST = 0.01


def cost_saved(policy: Policy, keys: Iterable[int], catalogue: Catalogue, capacity: int) -> float:
    """The percentage of all cost that hits saved, from a cold start. A key's number is its slot."""
    sizes, costs = catalogue.sizes, catalogue.costs
    resident = bytearray(len(sizes))
    room = capacity
    saved = spent = now = 0.0
    for key in keys:
        now += SECONDS_PER_REQUEST
        if resident[key]:
            policy.touch(key, now)
            saved += costs[key]
            continue
        spent += costs[key]
        while room < sizes[key]:
            victim = policy.evict(now)
            resident[victim] = False
            room += sizes[victim]
        policy.admit(key, catalogue.fingerprints[key], sizes[key], costs[key], 0, now)
        resident[key] = True
        room -= sizes[key]
    return 100 * saved / (saved + spent)
