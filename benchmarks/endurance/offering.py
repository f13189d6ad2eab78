"""Calls at a fixed rate, whatever comes back, each timed from the moment that it was due."""

import asyncio
import itertools
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from .line import Line

PATIENCE = 5  # seconds, after which a caller hangs up


@dataclass
class Outcomes:
    """Seconds taken, by `served`, `refused`, `dropped`, `gave up` or `wrong`."""

    times: defaultdict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    offered_per_second: float = 0

    def share(self, outcome: str) -> float:
        return len(self.times[outcome]) / sum(map(len, self.times.values()))

    def milliseconds(self, outcome: str, percentile: int) -> float:
        times = sorted(self.times[outcome]) or [0]
        return times[len(times) * percentile // 100] * 1000


@dataclass
class Crowd:
    """Like an SDK, it takes an idle connection if it has one, and otherwise opens another."""

    port: int
    model: str
    translated: bool
    _idle: list[Line] = field(default_factory=list)
    _orders: Iterator[int] = field(default_factory=itertools.count)

    async def offer(self, rate: float, seconds: float) -> Outcomes:
        outcomes, began, count = Outcomes(), time.monotonic(), max(1, round(rate * seconds))
        async with asyncio.TaskGroup() as group:
            for number in range(count):
                due = began + number / rate
                if (early := due - time.monotonic()) > 0:
                    await asyncio.sleep(max(early, 0.001))  # uvloop's timers count whole milliseconds
                group.create_task(self._timed_call(due, outcomes))
            outcomes.offered_per_second = count / max(seconds, time.monotonic() - began)
        while self._idle:
            self._idle.pop().close()
        return outcomes

    async def capacity(self, seconds: float, callers: int = 4) -> float:
        """Calls served a second, when each caller waits for its answer."""
        outcomes, began = Outcomes(), time.monotonic()

        async def keep_calling() -> None:
            while time.monotonic() - began < seconds:
                await self._timed_call(time.monotonic(), outcomes)

        await asyncio.gather(*(keep_calling() for _ in range(callers)))
        return len(outcomes.times["served"]) / (time.monotonic() - began)

    async def _timed_call(self, due: float, outcomes: Outcomes) -> None:
        try:
            async with asyncio.timeout(PATIENCE):
                outcome = await self._call()
        except TimeoutError:
            outcome = "gave up"
        except ConnectionError:
            outcome = "dropped"
        outcomes.times[outcome].append(time.monotonic() - due)

    async def _call(self) -> str:
        line, order = self._idle.pop() if self._idle else await Line.to(self.port), next(self._orders)
        try:
            status = await line.ask(
                "messages" if self.translated else "chat", self.model, order, stream=self.translated
            )
        except asyncio.CancelledError:
            line.close()
            raise
        if line.is_reusable:
            self._idle.append(line)
        else:
            line.close()
        if status in (429, 503) and b"retry-after" in line.headers:
            return "refused"
        if not status:
            return "dropped"
        body = line.body
        is_whole = b"message_stop" in body[-100:] or not self.translated
        if status == 200 and is_whole and b"order %d." % order in body:
            return "served"
        print(f"Order {order} got {status} {line.headers} {body[:200]!r}")
        return "wrong"
