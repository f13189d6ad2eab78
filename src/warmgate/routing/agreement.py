"""Keeps this process's decisions the same as those on every shelf.

A visit merges both ways. It follows each change, and comes again on a timer, so a shelf that lost its copy
gets it back and a node that missed a change learns it.
"""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

from warmgate.routing.decisions import Decisions
from warmgate.stores.decisions import Shelf


class Visits:
    def __init__(self, decisions: Decisions, shelf: Shelf, every: float) -> None:
        self._decisions = decisions
        self._shelf = shelf
        self._every = every
        self._is_due = asyncio.Event()
        self._one_at_a_time = asyncio.Lock()
        decisions.watchers.append(self.hurry)

    def hurry(self) -> None:
        self._is_due.set()

    async def visit(self) -> bool:
        """Whether the shelf now has what was known here."""
        async with self._one_at_a_time:
            found = await self._shelf.exchange(self._decisions.known)
        if found is not None:
            self._decisions.learn(found)
        return found is not None

    async def run(self) -> None:
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(self._every):
                    await self._is_due.wait()
            self._is_due.clear()
            await self.visit()


def settling(own: Visits, *common: Visits) -> Callable[[], Awaitable[bool]]:
    """For `Decisions.settle`. Every node visits the `common` shelves."""

    async def settle() -> bool:
        _, *reached = await asyncio.gather(*(each.visit() for each in (own, *common)))
        return any(reached)

    return settle
