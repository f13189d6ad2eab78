"""python -m benchmarks.prewarm [--ttl SECONDS] [--caps CALLS_AN_HOUR ...]"""

import argparse

from benchmarks.eviction.table import print_heading, print_row
from benchmarks.prewarm.replay import Run, Tick, rank_each_tick
from benchmarks.prewarm.workloads import mooncake, sessions, web12
from warmgate.cache.demand import MAX_TTL_MULTIPLIER


def print_gains(ticks: list[Tick], ttl: float, caps: list[int]) -> None:
    requests = sum(len(tick.requests) for tick in ticks)
    plain = Run(ttl, cap=0).replay(ticks)
    print(f"Without prewarming: {plain.hits / requests:.1%} hits, {plain.calls} upstream calls.")
    print("Cells: points of hit rate gained / change in upstream calls.\n")
    print_heading("calls an hour", "refresh only", "longer TTLs only", "both", "both, ranked by frequency")
    for cap in caps:
        runs = (
            Run(ttl, cap),
            Run(ttl, cap, max_multiplier=MAX_TTL_MULTIPLIER, refresh=False),
            Run(ttl, cap, max_multiplier=MAX_TTL_MULTIPLIER),
            Run(ttl, cap, max_multiplier=MAX_TTL_MULTIPLIER, ranking="frequency"),
        )
        print_row(str(cap), *(compare(run.replay(ticks), plain, requests) for run in runs))


def compare(run: Run, plain: Run, requests: int) -> str:
    return f"{100 * (run.hits - plain.hits) / requests:+.2f} / {run.calls / plain.calls - 1:+.1%}"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.prewarm")
    parser.add_argument("--ttl", type=float, default=600.0)
    parser.add_argument("--caps", type=int, nargs="+", default=[60, 300, 1200])
    arguments = parser.parse_args()
    for workload in (web12, mooncake, sessions):
        print(f"\n{workload.__name__}. {workload.__doc__}")
        print_gains(rank_each_tick(workload()), arguments.ttl, arguments.caps)


if __name__ == "__main__":
    main()
