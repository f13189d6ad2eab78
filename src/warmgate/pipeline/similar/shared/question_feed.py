"""Carries questions between a node's shelf and Valkey, and purges them there.

A purge and a page of rows take turns, and nothing is read or sent while a purge is owed. So a purged
question comes back neither from Valkey nor from this node's queue. A node that was cut off also waits until
it has applied the purges that it missed, so that they do not take the questions stored since.
"""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Protocol

from warmgate.core.labels import Label, Selector
from warmgate.pipeline.similar.shared.feed import ReadingFeed
from warmgate.stores.valkey.errors import ValkeyError
from warmgate.stores.valkey.question_table import QuestionTable, label_of
from warmgate.stores.valkey.shared_table import Page, Row

_MAX_OWED_PURGES = 1024


class Reader(Protocol):
    async def adopt(self, rows: list[Row]) -> None: ...


class QuestionFeed(ReadingFeed):
    def __init__(
        self, table: QuestionTable, now: Callable[[], float], has_applied_purges: Callable[[], bool]
    ) -> None:
        super().__init__(table, now)
        self.reader: Reader | None = None
        self._purge_table = table.purge
        self._has_applied_purges = has_applied_purges
        self._owed: list[tuple[Selector, bool]] = []  # each with whether it is late

    async def purge(
        self, selector: Selector, is_late: bool, from_memory: Callable[[Selector], Awaitable[None]]
    ) -> None:
        """If Valkey is down, its part is done when it is back."""
        async with self._turn:
            await from_memory(selector)
            self._forget_unsent(selector)
            self._owed.append((selector, is_late))
            if len(self._owed) > _MAX_OWED_PURGES:
                self._owed = [(Selector(), False)]
            with suppress(ValkeyError):
                await self._purge_owed()

    def _forget_unsent(self, selector: Selector) -> None:
        stems = list(self._unsent) if selector.key is None else [selector.key[:-1]]
        wider = selector._replace(key=None)
        for stem in stems:
            if (unsent := self._unsent.get(stem)) and wider.matches(b"", label_of(unsent[0]) or Label()):
                del self._unsent[stem]

    async def _purge_owed(self) -> None:
        while self._owed:
            await self._purge_table(*self._owed[0])
            del self._owed[0]

    async def _step(self) -> bool:
        await self._purge_owed()
        return self.reader is not None and self._has_applied_purges() and await super()._step()

    async def _take(self, page: Page, asked_at: float) -> None:
        if self.reader is not None:
            await self.reader.adopt(page.rows)
