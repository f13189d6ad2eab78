"""Answers that a caller has had replaced, so that every other copy must go."""

import asyncio
from collections import OrderedDict
from functools import partial

from warmgate.cache.shared.notices import Update, Updated, write_notice
from warmgate.stores.valkey.connection import Reply
from warmgate.stores.valkey.journal import Journal

_REMEMBERED = 4096


class Updates:
    def __init__(self, journal: Journal) -> None:
        self.count = 0
        self._journal = journal
        self._latest: OrderedDict[bytes, int] = OrderedDict()
        self._forgotten = 0
        self._untold: list[Update] = []

    def note(self, key: bytes) -> None:
        self.count += 1
        self._latest[key] = self.count
        self._latest.move_to_end(key)
        if len(self._latest) > _REMEMBERED:
            self._forgotten = self._latest.popitem(last=False)[1]

    def has_outdated(self, key: bytes, since: int) -> bool:
        """Whether a read sent when `count` stood at `since` may bring back an older answer."""
        return self._latest.get(key, self._forgotten) > since

    def tell_after(self, key: bytes, token: int, storing: Reply | None) -> None:
        """Told any sooner, a node would drop its copy only to read the older answer from Valkey."""
        self.note(key)
        if storing is None:
            self._tell(Update(key, token, False))
        else:
            storing.add_done_callback(partial(self._on_stored, key, token))

    def _on_stored(self, key: bytes, token: int, storing: Reply) -> None:
        # With a token, it is only ever fenced out by a newer answer.
        is_stored = storing.exception() is None and bool(storing.result() or token)
        self._tell(Update(key, token, is_stored))

    def _tell(self, update: Update) -> None:
        if not self._untold:
            asyncio.get_running_loop().call_soon(self._flush)
        self._untold.append(update)

    def _flush(self) -> None:
        updates, self._untold = self._untold, []
        self._journal.tell(write_notice(Updated(updates)))
