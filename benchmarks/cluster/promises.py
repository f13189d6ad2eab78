"""Each promise of a cluster, measured across three processes. A measure yields rows of a table."""

import asyncio
import os
import signal
import time
from collections.abc import AsyncIterator
from dataclasses import replace
from statistics import median

from aiohttp import ClientSession, TCPConnector

from ..overhead.calls import CALLER_KEY, Call, new_tag
from ..overhead.checks import require
from ..overhead.testbed import Bench, Server
from ..overhead.upstream import Mode
from .callers import Outcome, ask, call_named, p99
from .nodes import ADMIN_KEY, Valkey, three_nodes

_PURGE = Call("/admin/cache/purge", {"authorization": f"Bearer {ADMIN_KEY}"}, b"{}")
_RATES = (10, 600, 12_000)
_LIMITED_SECONDS = 5
_FROZEN_RATE, _PHASE_SECONDS = 400, 4


async def report(bench: Bench, valkey: Valkey) -> AsyncIterator[str]:
    yield "| Promise | Target | Measured |\n|---|---|---|"
    async with ClientSession(connector=TCPConnector(limit=0)) as session:
        with three_nodes(bench, valkey) as nodes:
            yield await _stampede(session, bench, nodes)
            bench.set_mode(Mode.CHAT)
            yield await _purges(session, nodes)
            yield await _shared_hits(session, nodes)
            yield await _frozen(session, nodes, valkey)
        for rpm in _RATES:
            with three_nodes(bench, valkey, keys=[{"key": CALLER_KEY, "rpm": rpm}]) as nodes:
                yield await _overshoot(session, nodes, rpm)


async def _stampede(session: ClientSession, bench: Bench, nodes: list[Server]) -> str:
    counts = []
    for name, mode in (("miss-1k", Mode.CHAT), ("stream-miss", Mode.PACED_STREAM)) * 5:
        bench.set_mode(mode)
        call, before = call_named(name).numbered(new_tag(), 0), bench.upstream_counts().requests
        outcomes = await asyncio.gather(*(ask(session, nodes[at % 3], call) for at in range(300)))
        require(all(each.status == 200 for each in outcomes), "a request of the stampede failed")
        counts.append(bench.upstream_counts().requests - before)
    return (
        f"| Upstream calls for 300 identical requests | 1 | At most {max(counts)}, in {len(counts)} bursts |"
    )


async def _purges(session: ClientSession, nodes: list[Server]) -> str:
    delays = []
    for _ in range(100):
        call = call_named("miss-1k").numbered(new_tag(), 0)
        peek = replace(call, headers=call.headers | {"cache-control": "only-if-cached"})
        hits = [(await ask(session, node, call)).is_hit for node in nodes * 2]
        require(all(hits[3:]), "the nodes did not hold the answer")
        began, purge = time.monotonic(), asyncio.create_task(ask(session, nodes[0], _PURGE))
        for node in nodes[1:]:
            while (await ask(session, node, peek)).is_hit:
                require(time.monotonic() < began + 5, "a purge did not arrive")
        delays.append((time.monotonic() - began) * 1000)
        require((await purge).status == 200, "a purge failed")
    measured = f"{median(delays):.1f} ms; the slowest of {len(delays)}, {max(delays):.1f} ms"
    return f"| From sending a purge until both other nodes miss | 100 ms | {measured} |"


async def _shared_hits(session: ClientSession, nodes: list[Server]) -> str:
    calls = [call_named("miss-1k").numbered(new_tag(), 0) for _ in range(1000)]
    for call in calls:
        await ask(session, nodes[0], call)
    pairs = [(await ask(session, nodes[1], call), await ask(session, nodes[1], call)) for call in calls]
    require(all(each.is_hit for pair in pairs for each in pair), "an answer was not shared")
    shared, local = ([each.milliseconds for each in side] for side in zip(*pairs, strict=True))
    measured = f"{median(shared) - median(local):.2f} ms; {p99(shared) - p99(local):.2f} ms at p99"
    return f"| What a hit from Valkey adds to one from memory | 1 ms | {measured} |"


async def _overshoot(session: ClientSession, nodes: list[Server], rpm: int) -> str:
    call, began = call_named("hit-1k"), time.monotonic()

    async def press(node: Server) -> int:
        """Until the full bucket is used up, and for a while after."""
        admitted, until = 0, float("inf")
        while time.monotonic() < until:
            status = (await ask(session, node, call)).status
            require(status in (200, 429), f"a limited request got {status}")
            admitted += status == 200
            until = until if status == 200 else min(until, time.monotonic() + _LIMITED_SECONDS)
        return admitted

    admitted = sum(await asyncio.gather(*map(press, nodes * 8)))
    allowed = int(rpm * (1 + (time.monotonic() - began) / 60))
    measured = f"{admitted:,} of {allowed:,} allowed: {admitted / allowed - 1:+.1%}"
    return f"| Requests admitted under `rpm: {rpm}` | At most 5% over | {measured} |"


async def _frozen(session: ClientSession, nodes: list[Server], valkey: Valkey) -> str:
    before = await _steady_load(session, nodes)
    os.kill(valkey.pid, signal.SIGSTOP)
    try:
        frozen = await _steady_load(session, nodes)
    finally:
        os.kill(valkey.pid, signal.SIGCONT)
    after = await _steady_load(session, nodes)
    failures = sum(each.status != 200 for each in before + frozen + after)
    phases = before, frozen[:_FROZEN_RATE], frozen[_FROZEN_RATE:], after
    usual, first, later, thawed = (p99([each.milliseconds for each in phase]) for phase in phases)
    return (
        f"| With Valkey frozen, at {_FROZEN_RATE} requests a second, half of them new"
        f" | No failure, and a normal p99 within 1 s | {failures} failures. p99 is {usual:.1f} ms before,"
        f" {first:.0f} ms in the first second, {later:.1f} ms from then on, and {thawed:.1f} ms once thawed |"
    )


async def _steady_load(session: ClientSession, nodes: list[Server]) -> list[Outcome]:
    hit, miss, tag = call_named("hit-1k"), call_named("miss-1k"), new_tag()
    began, calls = time.monotonic(), []
    for number in range(_FROZEN_RATE * _PHASE_SECONDS):
        due = began + number / _FROZEN_RATE
        await asyncio.sleep(due - time.monotonic())
        call = miss.numbered(tag, number) if number % 2 else hit
        calls.append(asyncio.create_task(ask(session, nodes[number % 3], call, due)))
    return await asyncio.gather(*calls)
