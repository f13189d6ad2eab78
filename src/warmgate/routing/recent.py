"""A bounded table of what was written lately."""

from collections.abc import Iterable, Sequence


class Recent:
    """Two generations, of which the older is dropped whole. That costs nothing per entry, unlike an LRU.

    It holds only integers, so the garbage collector never walks it.
    """

    __slots__ = ("_generation_size", "_has_filled", "_newer", "_older")

    def __init__(self, generation_size: int) -> None:
        self._generation_size = generation_size
        self._has_filled = False
        self._newer: dict[int, int] = {}
        self._older: dict[int, int] = {}

    def __len__(self) -> int:
        return len(self._newer) + len(self._older)

    def get(self, key: int) -> int:
        """0 if it is not there."""
        return self._newer.get(key) or self._older.get(key, 0)

    def put(self, key: int, value: int) -> None:
        self.put_all({key: value})

    def put_all(self, entries: dict[int, int]) -> None:
        if len(self._newer) >= self._generation_size:
            self._older, self._newer, self._has_filled = self._newer, {}, True
        self._newer.update(entries)

    def depth(self, path: Sequence[int]) -> int:
        """How many of a path's keys are here, given that paths are put whole."""
        newer, older = self._newer, self._older
        if not path or not (path[0] in newer or path[0] in older):
            return 0
        found, missing = 0, len(path)
        while missing - found > 1:
            middle = (found + missing) >> 1
            if path[middle] in newer or path[middle] in older:
                found = middle
            else:
                missing = middle
        return missing

    def forget(self, keys: Iterable[int]) -> None:
        for key in keys:
            self._newer.pop(key, None)
            self._older.pop(key, None)

    def age(self) -> None:
        """Called now and then. A generation that began since the last call is too young to end."""
        if not self._has_filled:
            self._older, self._newer = self._newer, {}
        self._has_filled = False

    def clear(self) -> None:
        self._older, self._newer = {}, {}
