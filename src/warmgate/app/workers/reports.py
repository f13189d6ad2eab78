"""Asks every worker for its figures, and makes one report of them. A worker that is late is left out."""

import asyncio
import os
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import Any

from warmgate.app.workers.channel import ChannelClosedError, Handler
from warmgate.app.workers.worker import Worker
from warmgate.core.errors import SetupError
from warmgate.telemetry.live.merging import merged_requests, merged_traffic
from warmgate.telemetry.metrics.exposition import counter, gauge
from warmgate.telemetry.metrics.merging import MergedMetrics

_PATIENCE_SECONDS = 2.0
_STATES = ("ready", "starting", "silent", "stopping", "down")


class Reports:
    def __init__(self, count: int, workers: Mapping[int, Worker]) -> None:
        self.restarts: Counter[int] = Counter()
        self._count, self._workers = count, workers
        self._metrics = MergedMetrics(time.time())

    def handlers(self) -> dict[str, Handler]:
        return {
            "metrics": self._scrape,
            "traffic": self._traffic,
            "requests": self._requests,
            "diagnosis": self._diagnosis,
        }

    async def collect_metrics(self) -> None:
        await self._ask_all("metrics", None, self._take_metrics)

    def forget(self, worker: Worker) -> None:
        self._metrics.forget(worker)

    def _take_metrics(self, worker: Worker, text: str) -> None:
        if self._workers.get(worker.number) is worker:  # or its counts would be added a second time
            self._metrics.take(worker, text)

    async def _scrape(self, _: None) -> str:
        await self.collect_metrics()
        awake = [each for each in self._workers.values() if not each.is_silent]
        return "".join((*self._metrics.lines(awake), *self._own_lines()))

    def _own_lines(self) -> Iterator[str]:
        states = Counter(map(self._state_of, range(self._count)))
        yield from gauge("workers", "This host's workers in each state.", "state").lines(
            ((state,), states[state]) for state in _STATES
        )
        yield from counter("worker_restarts", "Workers that were started again.").value(self.restarts.total())

    async def _traffic(self, window: str) -> object:
        return merged_traffic(list((await self._gather("traffic", window)).values()))

    async def _requests(self, question: dict[str, Any]) -> object:
        return merged_requests(await self._gather("requests", question["kind"]), question["most"])

    async def _diagnosis(self, _: None) -> object:
        views = await self._gather("diagnosis", None)
        workers = [
            {
                "number": number,
                "id": self._workers[number].pid if number in self._workers else None,
                "state": self._state_of(number),
                "restarts": self.restarts[number],
                "view": views.get(number),
            }
            for number in range(self._count)
        ]
        return {"id": os.getpid(), "workers": workers}

    def _state_of(self, number: int) -> str:
        return self._workers[number].state if number in self._workers else "down"

    async def _gather(self, topic: str, question: object) -> dict[int, Any]:
        answers: dict[int, Any] = {}
        await self._ask_all(topic, question, lambda worker, answer: answers.update({worker.number: answer}))
        return answers

    async def _ask_all(self, topic: str, question: object, take: Callable[[Worker, Any], None]) -> None:
        """Each answer is taken as it comes, so a worker's are taken in the order in which it gave them."""

        async def ask(worker: Worker) -> None:
            with suppress(TimeoutError, ChannelClosedError, SetupError):
                async with asyncio.timeout(_PATIENCE_SECONDS):
                    answer = await worker.channel.ask(topic, question)
                if answer is not None:
                    take(worker, answer)

        awake = [each for each in self._workers.values() if each.is_ready and not each.is_silent]
        await asyncio.gather(*map(ask, awake))
