"""A bounded table of what was written lately."""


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

    def get(self, key: int) -> int:
        """0 if it is not there."""
        return self._newer.get(key) or self._older.get(key, 0)

    def put(self, key: int, value: int) -> None:
        if len(self._newer) >= self._generation_size:
            self._older, self._newer, self._has_filled = self._newer, {}, True
        self._newer[key] = value

    def age(self) -> None:
        """Called now and then. A generation that began since the last call is too young to end."""
        if not self._has_filled:
            self._older, self._newer = self._newer, {}
        self._has_filled = False
