"""Work that is done once for all who want it at the same time, and goes on if one of them leaves."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable
from functools import partial
from typing import Generic, TypeVar

from warmgate.core.errors import ApiError

V = TypeVar("V")

MAX_UNDER_WAY = 256


class SharedWork(Generic[V]):
    def __init__(self) -> None:
        self._running: dict[Hashable, asyncio.Future[V]] = {}

    def __contains__(self, key: Hashable) -> bool:
        return key in self._running

    async def result(self, key: Hashable, work: Callable[[], Awaitable[V]]) -> V:
        # Ended work is listed until its callback runs. Whoever asks again must not spin on its result.
        if (task := self._running.get(key)) is None or task.done():
            if len(self._running) >= MAX_UNDER_WAY:
                message = "Too many documents are being read or searched. Try again shortly."
                raise ApiError(503, "overloaded", message, headers=b"retry-after: 1\r\n")
            task = self._running[key] = asyncio.ensure_future(work())
            task.add_done_callback(partial(self._end, key))
        return await asyncio.shield(task)

    async def close(self) -> None:
        for task in self._running.values():
            task.cancel()
        if self._running:
            await asyncio.wait(self._running.values())

    def _end(self, key: Hashable, task: asyncio.Future[V]) -> None:
        if self._running.get(key) is task:
            del self._running[key]
        if not task.cancelled():
            task.exception()  # everyone who was to hear of it may have left
