"""What was used lately, up to a number of bytes, and for no longer than what it was made from."""

from collections import OrderedDict
from collections.abc import Collection, Hashable, Iterable
from typing import Generic, NamedTuple, TypeVar

from warmgate.documents.library.catalog import Catalog

V = TypeVar("V")

_ENTRY_BYTES = 512
_SOURCE_BYTES = 256


class _Entry(NamedTuple, Generic[V]):
    value: V
    size: int
    sources: frozenset[str]


class Recent(Generic[V]):
    """The newest entry stays whatever its size, since it is in use anyway."""

    def __init__(self, catalog: Catalog, share: int) -> None:
        """Its room is `documents.memory` divided by `share`."""
        self._catalog, self._share = catalog, share
        self._entries: OrderedDict[Hashable, _Entry[V]] = OrderedDict()
        self._made_from: dict[str, set[Hashable]] = {}
        self._size = 0
        catalog.on_gone.append(self._drop_made_from)

    def get(self, key: Hashable) -> V | None:
        if (entry := self._entries.get(key)) is None:
            return None
        self._entries.move_to_end(key)
        return entry.value

    def put(
        self, key: Hashable, value: V, size: int, tenant: str = "", sources: Collection[str] = ()
    ) -> None:
        """`sources` name the tenant's files, stores and contents. Any may have gone by now."""
        self.drop(key)
        if not all(self._catalog.of(tenant).has(each) for each in sources):
            return
        entry = _Entry(value, size + _ENTRY_BYTES + _SOURCE_BYTES * len(sources), frozenset(sources))
        self._entries[key] = entry
        self._size += entry.size
        for source in entry.sources:
            self._made_from.setdefault(source, set()).add(key)
        room = self._catalog.settings.config.memory // self._share
        while self._size > room and len(self._entries) > 1:
            self.drop(next(iter(self._entries)))

    def drop(self, key: Hashable) -> None:
        if (entry := self._entries.pop(key, None)) is None:
            return
        self._size -= entry.size
        for source in entry.sources:
            self._made_from[source].remove(key)
            if not self._made_from[source]:
                del self._made_from[source]

    def _drop_made_from(self, sources: Iterable[str]) -> None:
        for source in sources:
            for key in list(self._made_from.get(source, ())):
                self.drop(key)
