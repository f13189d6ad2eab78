"""Keeping the rows within the budget.

Expired rows go first. Then a hand moves along the log from its old end. It leaves pinned rows where they
are, moves the hottest to the new end with their frequency halved, and removes the rest.
"""

from collections.abc import Generator, Iterator

from warmgate.stores.disk_cache.codec import FREQUENCY_SHIFT, ID_UNIT_BYTES, LAST_SECOND, PINNED
from warmgate.stores.disk_cache.database import PAGE_BYTES
from warmgate.stores.disk_cache.key_filter import HASH_MASK
from warmgate.stores.disk_cache.table import Table

EXPIRED_PER_STEP = 4096
# Only the hottest quarter of the rows is ever moved, which bounds the extra writing.
SPARED_SHARE = 4

# All that a turn of eviction needs to know, in one statement.
SURVEY = """
    SELECT (?1 - page_count + freelist_count) * ?2,
        EXISTS (SELECT 1 FROM entries WHERE due <= ?3),
        (SELECT min(id) FROM entries WHERE id >= ?4),
        (SELECT min(id) FROM uses WHERE id >= ?4)
    FROM pragma_page_count, pragma_freelist_count"""


class Evictor:
    def __init__(self, table: Table) -> None:
        self._table = table
        self._database = table.database
        self._hand = 0
        self._known_room = 0
        self._spare_above = 0
        self._rank_again_at = 0

    def rewind(self) -> None:
        """Rows that the hand has passed may have lost their pins."""
        self._hand = self._rank_again_at = 0

    def make_room(self, needed: int, now: float) -> Generator[None, None, bool]:
        """False if only pinned rows are left and the room is still not there."""
        if needed > self._known_room:
            yield from self._evict_for(needed, now)
        if needed > self._known_room:
            return False
        self._known_room -= needed
        return True

    def tidy(self, now: float) -> Iterator[None]:
        """Remove some expired rows, and shrink a file that is over the budget, as after it is lowered."""
        yield from self._remove_expired(now)
        yield from self._evict_for(0, now)
        while self._database.shrink():
            yield

    def _evict_for(self, needed: int, now: float) -> Iterator[None]:
        database = self._database
        while True:
            survey = database.rows(SURVEY, database.max_pages, PAGE_BYTES, now, self._hand).fetchone()
            room, has_expired, next_row, next_used = survey
            # Sizes are estimates, so only a little room is handed out before the next look.
            self._known_room = min(room, max(needed, 2 * database.step_bytes))
            if room >= needed or next_row is None:
                return
            if not (has_expired and (yield from self._remove_expired(now))):
                first, last = self._table.window(self._hand, next_row, database.step_bytes)
                self._sweep(first, last, has_heat=next_used is not None and next_used <= last)
                yield

    def _remove_expired(self, now: float) -> Generator[None, None, bool]:
        source = "(SELECT id FROM entries WHERE due <= ? LIMIT ?)"
        before = self._table.entries
        yield from self._table.remove(self._database.integers("id", source, now, EXPIRED_PER_STEP))
        return self._table.entries < before

    def _sweep(self, first: int, last: int, has_heat: bool) -> None:
        if has_heat:
            self._rank(first)
            self._move_hot(first, last)
            self._database.change(
                f"DELETE FROM uses WHERE id BETWEEN ? AND ? AND +heat < {PINNED}", [first, last]
            )
        unpinned = "id BETWEEN ?1 AND ?2 AND id NOT IN (SELECT id FROM uses WHERE id BETWEEN ?1 AND ?2)"
        # The next rows mostly fill the pages that this frees, so they do not count twice.
        dirties = (last - first) * ID_UNIT_BYTES // 2
        self._table.entries -= self._database.change(
            f"DELETE FROM entries WHERE {unpinned}", [first, last], dirties
        )
        self._hand = last + 1

    def _rank(self, hand: int) -> None:
        if hand >= self._rank_again_at:
            query = f"SELECT heat FROM uses WHERE heat < {PINNED} ORDER BY heat DESC LIMIT 1 OFFSET ?"
            self._spare_above = self._database.value(query, self._table.entries // SPARED_SHARE) or 0
            self._rank_again_at = hand + (self._table.next_id - hand) // 16

    def _move_hot(self, first: int, last: int) -> None:
        is_hot = f"id BETWEEN ?1 AND ?2 AND +heat > ?3 AND +heat < {PINNED}"
        hot_rows = f"id IN (SELECT id FROM uses WHERE {is_hot})"
        bounds = (first, last, self._spare_above)
        hashes = self._database.integers(f"slot & {HASH_MASK}", f"entries WHERE {hot_rows}", *bounds)
        if not hashes:
            return
        lane, shift = self._table.keys.add(hashes), self._table.next_id - first
        self._table.next_id += last - first + 1
        move = f"UPDATE entries SET id = id + ?4, slot = slot & {HASH_MASK} | ?5 WHERE {hot_rows}"
        self._database.change(move, [*bounds, shift, lane], (last - first) * ID_UNIT_BYTES)
        halved = f"heat >> {FREQUENCY_SHIFT + 1} << {FREQUENCY_SHIFT}"
        cool = f"SELECT id + ?4, {halved} | heat & {LAST_SECOND} FROM uses WHERE {is_hot} AND {halved} > 0"
        self._database.change(f"INSERT OR REPLACE INTO uses {cool}", [*bounds, shift])
