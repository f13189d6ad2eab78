"""Removes purged entries from Valkey. Readers already pass them over, so this is for privacy and for room.

- The node that took the purge scans for them. Purges that arrive during a scan share the next one.
- Every other node looks again at what it stored last, since it may have done so behind that scan.
"""

import asyncio
from collections import deque
from collections.abc import Sequence
from contextlib import suppress

from warmgate.cache.shared.rules import PurgeRules
from warmgate.core.labels import Label, Selector
from warmgate.core.tasks import Tasks
from warmgate.stores.valkey.answer_format import Details, Stamp
from warmgate.stores.valkey.answers import Answers
from warmgate.stores.valkey.errors import ValkeyDownError, ValkeyError

_STORES_REMEMBERED = 512
_PAUSE_SECONDS = 1.0


class Erasure:
    def __init__(self, selectors: Sequence[Selector], stamp: Stamp) -> None:
        self.selectors = selectors
        self.count = 0
        self.failure: ValkeyError | None = None
        self.has_been_tried = asyncio.Event()
        self._stamp = stamp

    def covers(self, key: bytes, details: Details) -> bool:
        epoch, position = details.stamp
        is_later = epoch == self._stamp.epoch and position >= self._stamp.position
        return not is_later and any(each.matches(key, details.label) for each in self.selectors)


class Eraser:
    def __init__(self, answers: Answers, rules: PurgeRules, tasks: Tasks) -> None:
        self.last_stored: deque[tuple[bytes, Label]] = deque(maxlen=_STORES_REMEMBERED)
        self._answers = answers
        self._rules = rules
        self._tasks = tasks
        self._waiting: list[Erasure] = []
        self._is_scanning = False
        self._suspects: set[bytes] = set()

    def erase(self, selectors: Sequence[Selector]) -> Erasure:
        """For the purge that the rules have just taken in."""
        erasure = Erasure(selectors, self._rules.stamp)
        if (key := selectors[0].key) is not None:
            self._tasks.spawn(self._see_through([erasure], [key]))
            return erasure
        self._waiting.append(erasure)
        if not self._is_scanning:
            self._is_scanning = True
            self._tasks.spawn(self._scan())
        return erasure

    def look_again(self, selectors: Sequence[Selector]) -> None:
        keys = {key for key, label in self.last_stored for each in selectors if each.matches(key, label)}
        if keys and not self._suspects:
            self._tasks.spawn(self._check_suspects())
        self._suspects |= keys

    async def _scan(self) -> None:
        try:
            while self._waiting:
                erasures, self._waiting = self._waiting, []
                await self._see_through(erasures, None)
        finally:
            self._is_scanning = False

    async def _see_through(self, erasures: list[Erasure], keys: list[bytes] | None) -> None:
        while True:
            failure = None
            try:
                await self._remove(erasures, keys)
            except ValkeyError as error:
                failure = error
            for erasure in erasures:
                erasure.failure = failure
                erasure.has_been_tried.set()
            if not isinstance(failure, ValkeyDownError):
                return
            await asyncio.sleep(_PAUSE_SECONDS)
            if keys is None:
                erasures, self._waiting = erasures + self._waiting, []

    async def _remove(self, erasures: list[Erasure], keys: list[bytes] | None) -> None:
        async for batch in self._answers.survey(keys):
            doomed = []
            for key, details in batch.items():
                cause = details and next((each for each in erasures if each.covers(key, details)), None)
                if cause:
                    cause.count += 1
                if cause or details is None:  # what cannot be read might be covered
                    doomed.append(key)
            await self._answers.remove(doomed)

    async def _check_suspects(self) -> None:
        await asyncio.sleep(_PAUSE_SECONDS)  # so that the scan finds, and counts, most of them
        keys, self._suspects, allow = list(self._suspects), set(), self._rules.allow
        with suppress(ValkeyError):  # they expire
            async for batch in self._answers.survey(keys):
                await self._answers.remove(
                    [key for key, each in batch.items() if each and not allow(key, each.label, each.stamp)]
                )
