"""Measure each case's capacity with wrk, then its latency at half of that, and print a table."""

import asyncio
import gc
from argparse import ArgumentParser
from dataclasses import replace
from pathlib import Path
from statistics import median

import uvloop

from ..overhead import machine, upstream
from ..overhead.calls import Call, call_for, new_tag
from ..overhead.cases import CASES
from ..overhead.contenders.base import Contender, Site
from ..overhead.contenders.vllm_router import VllmRouter
from ..overhead.contenders.warmgate import WarmgateForATeam
from ..overhead.options import add_peers_dir
from ..overhead.processes import Command, run_and_exit
from ..overhead.results import Latency
from ..overhead.testbed import Bench, empty_bench
from . import watched
from .pacing import Pacer

_CASES = ("hit-1k", "forward-1k", "miss-1k")
_SECONDS = 3
_DIRECT_RATE = 1000  # low, since a direct call has this one core for both its ends
_HEAD = """\
| Case | Contender | Requests a second | Added p50, ms | Added p99, ms | Longest collection, ms |
|---|---|---:|---:|---:|---:|"""


class Watched(WarmgateForATeam):
    def command(self, site: Site) -> Command:
        usual = super().command(site)
        return replace(usual, arguments=[*usual.arguments[:2], watched.__name__, *usual.arguments[3:]])


def main() -> int:
    parser = ArgumentParser(prog="python -m benchmarks.latency", description="Needs Linux and wrk.")
    parser.add_argument("--rounds", type=int, default=5, help="default: %(default)s")
    add_peers_dir(parser)
    chosen = parser.parse_args()
    print(machine.describe(), _HEAD, sep="\n\n")
    gc.disable()  # or its pauses here would count as the contender's
    with empty_bench(chosen.peers_dir.resolve(), 1) as bench:
        uvloop.run(_report(bench, chosen.rounds))
    return 0


async def _report(bench: Bench, rounds: int) -> None:
    serving = asyncio.create_task(upstream.serve([bench.upstream_port]))
    await asyncio.sleep(0)  # it writes its replies
    await asyncio.sleep(0.1)  # and listens
    for case in (each for each in CASES if each.name in _CASES):
        for contender in (Watched(), VllmRouter()) if case.name == "forward-1k" else (Watched(),):
            row = await _measure(bench, contender, call_for(case, "minimal"), rounds)
            print(f"| {case.name} | {contender.name} | {row} |", flush=True)
    serving.cancel()


async def _measure(bench: Bench, contender: Contender, call: Call, rounds: int) -> str:
    starting = bench.started(contender)
    server = await asyncio.to_thread(starting.__enter__)  # the upstream must answer meanwhile
    try:
        pauses = server.child.log.with_name(watched.PAUSES)
        at_start = len(_pauses_in(pauses))
        rates, added = [], []
        for _ in range(rounds):
            load = await asyncio.to_thread(
                bench.load, call, port=server.port, tag=new_tag(), seconds=1, connections=32
            )
            rates.append(rate := load.completed / load.seconds / 2)
            await asyncio.sleep(contender.write_behind_seconds)
            through = Latency.of(await Pacer(call, server.port).run(rate, _SECONDS))
            direct = Latency.of(await Pacer(call, bench.upstream_port).run(_DIRECT_RATE, 1))
            added.append(((through.p50_us - direct.p50_us) / 1000, (through.p99_us - direct.p99_us) / 1000))
        longest = max(_pauses_in(pauses)[at_start:], default=None)
    finally:
        starting.__exit__(None, None, None)
    p50s, p99s = zip(*added, strict=True)
    p99 = f"{median(p99s):.2f} ({min(p99s):.2f} to {max(p99s):.2f})"
    pause = "none" if longest is None else f"{longest * 1000:.1f}"
    return f"{median(rates):,.0f} | {median(p50s):.2f} | {p99} | {pause}"


def _pauses_in(file: Path) -> list[float]:
    return list(map(float, file.read_text().split())) if file.exists() else []


if __name__ == "__main__":
    run_and_exit(main)
