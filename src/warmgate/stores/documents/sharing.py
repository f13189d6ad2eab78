"""What a storage adds so that several processes can use it at once.

Each tenant has a revision, which every commit changes, and a short log of the keys that commits touched.
"""

import time
from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager
from typing import NamedTuple, Protocol

import msgspec

from warmgate.stores.documents.records import Record
from warmgate.stores.documents.storage import Storage

LOGGED_SECONDS = 60


class Changes(NamedTuple):
    revision: int
    records: list[Record]  # those of `keys` that still exist
    keys: set[str] | None  # None where the log falls short, and `records` are all that the tenant has


class SharedStorage(Storage, Protocol):
    def hold(self, tenant: str) -> AbstractAsyncContextManager[int]:
        """Keeps the tenant's other writers out, and gives its revision. It ends with its process.

        Whatever is written needs a hold, and nothing is written in it after a commit.
        """

    async def revision(self, tenant: str) -> int:
        """0 before the first commit."""

    async def revisions(self) -> dict[str, int]:
        """Of the tenants that have one. This creates nothing."""

    async def changes(self, tenant: str, since: int) -> Changes: ...

    async def trim_log(self, seconds: float = LOGGED_SECONDS) -> None:
        """Forget the commits that are older. They name the ids of what has been deleted."""

    async def claim(self, job: str, seconds: float) -> bool:
        """Take a job or renew the claim to it, unless another process has a claim that has not run out."""

    async def is_claimed(self, job: str) -> bool:
        """By another process."""

    async def release(self, job: str) -> None: ...


def revision_after(previous: int) -> int:
    """A time and not a count, so that a database restored from a backup does not use a number again."""
    return max(previous + 1, time.time_ns() // 1000)


def logged_keys(put: Sequence[Record], drop: Sequence[Record]) -> bytes:
    return msgspec.json.encode([each.key for each in (*put, *drop)])


def keys_since(since: int, log: Sequence[tuple[int, bytes]]) -> set[str] | None:
    """`log` has the previous revision and the keys of each later commit, in order."""
    if not log or log[0][0] != since:
        return None
    return {key for _, keys in log for key in msgspec.json.decode(keys, type=list[str])}
