"""The stored keys of several processes.

- The store decides: a change is written only on top of the revision that it was decided on.
- Each process looks at the revision every POLL_SECONDS, and at once when the journal tells of a change.
- Each notes in the store which revision it has. A change is answered when all have it, or after
  PATIENCE_SECONDS, so no request needs a look-up and an unknown secret costs the store nothing.
- The journal names a secret that has ended, for a process that cannot reach the store.
"""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from warmgate.access.keyring import Change, Keyring
from warmgate.core.errors import ApiError, SetupError
from warmgate.core.tasks import Tasks
from warmgate.stores.key_store import KeysOutOfReachError, KeyStore, StoredKey

if TYPE_CHECKING:
    from warmgate.stores.valkey.journal import Entry, Journal

logger = logging.getLogger("warmgate")

POLL_SECONDS = 1.0
PATIENCE_SECONDS = 5.0
_MAX_TRIES = 100
_FORMAT = b"1:"  # of a journal entry. The digest of the secret that has ended follows, if one has.
_UNREAD = -1


class SharedKeyring(Keyring):
    def __init__(self, store: KeyStore, wall: Callable[[], float]) -> None:
        super().__init__(store, (), wall)
        self._revision: int | None = None
        self._noted: int | None = None
        self._reader: str | None = None
        self._journal: Journal | None = None
        self._ended: set[bytes] = set()  # by the journal's word, until the store agrees
        self._may_have_changed = asyncio.Event()
        self._noting = asyncio.Lock()
        self._tasks = Tasks()

    async def load(self) -> None:
        """Raises SetupError."""
        if (found := await self._store.read(self._revision)) is None:
            return
        self._ended &= {key.digest for key in found.keys if key.revoked is None}
        for key_id in self.by_id.keys() - {key.id for key in found.keys}:
            self._forget(key_id)
        for key in found.keys:
            self._put(self._revoked(key) if key.digest in self._ended else key)
        self._revision = found.revision

    async def follow(self, reader: str, journal: "Journal") -> None:
        """Loads the keys, and keeps them current until `close`. Raises SetupError."""
        self._reader, self._journal = reader, journal
        await self._note(_UNREAD)  # first, so that a change made meanwhile waits for this process
        await self.load()
        await self._note(self._revision)
        await journal.follow(self)
        self._tasks.spawn(self._keep_current())

    async def close(self) -> None:
        await self._tasks.close()
        await self._note(None)

    async def refresh(self) -> None:
        with suppress(SetupError):  # the keys that are known will do
            async with self._one_at_a_time:
                await self.load()

    # What the journal tells

    async def start_over(self) -> None:
        self._may_have_changed.set()

    async def apply(self, entry: "Entry") -> None:
        self._may_have_changed.set()
        key = self._by_digest.get(entry.payload.removeprefix(_FORMAT))
        if key is not None and key.revoked is None:
            self._ended.add(key.digest)
            self._put(self._revoked(key))

    # Changes

    async def _change(self, decide: Callable[[], Change], if_unsaved: str) -> StoredKey:
        try:
            async with self._one_at_a_time:
                key, revision = await self._write(decide)
        except SetupError as error:
            message = f"{error} The change may not have been made; see `warmgate keys list`, and try again."
            raise ApiError(503, "keys_unavailable", message) from None
        await self._note(self._revision)
        with suppress(SetupError):  # the change stands, and a new secret must reach its maker
            await self._wait_for_readers(revision)
        return key

    async def _write(self, decide: Callable[[], Change]) -> tuple[StoredKey, int]:
        for _ in range(_MAX_TRIES):
            await self.load()
            assert self._revision is not None
            change = decide()
            earlier = self.by_id.get(change.key.id)
            if await self._store.write(*change, self._revision):
                self._revision += 1
                self._apply(change)
                if self._journal is not None:
                    self._journal.tell(_FORMAT + (b"" if earlier is None else earlier.digest))
                return change.key, self._revision
        raise SetupError("Other nodes kept changing the keys.")

    async def _wait_for_readers(self, revision: int) -> None:
        loop, pause = asyncio.get_running_loop(), 0.005
        deadline = loop.time() + PATIENCE_SECONDS
        while await self._store.has_readers_before(revision):
            if loop.time() >= deadline:
                # They are dead or cut off. One that comes back reads the keys, and notes itself again.
                await self._store.forget_readers_before(revision)
                return
            await asyncio.sleep(pause)
            pause = min(2 * pause, 0.1)

    async def _keep_current(self) -> None:
        is_failing = False
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(POLL_SECONDS):
                    await self._may_have_changed.wait()
            self._may_have_changed.clear()
            try:
                async with self._one_at_a_time:
                    await self.load()
            except SetupError as error:
                if not (is_failing or isinstance(error, KeysOutOfReachError)):
                    logger.error("%s The keys that are known stay in use.", error)
                is_failing = True
            else:
                is_failing = False
                await self._note(self._revision)

    async def _note(self, revision: int | None) -> None:
        async with self._noting:
            if self._reader is not None and revision != self._noted:
                with suppress(SetupError):  # the next poll tries again
                    await self._store.note_reader(self._reader, revision)
                    self._noted = revision
