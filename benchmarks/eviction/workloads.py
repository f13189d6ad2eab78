"""The request sequences to replay, and the cache sizes to replay them at."""

from array import array
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import accumulate, islice
from random import Random

from benchmarks.eviction.traces import binary_keys, block_keys, renumber, text_keys

MILLION = 1_000_000
SMALLEST_CACHE = 100


@dataclass(frozen=True)
class Workload:
    name: str
    read: Callable[[], Iterable[int]]
    shares: tuple[float, ...] = (0.01, 0.05, 0.2)

    def keys(self) -> "array[int]":
        return renumber(self.read())

    def capacities(self, distinct: int) -> list[int]:
        return [max(int(distinct * share), SMALLEST_CACHE) for share in self.shares]


def zipf(random: Random, keys: int, requests: int) -> list[int]:
    weights = list(accumulate(rank**-0.9 for rank in range(1, keys + 1)))
    return random.choices(range(keys), cum_weights=weights, k=requests)


def scans() -> Iterator[int]:
    """Skewed traffic, broken by runs of keys that never return."""
    random = Random(1)
    for run in range(1, 11):
        yield from zipf(random, 20_000, 20_000)
        yield from range(run * MILLION, run * MILLION + 5_000)


def loop() -> Iterator[int]:
    """The same keys in the same order, like an evaluation set that is run again and again."""
    for _ in range(30):
        yield from range(5_000)


def shifts() -> Iterator[int]:
    """Skewed traffic whose keys are all replaced ten times."""
    random = Random(2)
    for phase in range(10):
        yield from (phase * MILLION + key for key in zipf(random, 10_000, 25_000))


def recency() -> Iterator[int]:
    """Only recency predicts reuse: each request is new, or picks from the last few thousand keys."""
    random = Random(3)
    newest = 0
    for _ in range(200_000):
        if random.random() < 0.3:
            newest += 1
            yield newest
        else:
            yield newest - int(random.expovariate(1 / 1_000))


def orm_busy(million: int) -> Iterator[int]:
    return islice(binary_keys("orm-busy.trace.xz", ">I"), million * MILLION, (million + 1) * MILLION)


# The adaptive policy's constants were chosen on these.
STANDARD = (
    Workload("mooncake-conv", lambda: block_keys("mooncake_conversation.jsonl.gz")),
    Workload("web12", lambda: binary_keys("web12.trace.xz", ">I")),
    Workload("multi2", lambda: text_keys("multi2.trace.gz")),
    Workload("oltp", lambda: text_keys("arc_oltp.lis.xz")),
    Workload("orm-busy", lambda: orm_busy(0)),
    Workload("scarab-recs", lambda: binary_keys("scarab-recs.trace.xz", ">q")),
)

# Of these, only the loop had a part in the design.
HELD_OUT = (
    Workload("mooncake-synthetic", lambda: block_keys("mooncake_synthetic.jsonl.gz"), (0.02, 0.1, 0.4)),
    Workload("agentic", lambda: block_keys("agentic.jsonl.xz"), (0.02, 0.1, 0.4)),
    Workload("orm-busy-4th-million", lambda: orm_busy(3), (0.005, 0.02, 0.1)),
    Workload("scans", scans, (0.02, 0.1)),
    Workload("shifts", shifts, (0.01, 0.05)),
    Workload("recency", recency, (0.01, 0.05)),
    Workload("loop", loop, (0.5, 0.9)),
)
