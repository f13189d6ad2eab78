"""Doubly linked queues threaded through two columns.

Each queue is a ring. Rows 0 to `count - 1` are the rings' heads, so a slot lives in row `slot + count`.
"""

from warmgate.cache.policies.columns import Columns


class Queues:
    __slots__ = ("newer", "older")

    def __init__(self, columns: Columns, count: int) -> None:
        self.newer = columns.integers("I")
        self.older = columns.integers("I")
        columns.reach(count)
        for queue in range(count):
            self.newer[queue] = self.older[queue] = queue

    def push(self, queue: int, row: int) -> None:
        """Make `row` the newest of `queue`. The oldest is `newer[queue]`, or `queue` itself when empty."""
        newer, older = self.newer, self.older
        newest = older[queue]
        older[row] = newest
        newer[row] = queue
        newer[newest] = older[queue] = row

    def unlink(self, row: int) -> None:
        newer, older = self.newer, self.older
        before, after = older[row], newer[row]
        newer[before] = after
        older[after] = before

    def move(self, queue: int, row: int) -> None:
        """`unlink` then `push`, in one call because hits pay for it."""
        newer, older = self.newer, self.older
        before, after = older[row], newer[row]
        newer[before] = after
        older[after] = before
        newest = older[queue]
        older[row] = newest
        newer[row] = queue
        newer[newest] = older[queue] = row
