"""A radix trie over tenant, model and the chain of messages.

- Each tenant and model has a root. Below it a node's edge holds one to three links, and an entry hangs on the
  node at which its chain ends. Node 0 means none.
- A node is freed with the last entry at or below it.
- A stem is a label less its last link. Many requests share one, so the nodes of recent stems are remembered.
- A child is found through one hash table, keyed by its parent and the first link of its edge.
- A split puts the new node above the old one, nodes are never merged, and new children and entries go to the
  front of their lists. So whatever lies ahead of a `Walk` stays ahead of it, and only removals and moves
  need mend it.
"""

import struct
import sys
from dataclasses import dataclass

from warmgate.cache.engine import regions
from warmgate.cache.engine.entries import TRIE_OFFSET, Entries, replace_in_bucket
from warmgate.cache.engine.row_pool import ROW_BYTES, RowPool
from warmgate.cache.engine.totals import ONE_ENTRY, Totals
from warmgate.core.labels import LINK_BYTES, MAX_LINKS, Label

_EDGE_OFFSET = 40
_EDGE_BYTES = ROW_BYTES - _EDGE_OFFSET
# What inserting a chain of each length may take: its edges, a split and a root.
_MOST_NODES = tuple(
    -(-size // _EDGE_BYTES) + (2 if size else 1) for size in range(MAX_LINKS * LINK_BYTES + 1)
)
MOST_NODES_PER_ENTRY = _MOST_NODES[-1]
# A root's pair of names, its number, and its places in two dicts that have just grown.
_ROOT_BYTES = 320
_MOST_STEMS = 64
_write_node = struct.Struct(f"IIIIIIIHHQ{_EDGE_BYTES}s").pack_into

Names = tuple[str, str]
Stem = tuple[str, str, bytes]


@dataclass(eq=False, slots=True)
class Walk:
    """A place in the branch below `top`: the next entry to visit, or 0 when `node` has no more."""

    top: int = 0
    node: int = 0  # 0 when the walk is over
    slot: int = 0


class PrefixTrie:
    def __init__(self, entries: Entries, rows: RowPool, bucket_count: int, heavy_bytes: int) -> None:
        self.node_of = entries.rows.integers("I", TRIE_OFFSET)
        self._next_entry = entries.rows.integers("I", TRIE_OFFSET + 4)
        self._previous_entry = entries.rows.integers("I", TRIE_OFFSET + 8)

        self.rows = rows
        self._memory = rows.memory
        self.parent = rows.integers("I", 0)
        self.first_child = rows.integers("I", 4)
        self.next_sibling = rows.integers("I", 8)
        self._previous_sibling = rows.integers("I", 12)
        self._next_in_bucket = rows.integers("I", 16)
        self._first_entry = rows.integers("I", 20)
        self._edge_size = rows.integers("H", 28)
        self._edge_start = rows.integers("B", _EDGE_OFFSET)  # tells most siblings apart without a slice
        self.mark = rows.integers("H", 30)  # for the pruner
        self.totals = Totals(rows, self.parent, heavy_bytes)

        self._buckets = regions.zeroed_words(bucket_count)
        self._bucket_count = bucket_count
        self.roots: dict[Names, int] = {}
        self._names: dict[int, Names] = {}
        self._stem_nodes: dict[Stem, int] = {}
        self._stems: dict[int, Stem] = {}
        self.walks: set[Walk] = set()
        self.name_bytes = 0
        self._growth_by_chain_size = [rows.growth_for(nodes) for nodes in _MOST_NODES]

    def growth_for(self, label: Label) -> int:
        """The most that inserting `label` can add to the rows and the names."""
        growth = self._growth_by_chain_size[len(label.chain)]
        return growth if label[:2] in self.roots else growth + _root_bytes(label[:2])

    def insert(self, slot: int, label: Label, size: int) -> None:
        tenant, model, chain = label
        parent = self._stem_nodes.get((tenant, model, chain[:-LINK_BYTES]))
        if parent and chain:
            self._insert_below(parent, chain[-LINK_BYTES:], slot, size)
            return
        root = self.roots.get((tenant, model)) or self._add_root((tenant, model))
        node = self._insert_below(root, chain, slot, size)
        if self._edge_size[node] == LINK_BYTES:
            self._remember_stem(self.parent[node], (*self._names[root], chain[:-LINK_BYTES]))

    def remove(self, slot: int, size: int) -> None:
        node, after = self.node_of[slot], self._next_entry[slot]
        if self._first_entry[node] == slot:
            self._first_entry[node] = remaining = after
        else:
            remaining = self._previous_entry[after] = self._previous_entry[slot]
            self._next_entry[remaining] = after
        if self.walks:
            self._move_walks_past_entry(slot)
        totals, change = self.totals, -ONE_ENTRY - size
        while not (remaining or self.first_child[node]):
            if node in totals.owed:
                change += totals.owed.pop(node)
            node = self._free(node)
            if not node:
                return
            remaining = self._first_entry[node]
        totals.owe(node, change)

    def follow_entry(self, old: int, slot: int) -> None:
        """An entry's row has been copied from `old` to `slot`."""
        self._previous_entry[self._next_entry[slot]] = slot
        if self._first_entry[self.node_of[slot]] == old:
            self._first_entry[self.node_of[slot]] = slot
        else:
            self._next_entry[self._previous_entry[slot]] = slot
        for walk in self.walks.copy():
            if walk.slot == old:
                walk.slot = slot

    def move_node(self, old: int) -> None:
        """Move a node to the lowest free row. The work grows with its children and its entries."""
        self.totals.settle()
        if old in self._stems:
            self._forget_stem(old)
        node = self.rows.copy(old)
        if parent := self.parent[old]:
            self._unhash(old, parent)
            self._next_in_bucket[node] = self._hash(node, parent, self.edge(node))
            self._take_place_among_siblings(node, old)
        else:
            names = self._names[node] = self._names.pop(old)
            self.roots[names] = node
        self._adopt_from(node, old)
        for walk in self.walks.copy():
            walk.top = node if walk.top == old else walk.top
            walk.node = node if walk.node == old else walk.node
        heavy = self.totals.heavy
        heavy[node], heavy[old] = heavy[old], 0
        self.rows.give_back(old)

    def locate(self, names: Names, prefix: bytes) -> int:
        """The highest node at and below which every chain starts with `prefix`, or 0."""
        node = self.roots.get(names, 0)
        while node and prefix:
            node = self._child(node, prefix[:LINK_BYTES])
            edge = self.edge(node)
            if not edge.startswith(prefix[: len(edge)]):
                return 0
            prefix = prefix[len(edge) :]
        return node

    def label(self, node: int) -> Label:
        edges = []
        while parent := self.parent[node]:
            edges.append(self.edge(node))
            node = parent
        return Label(*self._names[node], b"".join(reversed(edges)))

    def edge(self, node: int) -> bytes:
        start = node * ROW_BYTES + _EDGE_OFFSET
        return self._memory[start : start + self._edge_size[node]]

    def begin(self, walk: Walk, top: int) -> None:
        walk.top = top
        self._enter(walk, top)

    def step(self, walk: Walk) -> int:
        """Move past one entry and return it, or move to another node and return 0."""
        if slot := walk.slot:
            walk.slot = self._next_entry[slot]
        else:
            self._enter(walk, self.first_child[walk.node] or self._node_after(walk.node, walk.top))
        return slot

    def _enter(self, walk: Walk, node: int) -> None:
        walk.node, walk.slot = node, self._first_entry[node]

    def _node_after(self, node: int, top: int) -> int:
        while node != top:
            if sibling := self.next_sibling[node]:
                return sibling
            node = self.parent[node]
        return 0

    # A scan that is dropped leaves `walks` without the lock, hence the copies.
    def _move_walks_past_entry(self, slot: int) -> None:
        for walk in self.walks.copy():
            if walk.slot == slot:
                walk.slot = self._next_entry[slot]

    def _move_walks_past_node(self, node: int) -> None:
        for walk in self.walks.copy():
            if walk.node == node:
                self._enter(walk, self._node_after(node, walk.top))

    def _child(self, parent: int, link: bytes) -> int:
        node = self._buckets[(hash(link) + parent) % self._bucket_count]
        while node and not self._is_child(node, parent, link):
            node = self._next_in_bucket[node]
        return node

    def _is_child(self, node: int, parent: int, link: bytes) -> bool:
        start = node * ROW_BYTES + _EDGE_OFFSET
        return self.parent[node] == parent and self._memory[start : start + LINK_BYTES] == link

    def _insert_below(self, node: int, rest: bytes, slot: int, size: int) -> int:
        """Hang an entry on the node that `rest` leads to, and return that."""
        while rest:
            link = rest[:LINK_BYTES]
            bucket = (hash(link) + node) % self._bucket_count
            child = self._buckets[bucket]
            while child and not (self._edge_start[child] == link[0] and self._is_child(child, node, link)):
                child = self._next_in_bucket[child]
            if child:
                node = child if self._edge_size[child] == LINK_BYTES else self._follow_edge(child, rest)
            elif len(rest) <= _EDGE_BYTES:
                return self._add_leaf(node, rest, bucket, slot, size)
            else:
                node = self._add_child(node, rest[:_EDGE_BYTES])
            rest = rest[self._edge_size[node] :]
        self.node_of[slot] = node
        first = self._next_entry[slot] = self._first_entry[node]
        # Like every list here, this one writes to row 0 rather than test for it.
        self._previous_entry[first] = self._first_entry[node] = slot
        self.totals.owe(node, ONE_ENTRY + size)
        return node

    def _add_leaf(self, parent: int, edge: bytes, bucket: int, slot: int, size: int) -> int:
        """A child with its entry and its totals in one write, since most insertions end so."""
        node, sibling, totals = self.rows.take(), self.first_child[parent], self.totals
        _write_node(
            self._memory, node * ROW_BYTES,
            parent, 0, sibling, 0, self._buckets[bucket], slot, 1, len(edge), 0, size, edge,
        )  # fmt: skip
        self._buckets[bucket] = self._previous_sibling[sibling] = self.first_child[parent] = node
        self.node_of[slot] = node
        self._next_entry[slot] = 0
        if size >= totals.heavy_bytes:
            totals.heavy[node] = 1
        totals.owe(parent, ONE_ENTRY + size)
        return node

    def _add_child(self, parent: int, edge: bytes) -> int:
        sibling = self.first_child[parent]
        child = self._add_node(parent, edge, sibling)
        self._previous_sibling[sibling] = self.first_child[parent] = child
        return child

    def _remember_stem(self, node: int, stem: Stem) -> None:
        if len(self._stems) == _MOST_STEMS:
            self._stems.clear()
            self._stem_nodes.clear()
        self._stem_nodes[stem], self._stems[node] = node, stem

    def _forget_stem(self, node: int) -> None:
        del self._stem_nodes[self._stems.pop(node)]

    def _follow_edge(self, child: int, rest: bytes) -> int:
        """`child` if `rest` starts with its whole edge, or else a node split off where they part."""
        edge = self.edge(child)
        if rest[: len(edge)] == edge:
            return child
        shared = len(edge) - LINK_BYTES
        while not rest.startswith(edge[:shared]):
            shared -= LINK_BYTES
        return self._split(child, edge[:shared], edge[shared:])

    def _split(self, lower: int, head: bytes, tail: bytes) -> int:
        parent = self.parent[lower]
        self._unhash(lower, parent)
        upper = self._add_node(parent, head, self.next_sibling[lower])
        self._take_place_among_siblings(upper, lower)
        self.first_child[upper] = lower
        self.totals.copy(lower, upper)

        self.parent[lower], self.next_sibling[lower], self._edge_size[lower] = upper, 0, len(tail)
        start = lower * ROW_BYTES + _EDGE_OFFSET
        self._memory[start : start + len(tail)] = tail
        self._next_in_bucket[lower] = self._hash(lower, upper, tail)
        return upper

    def _take_place_among_siblings(self, node: int, old: int) -> None:
        self._previous_sibling[self.next_sibling[old]] = node
        if self.first_child[self.parent[old]] == old:
            self.first_child[self.parent[old]] = node
        else:
            before = self._previous_sibling[node] = self._previous_sibling[old]
            self.next_sibling[before] = node

    def _adopt_from(self, node: int, old: int) -> None:
        slot = self._first_entry[old]
        while slot:
            self.node_of[slot] = node
            slot = self._next_entry[slot]
        child = self.first_child[old]
        while child:
            self._unhash(child, old)
            self.parent[child] = node
            self._next_in_bucket[child] = self._hash(child, node, self.edge(child))
            child = self.next_sibling[child]

    def _add_root(self, names: Names) -> int:
        node = self.roots[names] = self._add_node(0, b"", 0)
        self._names[node] = names
        self.name_bytes += _root_bytes(names)
        return node

    def _add_node(self, parent: int, edge: bytes, sibling: int) -> int:
        node = self.rows.take()
        in_bucket = self._hash(node, parent, edge) if parent else 0
        _write_node(
            self._memory, node * ROW_BYTES, parent, 0, sibling, 0, in_bucket, 0, 0, len(edge), 0, 0, edge
        )
        return node

    def _free(self, node: int) -> int:
        """Free a node that has neither entries nor children, and return its parent."""
        if node in self._stems:
            self._forget_stem(node)
        if self.walks:
            self._move_walks_past_node(node)
        if parent := self.parent[node]:
            self._unhash(node, parent)
            after = self.next_sibling[node]
            if self.first_child[parent] == node:
                self.first_child[parent] = after
            else:
                before = self._previous_sibling[after] = self._previous_sibling[node]
                self.next_sibling[before] = after
        else:
            names = self._names.pop(node)
            del self.roots[names]
            self.name_bytes -= _root_bytes(names)
        self.totals.heavy[node] = 0
        self.rows.give_back(node)
        return parent

    def _hash(self, node: int, parent: int, edge: bytes) -> int:
        """Put `node` at the front of its bucket, and return the node that was there."""
        bucket = (hash(edge[:LINK_BYTES]) + parent) % self._bucket_count
        displaced = self._buckets[bucket]
        self._buckets[bucket] = node
        return displaced

    def _unhash(self, node: int, parent: int) -> None:
        start = node * ROW_BYTES + _EDGE_OFFSET
        bucket = (hash(self._memory[start : start + LINK_BYTES]) + parent) % self._bucket_count
        replace_in_bucket(self._buckets, bucket, self._next_in_bucket, node, self._next_in_bucket[node])


def _root_bytes(names: Names) -> int:
    # Not `getsizeof` of the names, which changes when a string caches its encoding.
    return _ROOT_BYTES + sum(sys.getsizeof("") + len(name) * (1 if name.isascii() else 4) for name in names)
