"""What goes into the library, and what comes out."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Protocol

from msgspec import Struct

from warmgate.stores.documents.records import Attributes

Reranker = Callable[[str, list[str]], Awaitable[list[float] | None]]


class Inline(Struct, frozen=True):
    """A file that came inside a request. Nothing of it is written to disk."""

    filename: str
    data: bytes


Source = str | Inline


class Passage(Struct, frozen=True, gc=False):
    """`text` is the extracted text from `start` to `end`, in characters. Pages count from 1."""

    file_id: str | None
    filename: str
    attributes: Attributes
    text: str
    start: int
    end: int
    page: int | None
    last_page: int | None
    headings: tuple[str, ...]
    table_header: str
    score: float
    page_breaks: tuple[int, ...] = ()  # where each page after its first begins


class Found(Struct, frozen=True):
    passages: tuple[Passage, ...]  # the best first
    revision: bytes  # of all that could have been found


class Extracted(Struct, frozen=True):
    file_id: str | None
    filename: str
    text: str
    page_starts: Sequence[int]
    warnings: tuple[str, ...]
    digest: bytes  # of the tenant, the bytes and the way that they were read


class Embedding(Protocol):
    """A vector is one signed byte a dimension. Vectors of different spaces must not be compared."""

    @property
    def space(self) -> str: ...

    async def of_query(self, tenant: str, text: str) -> bytes | None:
        """None if it does not come in time."""

    async def of_chunks(self, tenant: str, texts: Sequence[str]) -> list[bytes | None]:
        """A few texts, at low priority. None for one that is refused. Raises ApiError."""
