"""Stands before a node's memory, and withholds what a purge covers or might cover.

- A purge hides its entries at once, though removing them takes many turns of the loop.
- A node that has not heard from the journals for `bound` seconds serves only answers that it asked for
  within that time. The clock is read on each lookup, so this also holds for a process that was frozen.
"""

import math
from collections import OrderedDict
from collections.abc import Callable

from warmgate.cache import Cache
from warmgate.core.labels import Selector
from warmgate.stores.valkey.journal import Journal

MAX_MADE_ALONE = 50_000


class Guard:
    def __init__(
        self, memory: Cache, purges: Journal, updates: Journal, bound: float, now: Callable[[], float]
    ) -> None:
        self._get, self._describe = memory.get, memory.describe
        self._purges, self._updates = purges, updates
        self._bound = bound
        self._now = now
        self._open_until = -math.inf
        self._hidden: list[Selector] = []
        self._made_alone: OrderedDict[bytes, float] = OrderedDict()  # with when each was asked for

    def get(self, key: bytes) -> bytes | None:
        return self._get(key) if self._now() < self._open_until or self._allows(key) else None

    def is_current(self) -> bool:
        """Whether this node knows all the purges, as it must to use the shared tier."""
        return self._purges.is_current and self._now() < self._purges.confirmed_at + self._bound

    def trusts(self, asked_at: float) -> bool:
        """Whether no purge older than the bound can have been missed for a call made then."""
        return self._now() < max(self._confirmed_at(), asked_at) + self._bound

    def note_made_alone(self, key: bytes, asked_at: float) -> None:
        self._made_alone[key] = asked_at
        self._made_alone.move_to_end(key)
        if len(self._made_alone) > MAX_MADE_ALONE:
            self._made_alone.popitem(last=False)

    def hide(self, selector: Selector) -> None:
        self._hidden.append(selector)
        self._open_until = -math.inf

    def reveal(self, selector: Selector) -> None:
        self._hidden.remove(selector)

    def _confirmed_at(self) -> float:
        return min(self._purges.confirmed_at, self._updates.confirmed_at)

    def _allows(self, key: bytes) -> bool:
        if not self._hidden:
            self._open_until = self._confirmed_at() + self._bound
        elif (info := self._describe(key)) and any(each.matches(key, info.label) for each in self._hidden):
            return False
        return self.trusts(self._made_alone.get(key, -math.inf))
