"""Finds the branches that have gone idle.

- A sweep passes over the slots twice. The first pass marks the path to every entry that is pinned or was used
  within the window. The second gives up the entries on unmarked nodes.
- So the early turns of a conversation stay for as long as any later turn is in use.
- During a sweep the store reports every use through `keep`, since the first pass may already have gone by.
- An entry without a chain belongs to no conversation, and is judged alone.
"""

from warmgate.cache.engine.entries import PINNED, Entries
from warmgate.cache.engine.prefix_trie import PrefixTrie

_SWEEPS_PER_WINDOW = 4
_MARKS = 0xFFFF


class Pruner:
    def __init__(self, entries: Entries, trie: PrefixTrie, window: float, now: float) -> None:
        self._entries, self._trie, self._window = entries, trie, window
        self._next_sweep = now + window
        self._mark = 0
        self._idle_since = now
        self._next_slot = 0
        self._reclaiming = False
        self.sweeping = False

    def is_due(self, now: float) -> bool:
        return self.sweeping or now >= self._next_sweep

    def keep(self, slot: int) -> None:
        trie = self._trie
        node = trie.node_of[slot]
        while node and trie.mark[node] != self._mark:
            trie.mark[node] = self._mark
            node = trie.parent[node]

    def advance(self, now: float, steps: int) -> list[int]:
        """Look at the next `steps` slots, and return those to remove."""
        if not self.sweeping:
            self._begin(now)
        end = min(self._next_slot + steps, self._entries.rows.last + 1)
        slots = [slot for slot in range(self._next_slot, end) if self._entries.handle[slot]]
        idle = [slot for slot in slots if self._is_idle(slot)] if self._reclaiming else []
        if not self._reclaiming:
            for slot in filter(self._is_in_use, slots):
                self.keep(slot)
        self._next_slot = end
        if end > self._entries.rows.last:
            self._end_pass()
        return idle

    def _begin(self, now: float) -> None:
        self.sweeping = True
        self._mark = self._mark % _MARKS + 1
        self._idle_since = now - self._window
        self._next_sweep = now + self._window / _SWEEPS_PER_WINDOW

    def _end_pass(self) -> None:
        self._next_slot = 0
        self.sweeping = self._reclaiming = not self._reclaiming

    def _is_in_use(self, slot: int) -> bool:
        return self._entries.last_used[slot] > self._idle_since or bool(self._entries.flags[slot] & PINNED)

    def _is_idle(self, slot: int) -> bool:
        node = self._trie.node_of[slot]
        on_marked_branch = self._trie.parent[node] and self._trie.mark[node] == self._mark
        return not on_marked_branch and not self._is_in_use(slot)
