"""What all relays share, and what each reports when it ends."""

import asyncio
import math
from collections.abc import Callable, Sequence
from typing import Protocol

from msgspec import Struct, field

from warmgate.core.clock import Sweeper
from warmgate.core.errors import ApiError
from warmgate.core.provider_ids import Ownership, ProviderId
from warmgate.pipeline.accounts.books import Books
from warmgate.pipeline.call import Turn
from warmgate.pipeline.headers import HeaderRules


class Answer(Struct, frozen=True):
    """A reply that ended well, or a refusal that will last."""

    status: int
    headers: bytes
    body: bytes
    tokens: int


OnFinish = Callable[[Answer | None, int], None]
Written = asyncio.Future[None] | None  # None if there is nothing to wait for


class Stoppable(Protocol):
    def stop(self, error: ApiError) -> None: ...


class RecordIds(Protocol):
    @property
    def is_shared(self) -> bool:
        """Other processes read the records, so a reply waits until they can."""

    def __call__(self, ids: Sequence[ProviderId], ownership: Ownership) -> Written: ...


class RelayContext(Struct):
    sweeper: Sweeper
    header_rules: HeaderRules
    record_ids: RecordIds
    keep_turn: Callable[[str, Turn, bytes], Written]
    books: Books
    keep_alive_every: float = math.inf
    under_way: set[Stoppable] = field(default_factory=set)
