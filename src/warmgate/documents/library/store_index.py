"""What a search asks of an index, whether that is in memory or in a database."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from warmgate.documents.library.filters import Filter
from warmgate.documents.library.held import Store
from warmgate.documents.library.parts import Origin
from warmgate.documents.library.results import Passage
from warmgate.documents.packed import Index, Parsed, Place


class Question(NamedTuple):
    queries: Sequence[str]
    vectors: Sequence[bytes | None]  # one for each query
    filter: Filter | None
    most: int


class Searchable(Protocol):
    """Some stores, each at one revision."""

    @property
    def revision(self) -> bytes: ...

    @property
    def has_vectors(self) -> bool: ...

    async def passages(self, question: Question) -> list[Passage]:
        """The best first. Each has its best score for any query, and is listed once."""


class StoreIndex(Protocol):
    """Its methods raise ApiError, and DocumentError if a file is deleted under them."""

    async def open(self, tenant: str, stores: Sequence[Store]) -> Searchable:
        """At least as new as this call."""

    async def prepare(self, origin: Origin, name: str, index: Index) -> None:
        """A file is about to be searchable. What is not done here is left to the first search."""

    async def abandon(self, origin: Origin, name: str) -> None:
        """It was prepared in vain."""

    async def trim(self, tenant: str, store: Store) -> None:
        """Lets go of what memory holds of files that have left the store. It raises nothing."""

    async def close(self) -> None: ...


def passage_at(place: Place, parsed: Parsed) -> Passage:
    """With nothing yet of its file or its score."""
    chunk = place.chunk
    return Passage(
        None,
        "",
        {},
        parsed.text_at(place),
        chunk.start,
        chunk.end,
        place.page,
        place.last_page,
        chunk.headings,
        chunk.table_header,
        0.0,
        tuple(parsed.page_starts[place.page : place.last_page]),
    )
