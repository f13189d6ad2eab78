"""Cached answers and their leases in Valkey. All the keys of one question share a slot."""

import asyncio
from binascii import hexlify, unhexlify
from collections.abc import AsyncIterator, Sequence
from contextlib import suppress

from warmgate.stores.valkey.answer_format import Details, UnreadableError, details_in, head_length
from warmgate.stores.valkey.answer_scripts import CLAIM, READ, RELEASE, RENEW, STORE
from warmgate.stores.valkey.connection import Reply
from warmgate.stores.valkey.link import Link

NO_TOKEN = -1
# Several times the longest pause between a waiter's looks.
_UNSHARED_MILLISECONDS = 500
_USUAL_HEAD_BYTES = 512
_HEADS_AT_ONCE = 256


class Answers:
    def __init__(self, link: Link) -> None:
        self._link = link
        self._entries, self._leases = link.key("answer", "{"), link.key("lease", "{")

    def claim(self, keys: Sequence[bytes], useless: Sequence[int], seizes: bool = False) -> Reply:
        """The first entry that there is, or else the lease on the first key. `keys` differ only in shape.

        `useless` is empty, or has a token for each key, whose entry is passed over.
        """
        stem = hexlify(keys[0][:-1])
        names = [b"%b%b}%02x" % (self._leases, stem, keys[0][-1])]
        names += [b"%b%b}%02x" % (self._entries, stem, key[-1]) for key in keys]
        return self._link.run(CLAIM, names, (b"seize",) if seizes else useless)

    def read(self, key: bytes) -> Reply:
        """The value and the milliseconds that it has left, or None."""
        return self._link.run(READ, (_name(self._entries, key),))

    def store(self, key: bytes, token: int, value: bytes, milliseconds: int) -> None:
        """Also gives up the lease."""
        self._link.start(STORE, self._both(key), (b"%d" % token, value, b"%d" % milliseconds))

    def store_and_tell(self, key: bytes, token: int, value: bytes, milliseconds: int) -> Reply:
        """The reply is 0 if a later call has fenced this one out."""
        return self._link.run(STORE, self._both(key), (token, value, milliseconds))

    def renew(self, key: bytes, token: int) -> None:
        self._link.start(RENEW, (_name(self._leases, key),), (token,))

    def release(self, key: bytes, token: int, frees_all: bool = False) -> None:
        """One waiting node takes over, or with `frees_all` each makes its own call."""
        self._link.start(RELEASE, (_name(self._leases, key),), (token, _UNSHARED_MILLISECONDS * frees_all))

    def discard(self, key: bytes) -> None:
        self._link.post(b"UNLINK", _name(self._entries, key))

    async def remove(self, keys: Sequence[bytes]) -> None:
        """Raises ValkeyError."""
        await asyncio.gather(*(self._link.send(b"UNLINK", _name(self._entries, key)) for key in keys))

    async def seconds_left(self, keys: Sequence[bytes]) -> list[float]:
        """Negative for one that is gone. Raises ValkeyError."""
        left = await asyncio.gather(*(self._link.send(b"PTTL", _name(self._entries, key)) for key in keys))
        return [each / 1000 for each in left]

    async def survey(self, keys: Sequence[bytes] | None) -> AsyncIterator[dict[bytes, Details | None]]:
        """These entries, or all, in batches. Details are None if they cannot be read. Raises ValkeyError."""
        if keys is not None:
            for start in range(0, len(keys), _HEADS_AT_ONCE):
                yield await self._details_of(keys[start : start + _HEADS_AT_ONCE])
            return
        async for names in self._link.scan(self._entries + b"*"):
            async for batch in self.survey(self._keys_in(names)):
                yield batch

    def _both(self, key: bytes) -> tuple[bytes, bytes]:
        stem, shape = hexlify(key[:-1]), key[-1]
        return b"%b%b}%02x" % (self._leases, stem, shape), b"%b%b}%02x" % (self._entries, stem, shape)

    def _keys_in(self, names: list[bytes]) -> list[bytes]:
        keys = []
        for name in names:
            with suppress(ValueError):  # not ours
                keys.append(unhexlify(name[len(self._entries) :].replace(b"}", b"")))
        return list(filter(None, keys))

    async def _details_of(self, keys: Sequence[bytes]) -> dict[bytes, Details | None]:
        heads = await asyncio.gather(*(self._head(key, _USUAL_HEAD_BYTES) for key in keys))
        return {key: await self._read_head(key, head) for key, head in zip(keys, heads, strict=True) if head}

    async def _read_head(self, key: bytes, head: bytes) -> Details | None:
        try:
            length = head_length(head)
            return details_in(head if length <= len(head) else await self._head(key, length))
        except UnreadableError:
            return None

    def _head(self, key: bytes, length: int) -> Reply:
        return self._link.send(b"GETRANGE", _name(self._entries, key), 0, length - 1)


def _name(kind: bytes, key: bytes) -> bytes:
    return b"%b%b}%02x" % (kind, hexlify(key[:-1]), key[-1])
