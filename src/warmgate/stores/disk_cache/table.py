"""The stored rows: adding, finding and removing them.

- `entries` is a log: ids only grow, so new rows fill new pages. A key has one row at most.
- `uses` holds the heat of the rows that have any, apart, so that noting a use rewrites no value.
- Long work is a generator, which yields wherever a waiting read may go first.
"""

from collections.abc import Iterator, Sequence
from contextlib import closing

from warmgate.core.labels import Selector, name_matches
from warmgate.stores.disk_cache.codec import COLUMNS, ID_UNIT_BYTES, PINNED, Codec, heat_of, read_scope
from warmgate.stores.disk_cache.database import LISTED, PAGE_BYTES, Database, as_json
from warmgate.stores.disk_cache.files import DamagedError
from warmgate.stores.disk_cache.key_filter import KeyFilter, hashes_of
from warmgate.stores.disk_cache.records import Cursor, Queued, Record, Use

ROW_MARKS = f"({','.join('?' * COLUMNS)})"
STORED = "heat, checksum, scope, chain, body"
WITH_HEAT = "entries LEFT JOIN uses USING (id)"

# A change far from the last one dirties a page of the table and a page of each index.
SCATTER_BYTES = 3 * PAGE_BYTES
HEAT_CHANGE_BYTES = PAGE_BYTES // 4
SLOTS_PER_STEP = 1024


class Table:
    def __init__(self, database: Database, keys: KeyFilter) -> None:
        self.database = database
        self.keys = keys
        self.entries: int = database.value("SELECT count(*) FROM entries")
        self.next_id: int = database.value("SELECT coalesce(max(id), 0) + 1 FROM entries")
        self.damaged_reads = 0
        self._codec = Codec()

    def insert(self, records: Sequence[Queued], now: float) -> None:
        """The caller has removed any older rows of these keys."""
        hashes = hashes_of([record.key for record in records])
        lane = self.keys.add(hashes)
        first_id = self.next_id
        columns, self.next_id = self._codec.encode(records, [lane | h for h in hashes], first_id, now)
        self._insert_columns(columns, (self.next_id - first_id) * ID_UNIT_BYTES)
        self.entries += len(records)
        heats = [
            (columns[index * COLUMNS], heat_of(now, record.frequency, record.pinned))
            for index, record in enumerate(records)
            if record.frequency or record.pinned
        ]
        if heats:
            pairs = "SELECT json_extract(value, '$[0]'), json_extract(value, '$[1]') FROM json_each(?)"
            self.database.change(f"INSERT OR REPLACE INTO uses {pairs}", [as_json(heats)])

    def _insert_columns(self, columns: list[object], dirties: int) -> None:
        # Padding to a power of two keeps the prepared statements few. OR FAIL needs no statement journal.
        count = len(columns) // COLUMNS
        padded = 1 << (count - 1).bit_length()
        statement = (
            f"INSERT OR FAIL INTO entries SELECT * FROM (VALUES {','.join([ROW_MARKS] * padded)}) LIMIT ?"
        )
        self.database.change(statement, [*columns, *[0] * ((padded - count) * COLUMNS), count], dirties)

    def ids_of(self, keys: Sequence[bytes]) -> list[int]:
        return self._ids_in(self.keys.candidates(hashes_of(keys)))

    def _ids_in(self, slots: Sequence[int]) -> list[int]:
        return (
            self.database.integers("id", f"entries WHERE slot IN {LISTED}", as_json(slots)) if slots else []
        )

    def remove_keys(self, keys: Sequence[bytes]) -> Iterator[None]:
        # Few keys of a batch have a candidate, so one statement usually checks them all.
        slots: list[int] = []
        for start in range(0, len(keys), SLOTS_PER_STEP):
            slots += self.keys.candidates(hashes_of(keys[start : start + SLOTS_PER_STEP]))
            if len(slots) >= SLOTS_PER_STEP:
                yield from self.remove(self._ids_in(slots))
                slots = []
            yield
        yield from self.remove(self._ids_in(slots))

    def remove(self, ids: Sequence[int]) -> Iterator[None]:
        for group, dirties in self._groups(ids):
            listed = as_json(group)
            self.entries -= self.database.change(
                f"DELETE FROM entries WHERE id IN {LISTED}", [listed], dirties
            )
            self.database.change(f"DELETE FROM uses WHERE id IN {LISTED}", [listed])
            yield

    def _groups(self, ids: Sequence[int]) -> Iterator[tuple[list[int], int]]:
        """Runs of rows whose removal dirties about one step's bytes, each with that estimate."""
        if not ids:
            return
        source = f"entries WHERE id IN {LISTED}"
        sized = self.database.integers("id || ',' || ifnull(length(body), 0)", source, as_json(ids))
        group: list[int] = []
        dirties = previous = 0
        for row_id, size in zip(sized[::2], sized[1::2], strict=True):
            dirties += max(size, min((row_id - previous) * ID_UNIT_BYTES, SCATTER_BYTES))
            group.append(row_id)
            previous = row_id
            if dirties >= self.database.step_bytes:
                yield group, dirties
                group, dirties = [], 0
        if group:
            yield group, dirties

    def window(self, start: int, first: object, span_bytes: int) -> tuple[int, int]:
        """The stretch of the log that begins at `first`, the lowest id found from `start` on."""
        if not isinstance(first, int) or not start <= first < self.next_id:
            raise DamagedError("rows are out of order")
        return first, min(first + span_bytes // ID_UNIT_BYTES, self.next_id - 1)

    def matching(self, selector: Selector) -> Iterator[list[int]]:
        """The ids of the selected rows, oldest first, a stretch of the log at a time."""
        if selector.key is not None:
            for row_id in self.ids_of([selector.key]):
                yield self._matching_between(selector, row_id, row_id)
            return
        start = 0
        while first := self.database.value("SELECT min(id) FROM entries WHERE id >= ?", start):
            window = self.window(start, first, 2 * self.database.step_bytes)
            yield self._matching_between(selector, *window)
            start = window[1] + 1

    def _matching_between(self, selector: Selector, first: int, last: int) -> list[int]:
        # Names are matched here rather than by GLOB, so that disk and memory follow one rule.
        distinct = "SELECT DISTINCT scope FROM entries WHERE id BETWEEN ? AND ?"
        joined = self.database.value(f"SELECT group_concat(scope, char(10)) FROM ({distinct})", first, last)
        scopes = [scope.decode() for scope in (joined or b"").splitlines() if in_scope(selector, scope)]
        if not scopes:
            return []
        source = f"entries WHERE id BETWEEN ? AND ? AND scope IN {LISTED}"
        parameters: list[object] = [first, last, as_json(scopes)]
        if selector.prefix:
            source += " AND substr(chain, 1, ?) = ?"
            parameters += [len(selector.prefix), selector.prefix]
        return self.database.integers("id", source, *parameters)

    def find(self, keys: Sequence[bytes]) -> dict[bytes, Record]:
        slots = self.keys.candidates(hashes_of(keys))
        if not slots:
            return {}
        rows = self.database.rows(f"SELECT {STORED} FROM {WITH_HEAT} WHERE slot IN {LISTED}", as_json(slots))
        return {record.key: record for row in rows.fetchall() if (record := self._decode(row))}

    def read(self, row_id: int) -> Record | None:
        row = self.database.rows(f"SELECT {STORED} FROM {WITH_HEAT} WHERE id = ?", row_id).fetchone()
        return self._decode(row) if row else None

    def by_heat(
        self, after: Cursor, max_rows: int, max_bytes: int
    ) -> tuple[dict[int, Record], Cursor | None]:
        """Rows with heat, hottest first. After them the cursor's heat is 0: the rest, newest first."""
        if after.heat:
            source = "uses JOIN entries USING (id) WHERE (heat, id) < (?, ?) ORDER BY heat DESC, uses.id DESC"
        else:
            source = f"{WITH_HEAT} WHERE (0, id) < (?, ?) AND id < ?2 ORDER BY id DESC"
        found: dict[int, Record] = {}
        reached = None
        with closing(
            self.database.rows(f"SELECT id, {STORED} FROM {source} LIMIT {max_rows}", *after)
        ) as rows:
            for row_id, heat, *stored in rows:
                reached = step_down(reached or after, heat if after.heat else 0, row_id)
                if (after.heat or heat is None) and (record := self._decode([heat, *stored])):
                    found[row_id] = record
                    max_bytes -= len(record.value)
                if max_bytes <= 0:
                    break
        return found, reached or (Cursor(0, self.next_id) if after.heat else None)

    def _decode(self, row: Sequence[object]) -> Record | None:
        record = self._codec.decode(*row)
        self.damaged_reads += record is None
        return record

    def note(self, uses: Sequence[Use]) -> None:
        heats = {key: heat_of(last_used, frequency) for key, last_used, frequency in uses}
        pairs = [
            (slot, heat)
            for hashed, heat in zip(hashes_of(list(heats)), heats.values(), strict=True)
            for slot in self.keys.candidates([hashed])
        ]
        statement = f"""
            INSERT INTO uses SELECT entries.id, json_extract(value, '$[1]')
            FROM json_each(?) CROSS JOIN entries WHERE slot = json_extract(value, '$[0]')
            ON CONFLICT (id) DO UPDATE SET heat = heat & {PINNED} | excluded.heat"""
        self.database.change(statement, [as_json(pairs)], len(uses) * HEAT_CHANGE_BYTES)

    def pin(self, ids: Sequence[int], pinned: bool, now: float) -> None:
        statement = f"""
            INSERT INTO uses SELECT value, ?1 FROM json_each(?2) WHERE true
            ON CONFLICT (id) DO UPDATE SET heat = heat & ~{PINNED} | ?1 & {PINNED}"""
        if not pinned:
            statement = (
                f"UPDATE uses SET heat = heat & ~{PINNED} WHERE id IN (SELECT value FROM json_each(?2))"
            )
        self.database.change(
            statement, [heat_of(now, 0, pinned), as_json(ids)], SCATTER_BYTES + 64 * len(ids)
        )


def in_scope(selector: Selector, scope: bytes) -> bool:
    tenant, model = read_scope(scope)
    return name_matches(selector.tenant, tenant) and name_matches(selector.model, model)


def step_down(previous: Cursor, heat: object, row_id: int) -> Cursor:
    """A cursor that failed to descend would page for ever."""
    if not isinstance(heat, int) or (heat, row_id) >= previous:
        raise DamagedError("rows are out of order")
    return Cursor(heat, row_id)
