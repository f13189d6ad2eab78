"""A process's chain in PostgreSQL. The writer's thread seals the lines, and the event loop sends them."""

import asyncio
import errno
from collections.abc import Callable, Coroutine, Sequence
from typing import Any

from warmgate.core.units import MB
from warmgate.stores.postgres.audit import AuditTables, Chain, Line
from warmgate.stores.postgres.errors import PostgresError
from warmgate.telemetry.audit.chain import ORIGIN, sealed
from warmgate.telemetry.audit.entries import event_entry

_PRUNE_EVERY_BYTES = 1 * MB


class LogTable:
    """A Place, and its Log. Entries that are offered again make the same lines."""

    records_per_write = 256

    def __init__(self, tables: AuditTables, name: str, loop: asyncio.AbstractEventLoop) -> None:
        self._tables, self._name, self._loop = tables, name, loop
        self.last = ORIGIN
        self._opening: list[bytes] = []  # it goes with the first write that succeeds
        self._bytes = 0
        self._pruned_at: int | None = None

    def __str__(self) -> str:
        return "PostgreSQL"

    def open(self, wall: Callable[[], float]) -> "LogTable":
        self._opening = [event_entry("start", wall(), chain=self._name)]
        return self

    def append(self, entries: Sequence[bytes]) -> None:
        last, size, lines = self.last, self._bytes, []
        for entry in (*self._opening, *entries):
            last, line = sealed(last, entry)
            lines.append(Line(last.seq, size, line[:-1].decode()))
            size += len(line) - 1
        self._wait(self._tables.append(Chain(self._name, self.last.seq + 1, *last, is_open=True), lines))
        self.last, self._bytes, self._opening = last, size, []

    def commit(self, is_open: bool = True, lost: int = 0) -> None:
        if not is_open:
            self._wait(self._tables.close_chain(self._name, lost))

    def rotate_if_over(self, size: int, keep_files: int) -> None:
        if self._pruned_at is None or self._bytes - self._pruned_at >= min(size, _PRUNE_EVERY_BYTES):
            # First, so that pruning that keeps failing does not hold up the records.
            self._pruned_at = self._bytes
            self._wait(self._tables.prune(min(size * keep_files, 2**62)))

    def close(self) -> None:
        """The database is the cluster's."""

    def _wait(self, work: Coroutine[Any, Any, None]) -> None:
        try:
            asyncio.run_coroutine_threadsafe(work, self._loop).result()
        except PostgresError as error:
            raise OSError(errno.EIO, str(error)) from None
