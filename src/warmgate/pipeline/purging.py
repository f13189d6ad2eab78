"""A purge, which must reach everything that holds an answer or could bring one back."""

import asyncio
from collections.abc import Awaitable, Callable

from warmgate.cache.chains import BATCH_CHAIN, QUOTING_CHAIN
from warmgate.cache.keys import Shortcuts
from warmgate.core.errors import ApiError
from warmgate.core.labels import LINK_BYTES, Selector
from warmgate.pipeline.accounts.repeats import Repeat
from warmgate.pipeline.forwarder import Forwarder
from warmgate.pipeline.prewarming import Prewarmer

# Is also told whether the purge is another node's, and was missed when it was made.
PurgeQuestions = Callable[[Selector, bool], Awaitable[None]]


class Purger:
    def __init__(
        self,
        purge_stored: Callable[[Selector], Awaitable[int]],
        purge_questions: PurgeQuestions,
        forwarder: Forwarder,
        prewarmer: Prewarmer | None,
    ) -> None:
        self.shortcuts = Shortcuts[Repeat](0)  # each configuration brings its own
        self._purge_stored = purge_stored
        self._purge_questions = purge_questions
        self._forwarder = forwarder
        self._prewarmer = prewarmer

    async def purge_quoting(self, tenant: str) -> None:
        """The answers that may quote one of a tenant's files."""
        await self.purge(Selector(tenant, prefix=QUOTING_CHAIN))

    async def purge(self, selector: Selector) -> int:
        """Returns once no restart can undo it."""
        self._void(selector)
        return await self._remove(selector)

    def _void(self, selector: Selector) -> None:
        for each in widened(selector):
            self._forwarder.void(each)
            if self._prewarmer is not None:
                self._prewarmer.forget(each)

    async def _remove(self, selector: Selector, is_late: bool = False) -> int:
        try:
            stored = asyncio.gather(*map(self._purge_stored, widened(selector)))
            counts, _ = await asyncio.gather(stored, self._purge_questions(selector, is_late))
        except OSError as error:
            raise ApiError(503, "purge_not_durable", f"Memory is purged, but {error}.") from None
        finally:
            if selector.key is None:
                self.shortcuts.clear()  # they hold prompts
        return sum(counts)


def widened(selector: Selector) -> list[Selector]:
    """With the entries whose labels do not show that they hold what it selects."""
    selectors = [selector]
    if len(selector.prefix) == LINK_BYTES:  # it may name an input of embeddings
        selectors.append(selector._replace(prefix=BATCH_CHAIN))
    if selector.prefix not in (b"", QUOTING_CHAIN):
        selectors.append(selector._replace(prefix=QUOTING_CHAIN))
    return selectors
