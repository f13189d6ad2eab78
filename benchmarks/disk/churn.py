"""CPU per stored record with the disk cache at its budget, then the cost of a restart and of a purge.

python -m benchmarks.disk.churn [--beside idle|loop|spin] [--budget-mb 1024] [--rate 10000]
"""

import argparse
import os
import random
import select
import statistics
import sys
import tempfile
import time
from pathlib import Path

from warmgate.core.labels import Label, Selector
from warmgate.stores.disk_cache import DiskCache, Record

SLICE = 100


def records(count: int, options: argparse.Namespace) -> list[Record]:
    value, now = os.urandom(options.value_bytes), time.time()
    return [
        Record(
            random.randbytes(32),
            value,
            now + options.ttl * random.uniform(0.9, 1),
            1.0,
            Label(f"tenant-{random.randrange(10)}", "assistant", random.randbytes(16)),
            int(random.random() < options.hot_share),
        )
        for _ in range(count)
    ]


def drain(cache: DiskCache) -> None:
    cache.list(Selector(key=bytes(32)), 1).result()


def fill(cache: DiskCache, options: argparse.Namespace) -> None:
    count = (8 << 20) // (options.value_bytes + 400)
    for _ in range((options.budget_mb << 20) * 11 // 10 // (count * (options.value_bytes + 100)) + 1):
        for record in records(count, options):
            cache.put(record)
        drain(cache)


def timed_get(cache: DiskCache, key: bytes, waits: list[float]) -> None:
    asked = time.perf_counter()
    cache.get(key).add_done_callback(lambda _: waits.append(time.perf_counter() - asked))


def wait_until(moment: float, beside: str) -> None:
    """A saturated event loop lets go of the GIL to poll after each request. `spin` never lets go."""
    while (left := moment - time.perf_counter()) > 0:
        if beside == "idle":
            time.sleep(left)
            continue
        request_ends = time.perf_counter() + 100e-6
        while time.perf_counter() < request_ends:
            pass
        if beside == "loop":
            select.select([], [], [], 0)


def thread_cpu() -> float:
    """Of every thread but this one."""
    return time.process_time() - time.thread_time()


def churn(cache: DiskCache, options: argparse.Namespace) -> None:
    slices = options.rate * options.seconds // SLICE
    waits: list[float] = []
    putting, largest = 0.0, 0
    cpu, began = thread_cpu(), time.perf_counter()
    for index in range(slices):
        batch = records(SLICE, options)
        before = time.thread_time()
        for record in batch:
            cache.put(record)
        putting += time.thread_time() - before
        # Each store follows a miss, and a miss that the filter lets through asks the disk.
        for key in filter(cache.might_hold, (random.randbytes(32) for _ in batch)):
            timed_get(cache, key, waits)
        if index % 5 == 0:
            largest = max(largest, cache.stats().bytes)
        wait_until(began + (index + 1) * SLICE / options.rate, options.beside)
    drain(cache)
    per_record = 1e6 / (slices * SLICE)
    print(f"us per record: thread {(thread_cpu() - cpu) * per_record:.1f}, put {putting * per_record:.2f}")
    print(f"get: median {statistics.median(waits) * 1e3:.1f} ms, worst {max(waits) * 1e3:.0f} ms")
    print(f"files at most {largest / cache.stats().budget:.3f} of the budget; {cache.stats()}")


def probe(cache: DiskCache) -> None:
    keys = [random.randbytes(32) for _ in range(200_000)]
    before = time.thread_time()
    positives = sum(map(cache.might_hold, keys))
    cost = (time.thread_time() - before) / len(keys) * 1e6
    print(f"might_hold: {cost:.2f} us, {positives / len(keys):.2%} false, {cache.footprint() >> 10} KB")


def restart(cache: DiskCache) -> None:
    began = time.perf_counter()
    cache.start()
    started = time.perf_counter() - began
    page = cache.hottest().result()
    print(f"start {started * 1e3:.1f} ms, first page after {time.perf_counter() - began:.2f} s")
    while cache.might_hold(random.randbytes(32)):
        time.sleep(0.01)
    print(f"filter built after {time.perf_counter() - began:.2f} s")
    loaded, began = 0, time.perf_counter()
    while page.cursor and loaded < 100_000:
        page = cache.hottest(page.cursor).result()
        loaded += len(page.records)
    print(f"{loaded} of the hottest read in {time.perf_counter() - began:.2f} s")
    for selector in (Selector(tenant="nobody"), Selector(tenant="tenant-1"), Selector()):
        began = time.perf_counter()
        print(f"purge of {cache.purge(selector).result()}: {time.perf_counter() - began:.2f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--beside", choices=["idle", "loop", "spin"], default="loop")
    parser.add_argument("--budget-mb", type=int, default=1024)
    parser.add_argument("--rate", type=int, default=10_000)
    parser.add_argument("--seconds", type=int, default=15)
    parser.add_argument("--value-bytes", type=int, default=1024)
    parser.add_argument("--ttl", type=float, default=3600)
    parser.add_argument("--hot-share", type=float, default=0, help="of records stored with a frequency")
    parser.add_argument("--switch-interval", type=float, default=sys.getswitchinterval())
    options = parser.parse_args()
    sys.setswitchinterval(options.switch_interval)
    with tempfile.TemporaryDirectory() as folder:
        cache = DiskCache(Path(folder), options.budget_mb << 20)
        cache.start()
        fill(cache, options)
        churn(cache, options)
        probe(cache)
        cache.close()
        cache = DiskCache(Path(folder), options.budget_mb << 20)
        restart(cache)
        cache.close()


if __name__ == "__main__":
    main()
