"""python -m benchmarks.eviction [--held-out] [--trace NAME ...] [--policy NAME ...] [--pricing NAME ...]"""

import argparse
from collections.abc import Iterator, Sequence
from statistics import fmean

from benchmarks.eviction import speed
from benchmarks.eviction.pricing import PRICINGS, price
from benchmarks.eviction.replay import cost_saved
from benchmarks.eviction.table import print_heading, print_row
from benchmarks.eviction.workloads import HELD_OUT, STANDARD, Workload
from warmgate.cache.policies import POLICY_NAMES, make_policy


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.eviction")
    parser.add_argument("--policy", nargs="+", choices=POLICY_NAMES, default=POLICY_NAMES)
    parser.add_argument("--pricing", nargs="+", choices=PRICINGS, default=PRICINGS)
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--trace", nargs="+", choices=[workload.name for workload in STANDARD + HELD_OUT])
    choice.add_argument("--held-out", action="store_true", help="further traces and synthetic patterns")
    choice.add_argument("--speed", action="store_true", help="time and memory, in place of hit rates")
    return parser.parse_args()


def chosen_workloads(arguments: argparse.Namespace) -> Sequence[Workload]:
    if arguments.trace:
        return [workload for workload in STANDARD + HELD_OUT if workload.name in arguments.trace]
    return HELD_OUT if arguments.held_out else STANDARD


def replay_cells(workload: Workload, pricing: str, names: Sequence[str]) -> Iterator[tuple[int, list[float]]]:
    keys = workload.keys()
    distinct = max(keys) + 1
    catalogue = price(distinct, pricing)
    for entries in workload.capacities(distinct):
        capacity = catalogue.bytes_for(entries)
        yield entries, [cost_saved(make_policy(name), keys, catalogue, capacity) for name in names]


def print_savings(workloads: Sequence[Workload], pricing: str, names: Sequence[str]) -> None:
    print("\nHit rate, %\n" if pricing == "unit" else f"\nCost saved, %, with cost in {pricing}\n")
    print_heading("trace", "entries", *names)
    rows = []
    for workload in workloads:
        for entries, savings in replay_cells(workload, pricing, names):
            print_row(workload.name, str(entries), *(f"{saving:.1f}" for saving in savings))
            rows.append(savings)
    print_summary(list(zip(*rows, strict=True)), names)


def print_summary(columns: Sequence[Sequence[float]], names: Sequence[str]) -> None:
    print_row("mean", "", *(f"{fmean(column):.1f}" for column in columns))
    if "lru" in names and any(lru := columns[names.index("lru")]):
        print_row("mean over LRU's", "", *(f"{sum(column) / sum(lru) - 1:+.1%}" for column in columns))
        worst = (min(own - base for own, base in zip(column, lru, strict=True)) for column in columns)
        print_row("worst cell, points from LRU", "", *(f"{points:+.1f}" for points in worst))


def print_speeds(names: Sequence[str]) -> None:
    print_heading(*speed.HEADINGS)
    for name in names:
        for entries in (10_000, 1_000_000):
            print_row(*speed.measure(name, entries))


def main() -> None:
    arguments = parse_arguments()
    if arguments.speed:
        print_speeds(arguments.policy)
        return
    for pricing in arguments.pricing:
        print_savings(chosen_workloads(arguments), pricing, arguments.policy)


if __name__ == "__main__":
    main()
