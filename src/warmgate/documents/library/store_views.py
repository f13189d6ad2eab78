"""Keeps a current view of each store that was searched lately, wherever its index is."""

from abc import ABC, abstractmethod
from typing import Generic, Protocol, TypeVar

from warmgate.core.errors import ApiError
from warmgate.documents.library.catalog import Catalog
from warmgate.documents.library.held import Store
from warmgate.documents.library.recent import Recent
from warmgate.documents.library.shared_work import SharedWork
from warmgate.documents.structure import DocumentError

_MEMORY_SHARE = 2


class _Versioned(Protocol):
    @property
    def version(self) -> int: ...

    @property
    def space(self) -> str: ...


V = TypeVar("V", bound=_Versioned)


class StoreViews(ABC, Generic[V]):
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._recent: Recent[V] = Recent(catalog, _MEMORY_SHARE)
        self._work: SharedWork[V] = SharedWork()

    async def of_store(self, tenant: str, store: Store) -> V:
        """At least as new as this call. Raises DocumentError if a file is deleted while it is loaded."""
        version, view = store.version, self._recent.get(store.record.id)
        while view is None or view.version < version or view.space != self._catalog.settings.space:
            view = await self._work.result(store.record.id, lambda: self._renew(tenant, store))
        return view

    async def trim(self, tenant: str, store: Store) -> None:
        if self._recent.get(store.record.id) is not None or store.record.id in self._work:
            try:
                await self.of_store(tenant, store)
            except (ApiError, DocumentError):  # the next search loads it, or reports why it cannot
                self._recent.drop(store.record.id)

    async def close(self) -> None:
        await self._work.close()

    @abstractmethod
    async def _renew(self, tenant: str, store: Store) -> V:
        """Makes the view of the store as it is now, and keeps it."""
