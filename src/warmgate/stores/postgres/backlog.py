"""Rows on their way to PostgreSQL. They go at once, in order and in batches, and wait out an outage."""

import asyncio
import logging
from collections import deque
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Generic, TypeVar

from warmgate.core.tasks import Tasks
from warmgate.core.units import MB
from warmgate.stores.postgres.database import Database
from warmgate.stores.postgres.errors import PostgresError

T = TypeVar("T")

logger = logging.getLogger("warmgate")

_BATCH_ROWS, _BATCH_BYTES = 1000, 4 * MB
_RETRY_SECONDS = 0.5
_CLOSING_SECONDS = 5.0


class Backlog(Generic[T]):
    """`write` raises PostgresError, and must do no harm if it is given a batch twice."""

    def __init__(
        self, database: Database, write: Callable[[list[T]], Awaitable[None]], room: int, what: str
    ) -> None:
        self.is_failing = False
        self._database, self._write, self._room, self._what = database, write, room, what
        self._rows: deque[tuple[T, int]] = deque()
        self._added = self._written = 0
        self._waiters: deque[tuple[int, asyncio.Future[None]]] = deque()  # each for a count of rows
        self._has_overflowed = self._has_complained = False
        self._is_awake = asyncio.Event()
        self._tasks = Tasks()
        self._tasks.spawn(self._run())
        database.watchers.append(lambda is_up: self._is_awake.set())

    def add(self, row: T, size: int) -> None:
        if size <= self._room:
            self._room -= size
            self._added += 1
            self._rows.append((row, size))
            if not self.is_failing:
                self._is_awake.set()
        elif not self._has_overflowed:
            self._has_overflowed = True
            logger.error("Too many %s wait for PostgreSQL, so new ones are not kept.", self._what)

    def written(self) -> asyncio.Future[None] | None:
        """Done when the rows so far are written, or have failed. None if there is nothing to wait for."""
        if not self._rows or self.is_failing or not self._database.is_up:
            return None
        if not self._waiters or self._waiters[-1][0] != self._added:
            self._waiters.append((self._added, asyncio.get_running_loop().create_future()))
        return self._waiters[-1][1]

    async def flush(self) -> bool:
        """False if some of the rows so far are still unwritten."""
        goal = self._added
        if (written := self.written()) is not None:
            await asyncio.shield(written)
        return self._written >= goal

    async def close(self) -> None:
        self.is_failing = False
        self._is_awake.set()
        with suppress(TimeoutError):
            await asyncio.wait_for(self.flush(), _CLOSING_SECONDS)
        await self._tasks.close()
        self._release(self._added)
        if self._rows:
            logger.error("%d %s did not reach PostgreSQL, and are lost.", len(self._rows), self._what)

    async def _run(self) -> None:
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(_RETRY_SECONDS if self._rows else None):
                    await self._is_awake.wait()
            self._is_awake.clear()
            try:
                while self._rows:
                    await self._write_a_batch()
                self._has_overflowed = self._has_complained = False
            except PostgresError as error:
                # An outage is known by the second failure, and logged by the database.
                if self.is_failing and self._database.is_up and not self._has_complained:
                    self._has_complained = True
                    logger.error("Cannot write %s: %s. They wait in memory.", self._what, error)
                self.is_failing = True
                self._release(self._added)

    async def _write_a_batch(self) -> None:
        batch: list[T] = []
        total = 0
        for row, size in self._rows:
            if len(batch) == _BATCH_ROWS or total >= _BATCH_BYTES:
                break
            batch.append(row)
            total += size
        await self._write(batch)
        for _ in batch:
            self._rows.popleft()
        self._room += total
        self._written += len(batch)
        self.is_failing = False
        self._release(self._written)

    def _release(self, count: int) -> None:
        while self._waiters and self._waiters[0][0] <= count:
            self._waiters.popleft()[1].set_result(None)
