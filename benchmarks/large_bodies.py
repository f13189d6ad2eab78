"""How long one request of nearly the default `limits.body` makes another caller's hits wait.

python -m benchmarks.large_bodies [--rounds 5]
"""

import argparse
import json
import multiprocessing
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from statistics import median

from .overhead import client, machine
from .overhead.calls import SLOT, Call, call_for, new_tag
from .overhead.cases import CASES
from .overhead.checks import require
from .overhead.contenders.warmgate import WarmgateForATeam
from .overhead.processes import run_and_exit
from .overhead.testbed import Server, open_bench

BODY_BYTES = 31 << 20
HIT = call_for(next(case for case in CASES if case.name == "hit-1k"), "minimal")


def large_calls() -> Iterator[tuple[str, Call]]:
    def call(messages: list[dict[str, str]], escaped: bool = False) -> Call:
        fields = json.loads(HIT.body) | {"messages": [*messages, said(SLOT.decode())]}
        return replace(HIT, body=json.dumps(fields, ensure_ascii=escaped).encode())

    def said(text: str) -> dict[str, str]:
        return {"role": "user", "content": text}

    yield "One English text", call([said("a long text " * (BODY_BYTES // 12))])
    yield "One Chinese text", call([said("长文" * (BODY_BYTES // 6))])
    yield "The same, in escapes", call([said("长文" * (BODY_BYTES // 12))], escaped=True)
    yield "Tiny messages", call([said("a")] * (BODY_BYTES // len(json.dumps([said("a")]))))


def send(port: int, call: Call) -> None:
    status = client.send(port, call).status
    require(status == 200, f"the status was {status}")


def slowest_hit_beside(server: Server, call: Call) -> float:
    # In a process, since a thread that copies megabytes would hold up the one that is timing.
    sender = multiprocessing.get_context("fork").Process(target=send, args=(server.port, call))
    sender.start()
    slowest = 0.0
    while sender.is_alive():
        began = time.monotonic()
        send(server.port, HIT)
        slowest = max(slowest, time.monotonic() - began)
    require(sender.exitcode == 0, "the large request failed")
    return slowest


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5, help="default: %(default)s")
    rounds = parser.parse_args().rounds
    print(machine.describe(), "| Body | Slowest hit, ms, with its range |\n|---|---:|", sep="\n\n")
    with open_bench(peers=Path()) as bench, bench.started(WarmgateForATeam()) as server:
        send(server.port, HIT)
        for name, call in large_calls():
            waits = [1000 * slowest_hit_beside(server, call.numbered(new_tag(), n)) for n in range(rounds)]
            print(f"| {name} | {median(waits):.0f} ({min(waits):.0f} to {max(waits):.0f}) |", flush=True)
    return 0


if __name__ == "__main__":
    run_and_exit(main)
