"""The stored keys: making, rotating and revoking them."""

import asyncio
import hashlib
import secrets
from collections.abc import Callable, Iterable
from typing import NamedTuple

from msgspec.structs import replace

from warmgate.core.config.access import KeyTerms
from warmgate.core.errors import ApiError, SetupError
from warmgate.stores.data_folder import DataFolder
from warmgate.stores.key_store import KeyStore, SqliteKeys, StoredKey, read_keys

MAX_KEYS = 10_000


class Change(NamedTuple):
    key: StoredKey
    forgetting: str | None = None  # the id of a key that makes room


class Keyring:
    """Its owner is the store's only writer. A change takes effect before its method returns."""

    def __init__(self, store: KeyStore, keys: Iterable[StoredKey], wall: Callable[[], float]) -> None:
        self.on_change: Callable[[StoredKey], None] = lambda key: None
        self.by_id = {key.id: key for key in keys}
        self._by_digest = {key.digest: key for key in self.by_id.values()}
        self._store, self._wall = store, wall
        self._one_at_a_time = asyncio.Lock()

    def find(self, secret: bytes) -> StoredKey | None:
        return self._by_digest.get(hashlib.sha256(secret).digest())

    async def refresh(self) -> None:
        """Takes in what others have changed, where there are others."""

    async def create(self, terms: KeyTerms) -> tuple[StoredKey, str]:
        secret, digest, hint = _new_secret()

        def decide() -> Change:
            key = StoredKey(f"key-{secrets.token_hex(8)}", digest, hint, self._wall(), None, terms)
            return Change(key, self._longest_revoked() if len(self.by_id) >= MAX_KEYS else None)

        return await self._change(decide, "No key was made."), secret

    async def rotate(self, key_id: str) -> tuple[StoredKey, str]:
        secret, digest, hint = _new_secret()

        def decide() -> Change:
            if (key := self._require(key_id)).revoked is not None:
                raise ApiError(409, "key_revoked", f"The key {key_id} has been revoked; create a new one.")
            return Change(replace(key, digest=digest, hint=hint))

        return await self._change(decide, "The old secret still works."), secret

    async def revoke(self, key_id: str) -> StoredKey:
        def decide() -> Change:
            return Change(self._revoked(self._require(key_id)))

        return await self._change(decide, "The key is refused only until a restart; revoke it again.")

    async def _change(self, decide: Callable[[], Change], if_unsaved: str) -> StoredKey:
        async with self._one_at_a_time:
            change = decide()
            if change.key.revoked is not None:
                self._put(change.key)  # even if the disk is full
            try:
                await self._store.write(*change, None)
            except SetupError as error:
                raise ApiError(507, "keys_not_saved", f"{error} {if_unsaved}") from None
            self._apply(change)
            return change.key

    def _require(self, key_id: str) -> StoredKey:
        if (key := self.by_id.get(key_id)) is None:
            message = (
                f"There is no stored key with the id {key_id[:40]!r}. `warmgate keys list` shows the ids."
            )
            raise ApiError(404, "key_not_found", message)
        return key

    def _revoked(self, key: StoredKey) -> StoredKey:
        return replace(key, revoked=self._wall()) if key.revoked is None else key

    def _longest_revoked(self) -> str:
        revoked = [(key.revoked, key.id) for key in self.by_id.values() if key.revoked is not None]
        if not revoked:
            raise ApiError(409, "too_many_keys", f"There may be {MAX_KEYS:,} stored keys; revoke one first.")
        return min(revoked)[1]

    def _apply(self, change: Change) -> None:
        if change.forgetting is not None:
            self._forget(change.forgetting)
        self._put(change.key)

    def _forget(self, key_id: str) -> None:
        self._put(self._revoked(self.by_id[key_id]))
        del self._by_digest[self.by_id.pop(key_id).digest]

    def _put(self, key: StoredKey) -> None:
        if (earlier := self.by_id.get(key.id)) == key:
            return
        if earlier is not None:
            del self._by_digest[earlier.digest]
        self.by_id[key.id] = self._by_digest[key.digest] = key
        self.on_change(key)


def keyring_in(folder: DataFolder, wall: Callable[[], float]) -> Keyring:
    """For the process that holds the folder. Raises SetupError."""
    return Keyring(SqliteKeys(folder), read_keys(folder), wall)


def _new_secret() -> tuple[str, bytes, str]:
    secret = f"wg-{secrets.token_urlsafe(32)}"
    return secret, hashlib.sha256(secret.encode()).digest(), f"wg-...{secret[-4:]}"
