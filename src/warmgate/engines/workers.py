"""A bounded queue of blocking generations, read from the event loop."""

import asyncio
import threading
from collections.abc import AsyncGenerator, Callable, Generator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from warmgate.core.errors import ApiError
from warmgate.engines.chat_reply import Piece


class Workers:
    def __init__(self, running: int, waiting: int) -> None:
        self._threads = asyncio.Semaphore(running)
        self._pool = ThreadPoolExecutor(running)
        self._free_places = running + waiting

    async def run(self, pieces: Generator[Piece]) -> AsyncGenerator[Piece]:
        """Yield `pieces` from a thread. Closing this generator abandons them, started or not."""
        if not self._free_places:
            raise ApiError(503, "overloaded", "The local model's queue is full. Try again shortly.")
        self._free_places -= 1
        abandoned = threading.Event()
        try:
            # No bound is needed: an answer cannot outgrow the model's context.
            arrivals: asyncio.Queue[Piece | None] = asyncio.Queue()
            job = await self._start(pieces, arrivals, abandoned)
            while (piece := await arrivals.get()) is not None:
                yield piece
            job.result()
        finally:
            abandoned.set()
            self._free_places += 1

    async def _start(
        self, pieces: Generator[Piece], arrivals: asyncio.Queue[Piece | None], abandoned: threading.Event
    ) -> asyncio.Future[None]:
        loop = asyncio.get_running_loop()

        def finish(job: asyncio.Future[None]) -> None:
            self._threads.release()
            arrivals.put_nowait(None)
            # Marks a failure as seen, for when the caller has left.
            job.exception()

        # Waiting here rather than in the pool lets a caller who leaves drop out of the queue.
        await self._threads.acquire()
        job = loop.run_in_executor(
            self._pool,
            _pump,
            pieces,
            lambda piece: loop.call_soon_threadsafe(arrivals.put_nowait, piece),
            abandoned,
        )
        job.add_done_callback(finish)
        return job


def _pump(pieces: Generator[Piece], deliver: Callable[[Piece], object], abandoned: threading.Event) -> None:
    with closing(pieces):
        for piece in pieces:
            if abandoned.is_set():
                return
            deliver(piece)
