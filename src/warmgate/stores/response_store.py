"""Keeps the turns of Responses conversations whose upstream keeps none.

Using a turn renews those before it, so a conversation loses its end before its beginning. When the store is
full, the tenant with the most loses the turn that it has used least lately.
"""

import asyncio
from typing import NamedTuple, Protocol

from warmgate.core.config.schema import ResponsesConfig
from warmgate.core.errors import ApiError
from warmgate.core.units import MB

MAX_TURNS = 10_000
MAX_HISTORY_BYTES = 32 * MB
MAX_UNWRITTEN_BYTES = 64 * MB
EXPIRY_SECONDS = 60.0
_ROW_BYTES = 256


class StoredTurn(NamedTuple):
    input: bytes
    response: bytes

    @property
    def size(self) -> int:
        return len(self.input) + len(self.response) + _ROW_BYTES


class ResponseStore(Protocol):
    """A lookup sees every turn that this process has added before it, or raises ApiError."""

    config: ResponsesConfig

    def add(self, tenant: str, name: str, previous: str | None, turn: StoredTurn) -> None: ...

    def written(self) -> asyncio.Future[None] | None:
        """Done when other processes can find the turns so far, or never will. None if that is now."""

    async def history(self, tenant: str, name: str) -> list[StoredTurn] | None:
        """The turns up to this one, oldest first. None unless they are all here."""

    async def find(self, tenant: str, names: list[str]) -> dict[str, StoredTurn]: ...

    async def delete(self, tenant: str, name: str) -> bool: ...

    def check_deadlines(self, now: float) -> None: ...

    async def close(self) -> None: ...


def check_history(sizes: list[int]) -> None:
    if len(sizes) > MAX_TURNS or sum(sizes) > MAX_HISTORY_BYTES:
        message = f"The conversation has over {MAX_TURNS:,} turns or {MAX_HISTORY_BYTES // MB} MB."
        raise ApiError(400, "context_length_exceeded", message, param="previous_response_id")


def check_referred(sizes: list[int]) -> None:
    if sum(sizes) > MAX_HISTORY_BYTES:
        message = f"The responses referred to take over {MAX_HISTORY_BYTES // MB} MB."
        raise ApiError(400, "context_length_exceeded", message, param="input")


def unreadable(cause: object) -> ApiError:
    return ApiError(503, "store_unavailable", f"The stored responses cannot be read: {cause}.")
