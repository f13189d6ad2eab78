"""Slab waste by growth factor, on the reply sizes of the Azure traces."""

import random

from benchmarks.engine.measuring import MB, table
from benchmarks.eviction.traces import azure_token_counts, trace_folder
from warmgate.cache.engine.arena import Arena
from warmgate.cache.engine.size_classes import SizeClasses, page_size_for

_GROWTHS = (1.01, 1.03, 1.05, 1.08, 1.125, 1.25, 1.5, 2)
_LIMITS = (4 * MB, 32 * MB, 256 * MB)
_KEY_AND_ENVELOPE_BYTES = 432
_BYTES_PER_TOKEN = 4


def _wasted_share(sizes: list[int], limit: int, growth: float) -> float:
    classes = SizeClasses(page_size_for(limit), growth)
    arena, rng, held = Arena(limit, classes), random.Random(0), 0
    while True:
        plan = classes.plan(size := rng.choice(sizes))
        if arena.resident_bytes + arena.pages_short(plan) * arena.page_size > limit:
            return 1 - held / arena.resident_bytes
        arena.allocate(1, plan, bytes(size))
        held += size


def report() -> str:
    if not trace_folder().is_dir():
        return (
            "The waste table needs the Azure traces: set WARMGATE_TEST_DATA to the folder that holds traces/."
        )
    sizes = [_KEY_AND_ENVELOPE_BYTES + _BYTES_PER_TOKEN * reply for _, reply in azure_token_counts()]
    rows = [
        [growth, *(f"{_wasted_share(sizes, limit, growth):.1%}" for limit in _LIMITS)] for growth in _GROWTHS
    ]
    caption = (
        "The share of a full arena that holds neither keys nor values, for replies of 400 B plus 4 B a token:"
    )
    return table(caption, ["`growth`", *(f"{limit // MB} MB" for limit in _LIMITS)], rows)
