"""Every feature at once, at a fixed rate, for long enough to show growth."""

import asyncio
import random
import socket
import time
from collections.abc import Awaitable, Callable
from contextlib import ExitStack
from pathlib import Path

import aiohttp

from . import everything, flatness, rig, rudeness, visits
from .chores import Operator, metrics
from .visits import Caller
from .witness import RefusedError, Witness, WrongReplyError

Visit = Callable[[Caller], Awaitable[None]]
_MIX: dict[Visit, int] = {
    visits.any_api: 500,
    visits.all_at_once: 40,
    visits.similar: 100,
    visits.structured: 80,
    visits.embeddings: 80,
    visits.stored_response: 40,
    visits.document: 10,
    visits.over_a_limit: 30,
    rudeness.leaving: 100,
    rudeness.not_sending: 19,
    rudeness.not_reading: 1,
}
_SAMPLES = 200
_JUDGED_FROM = 300  # seconds; a shorter run is all warm-up
_SHOWN = ("requests_total", "departures_total", "retries_total", "hedges_total", "memory_evictions_total")
_SHOWN += ("disk_hits_total", "disk_bytes", "shared_hits_total", "canary_rolled_back")


def run(folder: Path, seconds: float, rate: float, workers: int) -> list[str]:
    with ExitStack() as running:
        upstream = running.enter_context(rig.running_upstream(folder, "faulty_upstream"))
        valkey = running.enter_context(rig.running_valkey(folder)) if workers > 1 else None
        collector = running.enter_context(socket.socket())
        collector.bind(("127.0.0.1", 0))  # and never listens
        parts = upstream, collector.getsockname()[1], valkey
        gateway = running.enter_context(rig.running_gateway(folder, everything.settings(*parts), workers))

        def write_edition(number: int) -> None:
            rig.write_settings(folder, everything.settings(*parts, number))

        return asyncio.run(_Soak(gateway, seconds, rate).run(write_edition)) + gateway.faults()


class _Soak:
    def __init__(self, gateway: rig.Gateway, seconds: float, rate: float) -> None:
        self._gateway, self._seconds, self._rate = gateway, seconds, rate
        self._witness = Witness()
        self._samples: list[rig.Sample] = []

    async def run(self, write_edition: Callable[[int], None]) -> list[str]:
        connections = aiohttp.TCPConnector(limit=0, keepalive_timeout=1)
        patience = aiohttp.ClientTimeout(total=90)
        async with aiohttp.ClientSession(
            self._gateway.url, connector=connections, timeout=patience
        ) as session:
            operator = Operator(session, write_edition)
            async with asyncio.TaskGroup() as group:
                group.create_task(self._every(min(5, self._seconds / 3), operator.next_chore))
                group.create_task(self._every(max(0.5, self._seconds / _SAMPLES), self._sample))
                await self._call(session, group)
            counts = await _at_rest(session)
        print(f"At rest: {self._gateway.sample()}\nOperator: {dict(operator.done)}")
        print("Metrics:", {name: int(counts[name]) for name in _SHOWN})
        left = ["flights are left"] * bool(counts["flights"])
        return self._judge_replies() + self._judge_growth() + operator.faults + left

    async def _call(self, session: aiohttp.ClientSession, group: asyncio.TaskGroup) -> None:
        chance = random.Random(3)

        async def begin_visit() -> None:
            visit = chance.choices(list(_MIX), list(_MIX.values()))[0]
            tenant, own_chance = chance.choice(everything.TENANTS), random.Random(chance.random())
            group.create_task(
                self._visit(visit, Caller(session, self._gateway.port, self._witness, own_chance, tenant))
            )

        await self._every(1 / self._rate, begin_visit)

    async def _every(self, gap: float, act: Callable[[], Awaitable[None]]) -> None:
        began = time.monotonic()
        for turn in range(round(self._seconds / gap)):
            await asyncio.sleep(began + turn * gap - time.monotonic())
            await act()

    async def _visit(self, visit: Visit, caller: Caller) -> None:
        outcome = "good"
        try:
            await visit(caller)
        except RefusedError:
            outcome = "refused"
        except (WrongReplyError, aiohttp.ClientError, OSError, LookupError, ValueError, TypeError) as error:
            outcome = "wrong"
            self._witness.wrong.append(f"{visit.__name__}: {type(error).__name__}: {error}")
            print(self._witness.wrong[-1], flush=True)
        self._witness.outcomes[visit.__name__, outcome] += 1

    async def _sample(self) -> None:
        self._samples.append(await asyncio.to_thread(self._gateway.sample))
        if len(self._samples) % 10 == 0:
            print(f"{self._witness.outcomes.total():7} visits  {self._samples[-1]}", flush=True)

    def _judge_replies(self) -> list[str]:
        faults = self._witness.wrong[:10]
        print(
            f"Cache-Status: {dict(self._witness.cache.most_common())}\n\n| Visit | Good | Refused | Wrong |"
        )
        for visit in _MIX:
            good, refused, wrong = (
                self._witness.outcomes[visit.__name__, end] for end in ("good", "refused", "wrong")
            )
            print(f"| {visit.__name__} | {good} | {refused} | {wrong} |")
            if visit is not visits.over_a_limit and refused > 10 + good / 4:
                faults.append(f"{visit.__name__} was refused more often than the planned faults explain")
        return faults

    def _judge_growth(self) -> list[str]:
        if self._seconds < _JUDGED_FROM:
            print("\nThe run was too short to judge growth.")
            return []
        print("\n| Measure | After warm-up | At the end | Allowed growth |")
        trends = flatness.trends(self._samples)
        for trend in trends:
            print(f"| {trend.name} | {trend.early:,.1f} | {trend.late:,.1f} | {trend.allowed:,.1f} |")
        return [f"{trend.name} grew" for trend in trends if trend.grows]


async def _at_rest(session: aiohttp.ClientSession) -> dict[str, float]:
    for _ in range(100):
        if not (counts := await metrics(session))["flights"]:
            break
        await asyncio.sleep(0.2)
    return counts
