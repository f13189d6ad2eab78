"""A purge that reaches every node, by way of the journal of purges.

The node that takes it applies it at once, whether or not Valkey is there. Each node voids its flights, hides
its entries and advances its stamp in one turn of the loop, so nothing older is ever stamped as newer.
"""

import asyncio
import logging
import secrets
from collections import OrderedDict
from contextlib import suppress

from warmgate.cache.chains import QUOTING_CHAIN
from warmgate.cache.shared.eraser import Erasure
from warmgate.cache.shared.notices import Purged, read_notice, write_notice
from warmgate.cache.shared.tiers import SharedTiers
from warmgate.core.errors import ApiError
from warmgate.core.labels import Selector
from warmgate.core.tasks import Tasks
from warmgate.pipeline.forwarder import Forwarder
from warmgate.pipeline.prewarming import Prewarmer
from warmgate.pipeline.purging import PurgeQuestions, Purger, widened
from warmgate.stores.valkey.answer_format import Stamp
from warmgate.stores.valkey.errors import ValkeyError
from warmgate.stores.valkey.journal import Entry

logger = logging.getLogger("warmgate")

_IDS_REMEMBERED = 10_000
_MOST_AT_ONCE = 16


class SharedPurger(Purger):
    def __init__(
        self,
        tiers: SharedTiers,
        purge_questions: PurgeQuestions,
        forwarder: Forwarder,
        prewarmer: Prewarmer | None,
        tasks: Tasks,
    ) -> None:
        super().__init__(tiers.purge, purge_questions, forwarder, prewarmer)
        self._tiers = tiers
        self._journal = tiers.purge_journal
        self._tasks = tasks
        self._room = asyncio.Semaphore(_MOST_AT_ONCE)
        self._awaited: dict[bytes, Erasure | None] = {}
        self._applied: OrderedDict[bytes, None] = OrderedDict()
        self._started_at = tiers.wall()
        self._has_caught_up = False

    async def follow(self) -> None:
        await self._journal.follow(self, replay=True)

    async def purge_quoting(self, tenant: str) -> None:
        """A file's deletion does not wait for the scan of Valkey."""
        await self._spread(Selector(tenant, prefix=QUOTING_CHAIN))

    async def purge(self, selector: Selector) -> int:
        count, erasure = await self._spread(selector)
        if erasure is None:
            return count
        await erasure.has_been_tried.wait()
        if erasure.failure is not None:
            message = f"Every node is told, but Valkey may still hold the entries: {erasure.failure}."
            raise ApiError(503, "purge_not_durable", message)
        return max(count, erasure.count)

    def drop_all(self) -> None:
        """Nothing is known to be purged, so the questions, which are only ever pointers, stay."""
        self._void(Selector())
        self._tiers.drop_all()
        self.shortcuts.clear()

    # What the journal brings

    async def start_over(self) -> None:
        if not self._has_caught_up:
            self._tasks.spawn(self._note_caught_up())
        self.drop_all()
        self._tiers.rules.start_over(Stamp(self._journal.epoch, self._journal.known_from))

    async def apply(self, entry: Entry) -> None:
        notice = read_notice(entry.payload)
        if not isinstance(notice, Purged):
            self.drop_all()
            self._tiers.rules.add([Selector()], entry.position)
            return
        selectors, is_new = widened(notice.selector), self._is_new(notice)
        if is_new and not entry.is_own:
            await self._apply_anothers(notice)
        self._tiers.rules.add(selectors, entry.position)
        if is_new and entry.is_own:
            erasure = self._tiers.eraser.erase(selectors)
            if notice.id in self._awaited:
                self._awaited[notice.id] = erasure

    async def _apply_anothers(self, notice: Purged) -> None:
        tiers = self._tiers
        if self._has_caught_up or self._journal.is_current or notice.issued_at > self._started_at:
            await self._room.acquire()
            self._hide(notice.selector)
            is_late = not self._journal.is_current
            tiers.late_purges += is_late
            self._tasks.spawn(self._remove_quietly(notice.selector, is_late))
            tiers.eraser.look_again(widened(notice.selector))
        elif len(tiers.memory) or tiers.unsettled or self._forwarder.flights:
            self.drop_all()  # it seems older than this node, but the clocks may differ

    def _is_new(self, notice: Purged) -> bool:
        if notice.id in self._applied:
            return False
        self._applied[notice.id] = None
        if len(self._applied) > _IDS_REMEMBERED:
            self._applied.popitem(last=False)
        return True

    async def _note_caught_up(self) -> None:
        """The first replay is of purges long past, which must not take the questions asked since."""
        with suppress(ValkeyError):
            await self._journal.catch_up()
        self._has_caught_up = True

    async def _spread(self, selector: Selector) -> tuple[int, Erasure | None]:
        notice = Purged(selector, secrets.token_bytes(8), self._tiers.wall())
        self._hide(selector)
        self._awaited[notice.id] = None
        try:
            # Shielded, since a caller who leaves must not stop a purge half way.
            count, failure = await asyncio.shield(
                asyncio.gather(self._remove(selector), self._publish(notice))
            )
        finally:
            erasure = self._awaited.pop(notice.id)
        if failure is not None:
            message = (
                f"This node is purged, but Valkey cannot be told ({failure}). Other nodes may serve the "
                "entries until it can. The purge is queued for then, and is lost if this node stops first."
            )
            raise ApiError(503, "purge_not_durable", message)
        return count, erasure

    async def _publish(self, notice: Purged) -> ValkeyError | None:
        self._tiers.rules.expect(widened(notice.selector))
        try:
            await self._journal.publish(write_notice(notice))
        except ValkeyError as error:
            return error
        return None

    def _hide(self, selector: Selector) -> None:
        self._void(selector)
        for each in widened(selector):
            self._tiers.hide(each)

    async def _remove_quietly(self, selector: Selector, is_late: bool) -> None:
        try:
            await self._remove(selector, is_late)
        except ApiError as error:
            logger.error("Another node's purge is not complete here. %s", error.message)
        finally:
            self._tiers.late_purges -= is_late
            self._room.release()
