"""The disk thread: the order of its work, and what it does when the disk fails.

- It alone touches the files. Work goes in short steps, with the waiting reads answered between them.
- After any failure the files lack some overwrite or purge, so they are removed and never read again.
  Until that removal succeeds, no purge is acknowledged.
- A file of a newer format is the exception: it is left alone, and so every purge is refused.
"""

import logging
import os
import sqlite3
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing, suppress

from warmgate.core.labels import Selector
from warmgate.stores.disk_cache.backlog import Backlog, Batch, Get, Listing, Pin, Purge, decline
from warmgate.stores.disk_cache.database import Database
from warmgate.stores.disk_cache.files import DamagedError, Files, NewerFormatError
from warmgate.stores.disk_cache.key_filter import EVERY_LANE, KeyFilter
from warmgate.stores.disk_cache.records import State
from warmgate.stores.disk_cache.store import Store

FLUSH_SECONDS = 0.5
# On a core that it shares with the event loop, it then gives way, but keeps the quarter that it may need.
NICENESS = 5
READS_PER_STEP = 128
# Until the filter is built every write searches every lane, so the building gets more turns.
FIRST_BUILD_STEPS = 16
FIRST_RETRY_SECONDS = 30
LONGEST_RETRY_SECONDS = 3600

# SQLite reports some damaged lengths as a lack of memory, and may quote damaged text in its message.
DISK_FAULTS = (sqlite3.Error, OSError, DamagedError, MemoryError, UnicodeDecodeError)

logger = logging.getLogger("warmgate")


class Worker:
    def __init__(
        self,
        files: Files,
        max_bytes: int,
        page_bytes: int,
        keys: KeyFilter,
        backlog: Backlog,
        clock: Callable[[], float],
    ) -> None:
        self._files = files
        self._max_bytes = max_bytes
        self._page_bytes = page_bytes
        self._keys = keys
        self._backlog = backlog
        self._clock = clock
        self._must_remove = False
        self._is_newer = False
        self._retry_delay = 0.0
        self._retry_at = 0.0
        self._flush_at = 0.0
        self._emptied: int | None = None
        self.status: tuple[State, str] = ("starting", "")
        self.entries = self.file_bytes = self.damaged_reads = 0

    def run(self) -> None:
        if sys.platform == "linux":  # elsewhere it would be the whole process's
            with suppress(OSError):
                os.nice(NICENESS)
        while not self._serve_until_closed():
            if not self._wait_for_retry():
                return
        self._backlog.stop_accepting()
        self.status = ("closed", "")

    def _serve_until_closed(self) -> bool:
        try:
            while self._open_and_serve():
                self._must_remove = True
        except NewerFormatError as error:
            self._is_newer = True
            self._report(self._fail(error))
        except DISK_FAULTS as error:
            self._report(self._fail(error))
        except Exception as error:
            # A fault of our own must not leave callers waiting, nor stale rows behind.
            logger.exception("The disk cache stopped on an unexpected error")
            self._report(self._fail(error))
        else:
            return True
        return False

    def _open_and_serve(self) -> bool:
        """True if a purge of everything asks for new files."""
        if self._must_remove:
            self._remove_files()
        with closing(Database(self._files, self._max_bytes, self._page_bytes)) as database:
            store = Store(database, self._keys, self._backlog, self._clock)
            self._keys.reset(EVERY_LANE if store.table.entries else 0)
            self._measure(store)
            if self.status[0] == "failed":
                logger.warning("The disk cache %s is in service again, empty", self._files.database)
                self._backlog.accepting = True
            self.status = ("ok", "")
            self._serve(store)
        return self._emptied is not None

    def _serve(self, store: Store) -> None:
        work = self._work(store)
        rebuild: Iterator[None] | None = None
        while True:
            for _ in range(1 if self._keys.is_built else FIRST_BUILD_STEPS):
                rebuild = rebuild or self._keys.upkeep(store.database, store.table.entries)
                if rebuild and next(rebuild, True):
                    rebuild = None
                self._answer_reads(store)
            is_idle = next(work, "ended")
            if is_idle == "ended":
                return
            if is_idle and not rebuild and not self._backlog.reads:
                self._backlog.wake.wait(self._flush_at - time.monotonic())
                self._backlog.wake.clear()

    def _work(self, store: Store) -> Iterator[bool | None]:
        """The steps of every job in turn. Yields True when there is nothing to do."""
        backlog = self._backlog
        while not backlog.closing or backlog.jobs or backlog.reads:
            is_due = time.monotonic() >= self._flush_at
            backlog.seal_if(is_due)
            if is_due:
                self._flush_at = time.monotonic() + FLUSH_SECONDS
            had_jobs = bool(backlog.jobs)
            for job in backlog.jobs:
                if isinstance(job, Purge) and job.selector == Selector():
                    self._emptied = store.table.entries
                    return
                yield from self._run(store, job)
            if is_due or had_jobs:
                yield from store.tidy()
                self._measure(store)
            yield not (backlog.jobs or backlog.closing)
        self._check_backlog()

    def _run(self, store: Store, job: Batch | Purge | Pin | Listing) -> Iterator[None]:
        match job:
            case Batch():
                yield from store.write(job)
                store.database.commit()
            case Purge():
                count = yield from store.purge(job.selector)
                self._measure(store)
                job.future.set_result(count)
            case Pin():
                count = yield from store.pin(job.selector, job.pinned)
                job.future.set_result(count)
            case Listing():
                listed = yield from store.describe(job.selector, job.limit)
                self._measure(store)
                job.future.set_result(listed)
        self._backlog.finish_job()

    def _answer_reads(self, store: Store) -> None:
        self._check_backlog()
        # They stay queued until answered, so that a failure on the way declines them with the rest.
        reads = self._backlog.reads
        turn = [reads[index] for index in range(min(len(reads), READS_PER_STEP))]
        records = store.get([read.key for read in turn if isinstance(read, Get)])
        for read in turn:
            if isinstance(read, Get):
                read.future.set_result(records[read.key])
            else:
                read.future.set_result(store.hottest(read.cursor))
            reads.popleft()

    def _check_backlog(self) -> None:
        if not self._backlog.accepting:
            raise OSError("the disk is too slow to keep up with overwritten entries")

    def _measure(self, store: Store) -> None:
        self.entries, self.file_bytes = store.table.entries, self._files.size()
        self.damaged_reads += store.table.damaged_reads
        store.table.damaged_reads = 0

    def _remove_files(self) -> None:
        self._files.remove()
        self._must_remove = False
        self.entries = self.file_bytes = 0
        if self._emptied is not None:
            count, self._emptied = self._emptied, None
            self._keys.reset(0)
            self._acknowledge(count)

    def _acknowledge(self, count: int) -> None:
        job = self._backlog.jobs[0]
        assert isinstance(job, Purge)
        job.future.set_result(count)
        self._backlog.finish_job()

    def _fail(self, error: Exception) -> str:
        self._backlog.stop_accepting()
        self._keys.reset(0)
        self._must_remove, self._emptied, self.entries = True, None, 0
        self._schedule_retry(is_damage(error))
        self._try_removal()
        if self._is_newer:
            return str(error)
        trouble = "it is damaged" if is_damage(error) else "the disk is full or failing"
        return f"{trouble} ({str(error) or type(error).__name__})"

    def _schedule_retry(self, is_damaged: bool) -> None:
        """The first damage is met with new files at once. Anything else waits, and longer each time."""
        now = self._clock()
        if now > self._retry_at + LONGEST_RETRY_SECONDS:
            self._retry_delay = 0
        at_once = is_damaged and not self._retry_delay
        self._retry_delay = min(max(2 * self._retry_delay, FIRST_RETRY_SECONDS), LONGEST_RETRY_SECONDS)
        self._retry_at = now if at_once else now + self._retry_delay

    def _report(self, reason: str) -> None:
        if self.status[0] != "failed":
            logger.error(
                "The disk cache %s is off, serving from memory only: %s", self._files.database, reason
            )
        self.status = ("failed", reason)

    def _try_removal(self) -> str:
        """Why the files are still there, or nothing if they are gone."""
        if self._is_newer:
            return self.status[1]
        try:
            if self._must_remove:
                self._remove_files()
        except OSError as error:
            return f"its files cannot be removed ({error})"
        return ""

    def _wait_for_retry(self) -> bool:
        """False if the cache is closed first."""
        while True:
            is_closing = self._backlog.closing
            self._turn_away()
            if is_closing:
                self._try_removal()
                return False
            if not self._is_newer and self._clock() >= self._retry_at:
                return True
            self._backlog.wake.wait(FLUSH_SECONDS)
            self._backlog.wake.clear()

    def _turn_away(self) -> None:
        while self._backlog.reads:
            decline(self._backlog.reads.popleft(), self.status[1])
        for job in self._backlog.jobs:
            if isinstance(job, Batch):
                self._backlog.count_dropped(len(job.records) - job.markers)
                self._backlog.finish_job()
                continue
            obstacle = self._try_removal()
            if isinstance(job, Purge) and not obstacle:
                job.future.set_result(0)
            else:
                decline(job, obstacle)
            self._backlog.finish_job()


def is_damage(error: Exception) -> bool:
    if isinstance(error, sqlite3.Error):
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        return code not in (
            sqlite3.SQLITE_FULL,
            sqlite3.SQLITE_IOERR,
            sqlite3.SQLITE_CANTOPEN,
            sqlite3.SQLITE_BUSY,
        )
    return not isinstance(error, OSError)
