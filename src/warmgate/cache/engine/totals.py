"""The entries and bytes at and below each node of the trie.

A change is owed to its node and to all above it, and is paid when many nodes are owed or someone wants to
read. So the entries that come and go below one prefix share a single walk to the root.
"""

from warmgate.cache.engine import regions
from warmgate.cache.engine.row_pool import RowPool

# A change is one integer: so many of these, plus the bytes.
ONE_ENTRY = 1 << 40
_HALF_ENTRY = ONE_ENTRY // 2
_MOST_NODES_OWED = 32


class Totals:
    def __init__(self, rows: RowPool, parent: memoryview, heavy_bytes: int) -> None:
        self._parent = parent
        # Signed, since a removal may be paid before the insertion that it undoes.
        self.count = rows.integers("i", 24)
        self.stored_bytes = rows.integers("q", 32)
        # Flags the nodes of `heavy_bytes` or more, so that they can be found among very many siblings.
        self.heavy = regions.reserve(rows.capacity + 1)
        self.heavy_bytes = heavy_bytes
        self.owed: dict[int, int] = {}

    def owe(self, node: int, change: int) -> None:
        owed = self.owed
        if node in owed:
            owed[node] += change
            return
        owed[node] = change
        if len(owed) > _MOST_NODES_OWED:
            self.settle()

    def copy(self, source: int, target: int) -> None:
        self.count[target], self.stored_bytes[target] = self.count[source], self.stored_bytes[source]
        self.heavy[target] = self.heavy[source]

    def settle(self) -> None:
        """Bring `count`, `stored_bytes` and `heavy` up to date."""
        count, stored_bytes, parent = self.count, self.stored_bytes, self._parent
        heavy_bytes = self.heavy_bytes
        while self.owed:
            node, change = self.owed.popitem()
            entries = (change + _HALF_ENTRY) // ONE_ENTRY
            size = change - entries * ONE_ENTRY
            while node:
                count[node] += entries
                before = stored_bytes[node]
                total = stored_bytes[node] = before + size
                if total >= heavy_bytes or before >= heavy_bytes:
                    self.heavy[node] = total >= heavy_bytes
                node = parent[node]
