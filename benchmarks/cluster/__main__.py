"""Run one part of the benchmark, and print its table."""

import asyncio
from argparse import ArgumentParser
from pathlib import Path

from ..overhead import machine
from ..overhead.processes import run_and_exit
from ..overhead.testbed import Bench, open_bench
from . import cost, promises
from .nodes import Valkey, running_valkey


def main() -> int:
    parser = ArgumentParser(prog="python -m benchmarks.cluster", description="Needs valkey-server and wrk.")
    parser.add_argument("part", choices=("cost", "promises"))
    parser.add_argument("--rounds", type=int, default=5, help="of `cost`; default: %(default)s")
    parser.add_argument("--one-core", action="store_true", help="in `cost`, keep all workers on one core")
    chosen = parser.parse_args()
    print(machine.describe(), end="\n\n")
    with open_bench(Path()) as bench, running_valkey(bench) as valkey:
        if chosen.part == "promises":
            asyncio.run(_print_promises(bench, valkey))
        else:
            for row in cost.report(bench, valkey, chosen.rounds, not chosen.one_core):
                print(row, flush=True)
    return 0


async def _print_promises(bench: Bench, valkey: Valkey) -> None:
    async for row in promises.report(bench, valkey):
        print(row, flush=True)


if __name__ == "__main__":
    run_and_exit(main)
