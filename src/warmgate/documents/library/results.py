"""What goes into the library, and what comes out."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Protocol

from msgspec import Struct

from warmgate.documents.structure import SectionStart
from warmgate.stores.documents.records import Attributes

FileKey = tuple[str, str, str]
Reranker = Callable[[str, list[str]], Awaitable[list[float] | None]]


class Inline(Struct, frozen=True):
    """A file that came inside a request. Nothing of it is written to disk."""

    filename: str
    data: bytes
    is_text: bool = False  # UTF-8 that is taken as it is, whatever its name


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
    content: str = ""  # tells apart files that have no id and the same name

    @property
    def file(self) -> FileKey:
        return self.filename, self.file_id or "", self.content


class Found(Struct, frozen=True):
    passages: tuple[Passage, ...]  # the best first
    revision: bytes  # of all that could have been found


class Extracted(Struct, frozen=True):
    file_id: str | None
    filename: str
    text: str
    page_starts: Sequence[int]
    warnings: tuple[str, ...]
    content: str
    sections: Sequence[SectionStart] = ()

    @property
    def file(self) -> FileKey:
        return self.filename, self.file_id or "", self.content


class Embedding(Protocol):
    """A vector is one signed byte a dimension. Vectors of different spaces must not be compared."""

    @property
    def space(self) -> str: ...

    async def of_query(self, tenant: str, text: str) -> bytes | None:
        """None if it does not come in time."""

    async def of_chunks(self, tenant: str, texts: Sequence[str]) -> list[bytes | None]:
        """A few texts, at low priority. None for one that is refused. Raises ApiError."""
