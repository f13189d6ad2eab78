"""Which members of a pool hold each node of the trie of prompts, as one bit a member.

There are two generations, of which the older is dropped whole. That costs nothing per entry, unlike an LRU.
The tables hold only integers, so the garbage collector never walks them.
"""

from collections.abc import Iterable, Sequence

# For each member, a generation covers two million tokens of long conversations, or half a million of short.
_NODES_PER_MEMBER = 20_000
_MOST_NODES = 320_000


class Prefixes:
    __slots__ = ("_generation", "_has_filled", "_newer", "_older", "_retired", "_room", "_taken")

    def __init__(self) -> None:
        self._newer: dict[int, int] = {}
        self._older: dict[int, int] = {}
        self._room = self._generation = self._taken = 0
        self._retired: dict[int, int] = {}  # from a generation to the bits given up in it
        self._has_filled = False

    def __len__(self) -> int:
        return len(self._newer) + len(self._older)

    def size_for(self, members: int) -> None:
        self._room = min(members * _NODES_PER_MEMBER, _MOST_NODES)

    def new_bit(self) -> int:
        bit = (self._taken + 1) & ~self._taken
        self._taken |= bit
        return bit

    def retire(self, bit: int) -> None:
        """Clearing it everywhere would take a pass, so it is left unused until its entries have gone."""
        self._retired[self._generation] = self._retired.get(self._generation, 0) | bit

    def deepest(self, path: Sequence[int], among: int) -> tuple[int, int]:
        """How many of a path's nodes any of these members holds, and which of them do."""
        newer, older = self._newer.get, self._older.get
        held, missing = 0, len(path) + 1
        while missing - held > 1:
            middle = (held + missing) >> 1
            node = path[middle - 1]
            if newer(node, 0) & among or older(node, 0) & among:
                held = middle
            else:
                missing = middle
        if not held:
            return 0, among
        node = path[held - 1]
        return held, (newer(node, 0) | older(node, 0)) & among

    def add(self, path: Sequence[int], bit: int, held: int) -> None:
        """`held` nodes are known to have the bit, in one generation or the other."""
        if len(self._newer) >= self._room:
            self._begin_generation()
            self._has_filled = True
        newer = self._newer
        for node in path[held:] if held and newer.get(path[held - 1], 0) & bit else path:
            newer[node] = newer.get(node, 0) | bit

    def forget(self, nodes: Iterable[int], bit: int) -> None:
        for node in nodes:
            for table in (self._newer, self._older):
                if holders := table.pop(node, 0) & ~bit:
                    table[node] = holders

    def age(self) -> None:
        """Called now and then. A generation that began since the last call is too young to end."""
        if not self._has_filled:
            self._begin_generation()
        self._has_filled = False

    def _begin_generation(self) -> None:
        self._older, self._newer = self._newer, {}
        self._taken &= ~self._retired.pop(self._generation - 1, 0)
        self._generation += 1
