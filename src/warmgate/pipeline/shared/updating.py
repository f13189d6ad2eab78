"""Applies what other nodes say of replaced and pinned answers."""

from collections.abc import Callable

from warmgate.cache.shared.notices import Pinned, Update, Updated, read_notice
from warmgate.cache.shared.tiers import SharedTiers
from warmgate.pipeline.shared.forwarder import SharedForwarder
from warmgate.stores.valkey.journal import Entry


class Updater:
    def __init__(self, tiers: SharedTiers, forwarder: SharedForwarder, drop_all: Callable[[], None]) -> None:
        self._tiers = tiers
        self._forwarder = forwarder
        self._drop_all = drop_all

    async def follow(self) -> None:
        await self._tiers.update_journal.follow(self)

    async def start_over(self) -> None:
        self._drop_all()

    async def apply(self, entry: Entry) -> None:
        notice = read_notice(entry.payload)
        if isinstance(notice, Updated):
            await self._update(notice.updates, entry.is_own)
        elif not isinstance(notice, Pinned):
            self._drop_all()
        elif not entry.is_own:
            await self._tiers.pin_here(notice.selector, notice.pinned)

    async def _update(self, updates: list[Update], is_own: bool) -> None:
        tiers, pinned = self._tiers, []
        tiers.settle()
        for key, token, is_stored in updates:
            if not is_stored:
                tiers.answers.discard(key)  # before this node's next read of it
            if is_own:
                continue
            if (lease := self._forwarder.leases.by_key.get(key)) is not None and lease.token <= token:
                self._forwarder.void_key(key)
            if (info := tiers.memory.describe(key)) is not None and info.pinned:
                pinned.append(key)
            tiers.updates.note(key)
            tiers.memory.delete(key)
        if pinned:
            await tiers.fetch(pinned)
            for key in pinned:
                tiers.memory.pin(key)
