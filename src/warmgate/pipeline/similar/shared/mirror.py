"""A whole copy of a table, which puts back what Valkey has lost.

Rows leave only to make room, and at the same size on both sides. So once a node has sent and read
everything, a difference in size means that one side lacks rows.
"""

import math
from collections import OrderedDict
from collections.abc import Awaitable, Callable

from warmgate.pipeline.similar.shared.feed import ReadingFeed
from warmgate.stores.valkey.shared_table import PAGE_ROWS, Page, Row, SharedTable


class Mirror(ReadingFeed):
    def __init__(
        self, table: SharedTable, now: Callable[[], float], learn: Callable[[list[Row]], Awaitable[None]]
    ) -> None:
        """`learn` is given each row that is news to this node."""
        super().__init__(table, now)
        self.rows: OrderedDict[bytes, bytes] = OrderedDict()
        self.confirmed_at = -math.inf  # it has all that Valkey had at this time
        self._learn = learn

    def put(self, row: Row) -> None:
        self._hold(row)
        super().put(row)

    async def _take(self, page: Page, asked_at: float) -> None:
        if news := [row for row in page.rows if self.rows.get(row.id) != row.value]:
            for row in news:
                self._hold(row)
            await self._learn(news)
        if not page.is_last:
            return
        if page.table_size > len(self.rows):
            self._position = 0
            return
        self.confirmed_at = asked_at
        if page.table_size < len(self.rows) and not self._unsent:
            await self._put_back()

    def _hold(self, row: Row) -> None:
        self.rows[row.id] = row.value
        self.rows.move_to_end(row.id)
        if len(self.rows) > self.table.most:
            self.rows.popitem(last=False)

    async def _put_back(self) -> None:
        ids = list(self.rows)
        for start in range(0, len(ids), PAGE_ROWS):
            rows = [
                Row(each, self.rows[each]) for each in ids[start : start + PAGE_ROWS] if each in self.rows
            ]
            await self.table.write(rows, only_new=True)
        self._announce()
