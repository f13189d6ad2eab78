"""The mean and the longest call of each kind, in a full cache."""

import time
from collections import defaultdict

from benchmarks.engine import workloads
from benchmarks.engine.measuring import MB, Stopwatch, in_fresh_process, table
from warmgate.cache import Cache, Selector

LIMIT = 256 * MB
_SETS = 300_000
_HOUR = 3600


class Scenario:
    def __init__(self) -> None:
        self.hours_skipped = 0
        self.cache = Cache(
            LIMIT, prune_idle=2 * _HOUR, clock=lambda: time.time() + self.hours_skipped * _HOUR
        )
        self.watches: defaultdict[str, Stopwatch] = defaultdict(Stopwatch)

    def write(self) -> None:
        noise, labels, full = workloads.Noise(1024), workloads.conversations(), False
        for number in range(_SETS):
            full = full or (number % 1000 == 0 and self.cache.stats().evictions > 0)
            watch = self.watches["`set` of 1 KB with a label, " + ("evicting" if full else "with room")]
            ttl = _HOUR if number % 2 else None
            watch.time(
                self.cache.set, workloads.key(number), noise.value(number, 1024), ttl, label=next(labels)
            )

    def read(self) -> None:
        for key in workloads.random_keys(_SETS, 100_000, seed=0):
            self.watches["`get`"].time(self.cache.get, key)
        while self.watches["`drain_used(256)`"].time(self.cache.drain_used, 256):
            pass

    def select(self) -> None:
        batches = self.cache.scan(Selector())
        while self.watches["a batch of `scan`"].time(next, batches, None) is not None:
            pass
        prompt = next(workloads.conversations()).chain[:8]
        for selector in (
            Selector(),
            Selector("tenant-0", "model-0"),
            Selector("tenant-0", "model-0", prompt),
        ):
            self.watches["`usage`"].time(self.cache.usage, selector, 20)

    def maintain_after(self, hours: int, name: str) -> None:
        self.hours_skipped = hours
        while self.watches[name].time(self.cache.maintain):
            pass


def measure() -> list[list[str]]:
    scenario = Scenario()
    scenario.write()
    scenario.read()
    scenario.select()
    scenario.maintain_after(1, "`maintain`, as half expire at once")
    scenario.maintain_after(3, "`maintain`, pruning the rest and releasing pages")
    return [
        [name, f"{watch.total / watch.calls * 1e6:,.0f} us", f"{watch.longest * 1000:.1f} ms"]
        for name, watch in scenario.watches.items()
    ]


def report() -> str:
    caption = f"CPU time per call in a full cache of {LIMIT // MB} MB, the stopwatch's own included:"
    return table(caption, ["Call", "Mean", "Longest"], in_fresh_process(measure))
