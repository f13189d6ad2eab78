"""Sends requests on a timetable that takes no notice of the replies."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from time import perf_counter
from typing import NamedTuple

from warmgate.cli.loading.endpoint import Outcome
from warmgate.cli.loading.workload import Call

NOT_SENT = "not sent"
# The loop's timers count whole milliseconds.
_SHORTEST_SLEEP = 0.001
# Replies are read between bursts, or catching up would add to the latency of those under way.
_LONGEST_BURST = 16


class Step(NamedTuple):
    percent: float
    rate: float
    seconds: float

    @property
    def requests(self) -> int:
        return max(1, round(self.rate * self.seconds))


class Arrivals(NamedTuple):
    send: Callable[[Call, float], Awaitable[Outcome]]
    calls: Iterator[Call]
    timeout: float
    max_open: int

    async def run(self, step: Step) -> list[Outcome]:
        """Returns when the last reply is in, so that a step leaves no backlog to the next."""
        outcomes: list[Outcome] = []

        async def send(call: Call, due: float) -> None:
            outcomes.append(await self.send(call, due))

        start = perf_counter()
        async with asyncio.TaskGroup() as group:
            for number in range(step.requests):
                call, due = next(self.calls), start + number / step.rate
                if number % _LONGEST_BURST == 0:
                    await asyncio.sleep(0)
                while (wait := due - perf_counter()) > 0:  # noqa: ASYNC110 (a timer may fire early)
                    await asyncio.sleep(max(wait, _SHORTEST_SLEEP))
                if -wait >= self.timeout:
                    why = "the load generator was too far behind"
                elif number - len(outcomes) >= self.max_open:
                    why = f"{self.max_open:,} requests were already waiting; see --max-open"
                else:
                    group.create_task(send(call, due))
                    continue
                outcomes.append(Outcome(call.kind, due, -wait, self.timeout, error=NOT_SENT, detail=why))
        return outcomes
