"""All that the library asks of a place to keep documents.

A tenant has records and contents. A content is the bytes of an upload and what is made from them, each a
named part. A part may have vectors, which go when it goes. What a call has written or removed stays so after
a crash, vectors aside, and what it has removed cannot be read back from the disk.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple, Protocol

from warmgate.stores.documents.records import Record

ORIGINAL = "original"

# For each content that loses parts, the names of those that stay.
Kept = Mapping[str, Collection[str]]


class StorageError(Exception):
    """The message names the cause."""


class LeftoversError(StorageError):
    """The records are committed, but parts that should have gone with them remain."""


class Part(NamedTuple):
    tenant: str
    content: str
    name: str


class Storage(Protocol):
    """Every method may raise StorageError."""

    async def is_in_use(self) -> bool:
        """Whether anything may have been written. Nothing is created before that."""

    async def load(self) -> dict[str, list[Record]]:
        """Each tenant's records. No content remains that no file refers to."""

    async def commit(self, tenant: str, put: Sequence[Record], drop: Sequence[Record], kept: Kept) -> int:
        """All of the records or none. Gives the tenant's new revision, or 0 if it keeps none."""

    async def read(self, part: Part) -> bytes | None: ...

    async def write(self, part: Part, data: bytes | memoryview) -> None: ...

    async def vectors(self, tenant: str, space: str, keys: Sequence[bytes]) -> list[bytes | None]:
        """From any of the tenant's parts."""

    async def add_vectors(self, part: Part, space: str, vectors: Mapping[bytes, bytes]) -> None:
        """They take the place of any that the part has in another space."""

    async def close(self) -> None: ...
