"""Hands jobs to a bounded number of worker processes."""

import asyncio
from collections.abc import Callable, Sequence
from typing import TypeVar, TypeVarTuple, cast

from warmgate.documents.structure import DocumentError
from warmgate.documents.workers.process import Process

Result = TypeVar("Result")
Arguments = TypeVarTuple("Arguments")

_PRELOADED = ("warmgate.documents.jobs",)
_IDLE_SECONDS = 600.0


class Workers:
    """Up to `count` jobs run at once, each within `seconds` and `memory` bytes. The rest wait in turn."""

    def __init__(
        self,
        count: int,
        seconds: float,
        memory: int,
        *,
        idle_seconds: float = _IDLE_SECONDS,
        preloaded: Sequence[str] = _PRELOADED,
    ) -> None:
        self._seconds, self._memory, self._preloaded = seconds, memory, preloaded
        self._idle_seconds = idle_seconds
        self._turns = asyncio.Semaphore(count)
        self._idle: dict[Process, asyncio.TimerHandle] = {}
        self._busy: set[Process] = set()
        self._ending: set[asyncio.Future[None]] = set()
        self._closed = False

    def warm(self) -> None:
        """Starts a worker if there is none, so that the next job need not wait for its imports."""
        if not (self._closed or self._idle or self._busy):
            self._rest(self._start())

    async def run(self, function: Callable[[*Arguments], Result], *arguments: *Arguments) -> Result:
        """`function` is at the top of a module. Whatever goes wrong in it is a DocumentError."""
        async with self._turns:
            if self._closed:
                raise DocumentError("server_error", "The gateway is shutting down.")
            process = self._take()
            self._busy.add(process)
            try:
                return cast(Result, await process.run(function, arguments))
            finally:
                self._busy.remove(process)
                if process.is_usable() and not self._closed:
                    self._rest(process)
                else:
                    self._end(process)

    async def close(self) -> None:
        self._closed = True
        for process in (*self._idle, *self._busy):
            self._end(process)
        if self._ending:
            await asyncio.wait(self._ending)

    def _start(self) -> Process:
        return Process(self._seconds, self._memory, self._preloaded)

    def _take(self) -> Process:
        while self._idle:
            # The latest, so that those which a burst started can run out their idle time.
            process, timer = self._idle.popitem()
            timer.cancel()
            if process.is_usable():
                return process
            self._end(process)
        return self._start()

    def _rest(self, process: Process) -> None:
        self._idle[process] = asyncio.get_running_loop().call_later(self._idle_seconds, self._end, process)

    def _end(self, process: Process) -> None:
        if timer := self._idle.pop(process, None):
            timer.cancel()
        ended = process.end()
        self._ending.add(ended)
        ended.add_done_callback(self._ending.discard)
