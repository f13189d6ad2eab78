"""Keeps one node in step with a table in Valkey. No request waits for it."""

import asyncio
from abc import ABC, abstractmethod
from collections import OrderedDict
from collections.abc import Callable
from contextlib import suppress
from itertools import islice

from warmgate.stores.valkey.errors import ValkeyError
from warmgate.stores.valkey.shared_table import PAGE_ROWS, Page, Row, SharedTable

MAX_UNSENT = 10_000
# A bell brings news at once. This finds lost data, and shows that the node is not cut off.
_LOOK_SECONDS = 0.5
# Under load, rows gather for this long and travel together.
_GATHER_SECONDS = 0.01


class Feed:
    """Sends rows, and keeps the newest through an outage."""

    def __init__(self, table: SharedTable, now: Callable[[], float]) -> None:
        self.table = table
        self.ring: Callable[[], None] | None = None  # tells the other nodes to read
        self._now = now
        self._unsent: OrderedDict[bytes, tuple[Row, float]] = OrderedDict()  # each with when it was put
        self._is_due = asyncio.Event()
        self._turn = asyncio.Lock()

    def put(self, row: Row) -> None:
        self._unsent[row.id] = row, self._now()
        if len(self._unsent) > MAX_UNSENT:
            self._unsent.popitem(last=False)
        self.wake()

    def wake(self) -> None:
        self._is_due.set()

    async def run(self) -> None:
        while True:
            self._is_due.clear()
            if not await self._take_turn():
                await asyncio.sleep(_GATHER_SECONDS)
                with suppress(TimeoutError):
                    async with asyncio.timeout(_LOOK_SECONDS):
                        await self._is_due.wait()

    async def flush(self) -> bool:
        """Whether Valkey now has all that was put."""
        async with self._turn:
            for _ in range(0, len(self._unsent), PAGE_ROWS):
                if not await self._send_page():
                    return False
        return True

    async def _take_turn(self) -> bool:
        async with self._turn:
            try:
                return await self._step()
            except ValkeyError:
                return False

    async def _step(self) -> bool:
        """Whether there is more to do at once."""
        return await self._send_page() and len(self._unsent) >= PAGE_ROWS

    async def _send_page(self) -> bool:
        if not (batch := list(islice(self._unsent.values(), PAGE_ROWS))):
            return True
        now = self._now()
        try:
            await self.table.write([row._replace(seconds=row.seconds - (now - at)) for row, at in batch])
        except ValkeyError:  # a Valkey that is full can still be read
            return False
        for sent in batch:
            if self._unsent.get(sent[0].id) is sent:
                del self._unsent[sent[0].id]
        self._announce()
        return True

    def _announce(self) -> None:
        if self.ring is not None:
            self.ring()


class ReadingFeed(Feed, ABC):
    """Also reads every row, its own among them, in the order of their last writes."""

    def __init__(self, table: SharedTable, now: Callable[[], float]) -> None:
        super().__init__(table, now)
        self.has_tried = asyncio.Event()  # to read it all, since the last rewind
        self._position = 0

    def rewind(self) -> None:
        self._position = 0
        self.has_tried.clear()
        self.wake()

    async def _take_turn(self) -> bool:
        has_more = await super()._take_turn()
        if not has_more:
            self.has_tried.set()
        return has_more

    async def _step(self) -> bool:
        has_more_to_send = await super()._step()
        after, asked_at = self._position, self._now()
        page = await self.table.read(after)
        if after != self._position:  # rewound meanwhile
            return True
        self._position = page.position
        await self._take(page, asked_at)
        return has_more_to_send or not page.is_last or self._position != page.position

    @abstractmethod
    async def _take(self, page: Page, asked_at: float) -> None: ...
