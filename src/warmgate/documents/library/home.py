"""Where a library keeps its documents."""

from typing import NamedTuple

from warmgate.stores.documents.sharing import SharedStorage
from warmgate.stores.documents.storage import Storage


class Home(NamedTuple):
    storage: Storage
    shared: SharedStorage | None = None  # the same storage, if other processes use it too
