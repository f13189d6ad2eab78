"""The stored keys: making, rotating and revoking them."""

import asyncio
import hashlib
import secrets
from collections.abc import Callable

from msgspec.structs import replace

from warmgate.core.config.access import KeyTerms
from warmgate.core.errors import ApiError, SetupError
from warmgate.stores.data_folder import DataFolder
from warmgate.stores.key_store import StoredKey, read_keys, write_key

MAX_KEYS = 10_000


class Keyring:
    """Its owner holds the folder. A change takes effect before its method returns."""

    def __init__(self, folder: DataFolder, wall: Callable[[], float]) -> None:
        self.on_change: Callable[[StoredKey], None] = lambda key: None
        self.by_id = {key.id: key for key in read_keys(folder)}
        self._by_digest = {key.digest: key for key in self.by_id.values()}
        self._folder, self._wall = folder, wall
        self._one_at_a_time = asyncio.Lock()

    def find(self, secret: bytes) -> StoredKey | None:
        return self._by_digest.get(hashlib.sha256(secret).digest())

    async def create(self, terms: KeyTerms) -> tuple[StoredKey, str]:
        async with self._one_at_a_time:
            spare = self._longest_revoked() if len(self.by_id) >= MAX_KEYS else None
            secret, digest, hint = _new_secret()
            key = StoredKey(f"key-{secrets.token_hex(8)}", digest, hint, self._wall(), None, terms)
            await self._write(key, "No key was made.", spare)
            if spare is not None:
                del self._by_digest[self.by_id.pop(spare).digest]
            self._put(key)
            return key, secret

    async def rotate(self, key_id: str) -> tuple[StoredKey, str]:
        async with self._one_at_a_time:
            key = self._require(key_id)
            if key.revoked is not None:
                raise ApiError(409, "key_revoked", f"The key {key_id} has been revoked; create a new one.")
            secret, digest, hint = _new_secret()
            key = replace(key, digest=digest, hint=hint)
            await self._write(key, "The old secret still works.")
            self._put(key)
            return key, secret

    async def revoke(self, key_id: str) -> StoredKey:
        async with self._one_at_a_time:
            key = self._require(key_id)
            if key.revoked is None:
                self._put(key := replace(key, revoked=self._wall()))  # even if the disk is full
            await self._write(key, "The key is refused only until a restart; revoke it again.")
            return key

    def _require(self, key_id: str) -> StoredKey:
        if (key := self.by_id.get(key_id)) is None:
            message = (
                f"There is no stored key with the id {key_id[:40]!r}. `warmgate keys list` shows the ids."
            )
            raise ApiError(404, "key_not_found", message)
        return key

    def _longest_revoked(self) -> str:
        revoked = [(key.revoked, key.id) for key in self.by_id.values() if key.revoked is not None]
        if not revoked:
            raise ApiError(409, "too_many_keys", f"There may be {MAX_KEYS:,} stored keys; revoke one first.")
        return min(revoked)[1]

    async def _write(self, key: StoredKey, consequence: str, forgetting: str | None = None) -> None:
        try:
            await asyncio.to_thread(write_key, self._folder, key, forgetting)
        except SetupError as error:
            raise ApiError(507, "keys_not_saved", f"{error} {consequence}") from None

    def _put(self, key: StoredKey) -> None:
        if (earlier := self.by_id.get(key.id)) is not None:
            del self._by_digest[earlier.digest]
        self.by_id[key.id] = self._by_digest[key.digest] = key
        self.on_change(key)


def _new_secret() -> tuple[str, bytes, str]:
    secret = f"wg-{secrets.token_urlsafe(32)}"
    return secret, hashlib.sha256(secret.encode()).digest(), f"wg-...{secret[-4:]}"
