"""Ten times the limit through shifting value sizes, with `set` and `get` alone."""

import random

from benchmarks.engine import workloads
from benchmarks.engine.measuring import MB, Stopwatch, in_fresh_process, resident_bytes, table
from warmgate.cache import Cache

LIMIT = 64 * MB
_TYPICAL_SIZES = (1000, 200, 20_000, 4000, 500, 200_000, 2000, 50_000, 8000, 1000)


def measure() -> list[list[object]]:
    noise, labels, rng = workloads.Noise(2 * max(_TYPICAL_SIZES)), workloads.conversations(), random.Random(0)
    idle = resident_bytes()
    cache, number, rows = Cache(LIMIT), 0, []
    for typical in _TYPICAL_SIZES:
        sets, peak = Stopwatch(), 0
        for _ in range(LIMIT // typical):
            number += 1
            value = noise.value(number, rng.randint(typical // 2, typical * 3 // 2))
            # At equal cost the policy would keep the small values, and the sizes held would never shift.
            sets.time(cache.set, workloads.key(number), value, cost=len(value), label=next(labels))
            # Reads leave survivors scattered over the pages of earlier sizes.
            cache.get(workloads.key(int(number - rng.expovariate(1 / 20_000))))
            if number % (1 + MB // 4 // typical) == 0:
                peak = max(peak, resident_bytes() - idle)
        stats = cache.stats()
        shares = (stats.arena_bytes - stats.waste_bytes) / LIMIT, stats.index_bytes / LIMIT
        cells = [f"{peak / LIMIT:.3f} x", *(f"{share:.0%}" for share in shares)]
        rows.append([f"{typical:,} B", *cells, f"{sets.longest * 1000:.1f} ms"])
    return rows


def report() -> str:
    caption = f"Each row writes the whole limit of {LIMIT // MB} MB once more, with labels:"
    header = [
        "Typical value",
        "Peak RSS above idle, over the limit",
        "Keys and values",
        "Index",
        "Longest `set`",
    ]
    return table(caption, header, in_fresh_process(measure))
