"""All that the library asks of a place to keep documents.

A tenant has records and contents. A content is the bytes of an upload and what is made from them, each a
named part. A part may have vectors, which go when it goes. What a call has written or removed stays so after
a crash, vectors aside, and what it has removed cannot be read back from the disk.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple, Protocol

from warmgate.stores.documents.records import Record

ORIGINAL = "original"


class StorageError(Exception):
    """The message names the cause."""


class Part(NamedTuple):
    tenant: str
    content: str
    name: str


class Storage(Protocol):
    """Every method may raise StorageError."""

    def is_in_use(self) -> bool:
        """Whether anything may have been written. Nothing is created before that."""

    async def load(self) -> dict[str, list[Record]]:
        """Each tenant's records. Also removes the contents that no file refers to."""

    async def commit(self, tenant: str, put: Sequence[Record], drop: Sequence[Record]) -> None:
        """All or nothing."""

    async def read(self, part: Part) -> bytes | None: ...

    async def write(self, part: Part, data: bytes | memoryview) -> None: ...

    async def keep_only(self, tenant: str, content: str, names: Collection[str]) -> None:
        """Remove a content's other parts."""

    async def vectors(self, tenant: str, space: str, keys: Sequence[bytes]) -> list[bytes | None]:
        """From any of the tenant's parts."""

    async def add_vectors(self, part: Part, space: str, vectors: Mapping[bytes, bytes]) -> None:
        """They take the place of any that the part has in another space."""

    async def close(self) -> None: ...
