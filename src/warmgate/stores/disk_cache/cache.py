"""The disk cache as its callers see it. Only `close` blocks, and no method touches the disk."""

import builtins
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from pathlib import Path
from typing import Any

from warmgate.core.labels import Selector
from warmgate.stores.disk_cache.backlog import Backlog, Get, Hottest, Listing, Pin, Purge
from warmgate.stores.disk_cache.codec import PINNED
from warmgate.stores.disk_cache.files import Files
from warmgate.stores.disk_cache.key_filter import KeyFilter
from warmgate.stores.disk_cache.records import Cursor, DiskStats, Listed, Page, Record, Use
from warmgate.stores.disk_cache.worker import Worker

MAX_RECORD_BYTES = 16 << 20
MIN_BUFFER_BYTES = 3 << 20
MAX_LISTED = 10_000
ABOVE_ALL = Cursor(2 * PINNED, 0)


class DiskCache:
    def __init__(
        self,
        folder: Path,
        max_bytes: int,
        clock: Callable[[], float] = time.time,
        buffer_bytes: int = 48 << 20,
    ) -> None:
        """`buffer_bytes` is the memory for queued writes and SQLite's pages."""
        buffer_bytes = max(buffer_bytes, MIN_BUFFER_BYTES)
        self._max_bytes = max_bytes
        self._keys = KeyFilter()
        self._backlog = Backlog(self._keys, min(max_bytes // 16, MAX_RECORD_BYTES), buffer_bytes * 2 // 3)
        self.might_hold = self._backlog.might_hold
        self._worker = Worker(Files(folder), max_bytes, buffer_bytes // 4, self._keys, self._backlog, clock)
        self._thread = threading.Thread(target=self._worker.run, name="warmgate-disk", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def close(self) -> None:
        """Write what is queued, and wait for that."""
        self._backlog.close()
        if self._thread.ident is None:
            self.start()
        self._thread.join()

    def put(self, record: Record) -> None:
        """Replace the key's record, pin and frequency included. If this is dropped, so is the older one."""
        self._backlog.put(record)

    def get(self, key: bytes) -> Future[Record | None]:
        read = Get(key, running_future())
        if self.might_hold(key):
            self._backlog.ask(read)
        else:
            read.future.set_result(None)
        return read.future

    def hottest(self, cursor: Cursor | None = None) -> Future[Page]:
        """Pinned records, then the most used, then the newest. Pass each page's cursor for the next."""
        read = Hottest(cursor or ABOVE_ALL, running_future())
        self._backlog.ask(read)
        return read.future

    def purge(self, selector: Selector) -> Future[int]:
        """Resolves once no restart can undo it, and fails with OSError if that cannot be promised."""
        command = Purge(selector, running_future())
        self._backlog.submit(command)
        return command.future

    def set_pinned(self, selector: Selector, pinned: bool) -> Future[int]:
        command = Pin(selector, pinned, running_future())
        self._backlog.submit(command)
        return command.future

    def list(self, selector: Selector, limit: int) -> Future[builtins.list[Listed]]:
        """Live records, oldest first, as of this call."""
        command = Listing(selector, min(limit, MAX_LISTED), running_future())
        self._backlog.submit(command)
        return command.future

    def note_use(self, uses: Sequence[Use]) -> None:
        self._backlog.note_use(uses)

    def footprint(self) -> int:
        """The bytes of memory that the Bloom filter takes."""
        return self._keys.footprint()

    def stats(self) -> DiskStats:
        worker, dropped = self._worker, self._backlog.dropped_writes
        return DiskStats(
            *worker.status, worker.entries, worker.file_bytes, self._max_bytes, dropped, worker.damaged_reads
        )


def has_files(folder: Path) -> bool:
    return Files(folder).database.exists()


def running_future() -> Future[Any]:
    """One that cannot be cancelled, so that a caller who leaves never stops a purge."""
    future: Future[Any] = Future()
    future.set_running_or_notify_cancel()
    return future
