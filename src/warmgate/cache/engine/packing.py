"""Which rows to move down, when a few long-lived ones keep many blocks from going back to the system.

- A pool is packed in one pass from its highest row, once its free rows hold a noticeable share of the limit.
- A node with many entries below it stays where it is, since moving it has no bound. Such nodes are few.
- A moved entry is new to the policy but for its frequency, which is why a little idle memory is tolerated.
"""

from warmgate.cache.engine.row_pool import RowPool

_IDLE_SHARE_OF_LIMIT = 1 / 50
MOST_ENTRIES_BELOW_A_MOVED_NODE = 64


class Packer:
    """Decides which row of one pool moves next."""

    def __init__(self, rows: RowPool, limit: int) -> None:
        self._rows = rows
        self._tolerated_bytes = limit * _IDLE_SHARE_OF_LIMIT
        self._left_by_last_pass = 0
        self._below = 0  # 0 between passes

    def next_row(self) -> int:
        """A row that has a free one below it, or 0."""
        rows = self._rows
        if not self._below:
            self._left_by_last_pass = min(self._left_by_last_pass, rows.idle_bytes)
            if rows.idle_bytes - self._left_by_last_pass < self._tolerated_bytes:
                return 0
            self._below = rows.last + 1
        self._below = rows.taken_below(self._below)
        if self._below <= rows.taken:
            self._below, self._left_by_last_pass = 0, rows.idle_bytes
        return self._below
