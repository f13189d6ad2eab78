"""An open database, and what each kind of job and read does to it."""

from collections.abc import Callable, Generator, Iterator, Sequence

from warmgate.core.labels import Selector
from warmgate.stores.disk_cache.backlog import RECORD_OVERHEAD_BYTES, Backlog, Batch
from warmgate.stores.disk_cache.database import Database
from warmgate.stores.disk_cache.eviction import Evictor
from warmgate.stores.disk_cache.key_filter import KeyFilter
from warmgate.stores.disk_cache.records import Cursor, Listed, Page, Queued, Record
from warmgate.stores.disk_cache.table import HEAT_CHANGE_BYTES, Table

# Short steps hold the GIL briefly. Long ones ask for it less often, and so catch up with a backlog.
ROWS_PER_STEP = 512
ROWS_PER_STEP_WHEN_BEHIND = 2048
PAGE_ROWS = 256
PAGE_VALUE_BYTES = 1 << 20


class Store:
    def __init__(
        self, database: Database, keys: KeyFilter, backlog: Backlog, clock: Callable[[], float]
    ) -> None:
        self.database = database
        self.table = Table(database, keys)
        self._evictor = Evictor(self.table)
        self._backlog = backlog
        self._clock = clock

    def get(self, keys: Sequence[bytes]) -> dict[bytes, Record | None]:
        found = self.table.find(keys)
        return {key: self._live(key, found.get(key)) for key in keys}

    def hottest(self, cursor: Cursor) -> Page:
        found, reached = self.table.by_heat(cursor, PAGE_ROWS, PAGE_VALUE_BYTES)
        # A row that a damaged index has lost may have escaped a purge or an overwrite of its key.
        indexed = set(self.table.ids_of([record.key for record in found.values()]))
        live = (self._live(record.key, record) for row_id, record in found.items() if row_id in indexed)
        return Page([record for record in live if record], reached)

    def _live(self, key: bytes, stored: Record | None) -> Record | None:
        record = self._backlog.current(key, stored)
        return record if record and record.expires_at > self._clock() else None

    def write(self, batch: Batch) -> Iterator[None]:
        yield from self.table.remove_keys(list(batch.records))
        now = self._clock()
        live = [record for record in batch.records.values() if record and record.expires_at > now]
        start, rows = (
            0,
            ROWS_PER_STEP if batch.size < self._backlog.wake_at_bytes else ROWS_PER_STEP_WHEN_BEHIND,
        )
        while start < len(live):
            count, size = step_length(live[start : start + rows], self.database.insert_bytes)
            if (yield from self._evictor.make_room(size, now)):
                self.table.insert(live[start : start + count], now)
            else:
                self._backlog.count_dropped(count)
            start += count
            yield
        uses_per_step = self.database.step_bytes // HEAT_CHANGE_BYTES
        for start in range(0, len(batch.uses), uses_per_step):
            self.table.note(batch.uses[start : start + uses_per_step])
            yield

    def purge(self, selector: Selector) -> Generator[None, None, int]:
        before = self.table.entries
        for ids in self.table.matching(selector):
            yield from self.table.remove(ids)
            yield
        self.database.make_durable()
        return before - self.table.entries

    def pin(self, selector: Selector, pinned: bool) -> Generator[None, None, int]:
        count = 0
        for ids in self.table.matching(selector):
            if ids:
                self.table.pin(ids, pinned, self._clock())
            count += len(ids)
            yield
        self._evictor.rewind()
        self.database.make_durable()
        return count

    def describe(self, selector: Selector, limit: int) -> Generator[None, None, list[Listed]]:
        listed: list[Listed] = []
        for ids in self.table.matching(selector):
            for row_id in ids:
                if len(listed) >= limit:
                    return listed
                record = self.table.read(row_id)
                if record and record.expires_at > self._clock():
                    listed.append(Listed(record.key, len(record.value), *record[2:]))
                yield
            yield
        return listed

    def tidy(self) -> Iterator[None]:
        yield from self._evictor.tidy(self._clock())
        self.database.commit()


def step_length(records: Sequence[Queued], max_bytes: int) -> tuple[int, int]:
    """How many of the records make up one step, and about how much room they need."""
    size = 0
    for count, record in enumerate(records, 1):
        size += len(record.value) + RECORD_OVERHEAD_BYTES
        if size >= max_bytes:
            return count, size
    return len(records), size
