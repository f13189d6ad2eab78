"""The work that callers have queued for the disk thread.

- Jobs run in the order of the calls. Reads go ahead of them, and `current` lays the jobs over their answers.
- A job leaves `jobs` only after the database shows it, so there is no moment when neither does.
- A write that is dropped leaves a marker that removes the key's older row. If even the markers overflow,
  the backlog stops accepting, and the thread discards the files.
- The lock is never held during I/O.
"""

import threading
from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field

from warmgate.core.labels import Selector
from warmgate.stores.disk_cache.key_filter import KeyFilter
from warmgate.stores.disk_cache.records import Cursor, Listed, Page, Queued, Record, Use

RECORD_OVERHEAD_BYTES = 400
MAX_MARKERS = 100_000
MAX_USES = 500_000
MAX_JOBS = 1024
MAX_READS = 1024


@dataclass(slots=True)
class Batch:
    records: dict[bytes, Queued | None] = field(default_factory=dict)
    size: int = 0
    markers: int = 0
    uses: list[Use] = field(default_factory=list)


@dataclass(slots=True)
class Purge:
    selector: Selector
    future: Future[int]


@dataclass(slots=True)
class Pin:
    selector: Selector
    pinned: bool
    future: Future[int]


@dataclass(slots=True)
class Listing:
    selector: Selector
    limit: int
    future: Future[list[Listed]]


@dataclass(slots=True)
class Get:
    key: bytes
    future: Future[Record | None]


@dataclass(slots=True)
class Hottest:
    cursor: Cursor
    future: Future[Page]


Command = Purge | Pin | Listing
Read = Get | Hottest


def decline(request: Command | Read, reason: str) -> None:
    """Answer as a cache that holds nothing would. A purge cannot claim that, so it fails."""
    match request:
        case Purge():
            request.future.set_exception(OSError(f"the purge is not recorded on disk: {reason}"))
        case Pin():
            request.future.set_result(0)
        case Listing():
            request.future.set_result([])
        case Get():
            request.future.set_result(None)
        case Hottest():
            request.future.set_result(Page([], None))


class Backlog:
    def __init__(self, keys: KeyFilter, max_record_bytes: int, max_queued_bytes: int) -> None:
        self._max_queued_bytes = max_queued_bytes
        self.wake_at_bytes = max_queued_bytes // 4
        self._keys = keys
        self._max_record_bytes = max_record_bytes
        self._lock = threading.Lock()
        self._open = Batch()
        self._unwritten: tuple[dict[bytes, Queued | None], ...] = (self._open.records,)
        self._size = self._markers = self._uses = 0
        self.jobs: tuple[Batch | Command, ...] = ()
        self.reads: deque[Read] = deque()
        self.wake = threading.Event()
        self.accepting = True
        self.closing = False
        self.dropped_writes = 0

    def put(self, record: Record) -> None:
        key, value, expires_at, cost, (tenant, model, chain), frequency, pinned = record
        size = len(value) + RECORD_OVERHEAD_BYTES
        with self._lock:
            if (
                not self.accepting
                or size > self._max_record_bytes
                or self._size + size > self._max_queued_bytes
            ):
                self._drop(key)
                return
            batch = self._open
            batch.records[key] = Queued(key, value, expires_at, cost, tenant, model, chain, frequency, pinned)
            batch.size += size
            self._size += size
        if batch.size - size < self.wake_at_bytes <= batch.size:
            self.wake.set()

    def _drop(self, key: bytes) -> None:
        self.dropped_writes += 1
        if not self.might_hold(key):
            return
        if key not in self._open.records:
            self._open.markers += 1
            self._markers += 1
        self._open.records[key] = None
        if self._markers > MAX_MARKERS:
            self.accepting = False

    def might_hold(self, key: bytes) -> bool:
        # The queue comes first: a key enters the filter before it leaves the queue.
        for records in self._unwritten:
            if key in records:
                return self.accepting
        return self._keys.lanes_of(key) != 0 and self.accepting

    def note_use(self, uses: Sequence[Use]) -> None:
        with self._lock:
            if self.accepting:
                taken = uses[: MAX_USES - self._uses]
                self._open.uses += taken
                self._uses += len(taken)

    def submit(self, command: Command) -> None:
        with self._lock:
            refusal = "it is closed" if self.closing else "it is busy" if len(self.jobs) >= MAX_JOBS else ""
            if not refusal:
                self._seal()
                self.jobs += (command,)
        if refusal:
            decline(command, refusal)
        self.wake.set()

    def ask(self, read: Read) -> None:
        with self._lock:
            is_queued = self.accepting and not self.closing and len(self.reads) < MAX_READS
            if is_queued:
                self.reads.append(read)
        if is_queued:
            self.wake.set()
        else:
            decline(read, "it is busy")

    def current(self, key: bytes, stored: Record | None) -> Record | None:
        """What the key will hold once every queued job has run."""
        record = stored
        with self._lock:
            jobs = (*self.jobs, self._open)
        for job in jobs:
            if isinstance(job, Batch):
                if key in job.records:
                    queued = job.records[key]
                    record = None if queued is None else queued.record()
            elif record and not isinstance(job, Listing) and job.selector.matches(key, record.label):
                record = record._replace(pinned=job.pinned) if isinstance(job, Pin) else None
        return record

    def seal_if(self, is_due: bool) -> None:
        """Turn the open batch into a job, if its time has come or it has grown large."""
        with self._lock:
            if len(self.jobs) < MAX_JOBS and (is_due or self._open.size >= self.wake_at_bytes):
                self._seal()

    def _seal(self) -> None:
        if self._open.records or self._open.uses:
            self.jobs += (self._open,)
            self._open = Batch()
            self._unwritten += (self._open.records,)

    def finish_job(self) -> None:
        with self._lock:
            job, self.jobs = self.jobs[0], self.jobs[1:]
            if isinstance(job, Batch):
                self._unwritten = self._unwritten[1:]
                self._size -= job.size
                self._markers -= job.markers
                self._uses -= len(job.uses)

    def count_dropped(self, writes: int) -> None:
        with self._lock:
            self.dropped_writes += writes

    def stop_accepting(self) -> None:
        with self._lock:
            self.accepting = False
            self._seal()

    def close(self) -> None:
        with self._lock:
            self._seal()
            self.closing = True
        self.wake.set()
