"""The recent purges, as rules that say which entries in Valkey may still be served.

Removing a purge's entries takes time and may fail, and a node that has not heard of it may store one more.
So readers judge each entry by its stamp. One from before the purges that are remembered counts as purged.
"""

from collections import OrderedDict
from collections.abc import Callable, Iterable

from warmgate.core.labels import Label, Selector
from warmgate.stores.valkey.answer_format import Stamp

MAX_BROAD_RULES, MAX_KEY_RULES = 512, 10_000
_MAX_UNPLACED = 64


class PurgeRules:
    def __init__(self, has_unsent: Callable[[], bool]) -> None:
        self._has_unsent = has_unsent
        self.stamp = Stamp(b"", 0)  # of the last purge that this node has applied
        self._horizon = 0
        # Each with its latest position, oldest first.
        self._broad: OrderedDict[Selector, int] = OrderedDict()
        self._by_key: OrderedDict[bytes, int] = OrderedDict()
        self._unplaced: set[Selector] = set()

    def start_over(self, stamp: Stamp) -> None:
        self.stamp, self._horizon = stamp, stamp.position
        self._broad.clear()
        self._by_key.clear()

    def add(self, selectors: Iterable[Selector], position: int) -> None:
        self.stamp = Stamp(self.stamp.epoch, position)
        for selector in selectors:
            # A key's rule ignores the selector's other parts, which at worst costs one miss.
            if selector.key is None:
                self._broad[selector] = position
                self._broad.move_to_end(selector)
            else:
                self._by_key[selector.key] = position
                self._by_key.move_to_end(selector.key)
        for rules, most in ((self._broad, MAX_BROAD_RULES), (self._by_key, MAX_KEY_RULES)):
            while len(rules) > most:
                self._horizon = max(self._horizon, rules.popitem(last=False)[1])

    def expect(self, selectors: Iterable[Selector]) -> None:
        """This node's own purges, until they have their place in the journal."""
        if not self._has_unsent():
            self._unplaced.clear()
        self._unplaced.update(selectors)
        if len(self._unplaced) > _MAX_UNPLACED:
            self._unplaced = {Selector()}

    def allow(self, key: bytes, label: Label, stamp: Stamp) -> bool:
        epoch, position = stamp
        if epoch != self.stamp.epoch or position < self._horizon or position < self._by_key.get(key, 0):
            return False
        for selector, purged_at in reversed(self._broad.items()):
            if purged_at <= position:
                break
            if selector.matches(key, label):
                return False
        return not (self._has_unsent() and any(each.matches(key, label) for each in self._unplaced))
