"""Where a library keeps its documents."""

from typing import TYPE_CHECKING, NamedTuple

from warmgate.stores.documents.sharing import SharedStorage
from warmgate.stores.documents.storage import Storage

if TYPE_CHECKING:
    from warmgate.stores.postgres.documents.search_tables import SearchTables


class Home(NamedTuple):
    storage: Storage
    shared: SharedStorage | None = None  # the same storage, if other processes use it too
    search_tables: "SearchTables | None" = None  # without them, stores are searched in memory
