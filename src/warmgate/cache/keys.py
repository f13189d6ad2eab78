"""Cache keys, and the shortcut from a request's raw bytes to its key."""

from typing import Generic, TypeVar

from blake3 import blake3

from warmgate.cache.shapes import PLAIN
from warmgate.core.units import KB

# A long conversation is seldom sent twice, so looking it up a second time would not pay.
MAX_SHORTCUT_BODY = 16 * KB
_SHORTCUT_OVERHEAD = 500

T = TypeVar("T")


def request_scope(tenant: str, path: bytes, query: bytes, headers: bytes) -> bytes:
    """Everything outside the body that can change an answer, each part after its length."""
    return b"".join([b"%d:%b" % (len(part), part) for part in (tenant.encode(), path, query, headers)])


def cache_key(
    scope: bytes, fingerprint: bytes, namespace: bytes, canonical_body: bytes, shape: bytes = PLAIN
) -> bytes:
    return (
        blake3(b"%b%b%d:%b%b" % (scope, fingerprint, len(namespace), namespace, canonical_body)).digest(31)
        + shape
    )


class Shortcuts(Generic[T]):
    """From a scope and a raw body to the key, learned from hits. It lives no longer than the configuration.

    The body itself is the dictionary's key: that is exact, and cheaper than a cryptographic hash of it.
    """

    def __init__(self, max_bytes: int) -> None:
        self.keys: dict[tuple[bytes, bytes], T] = {}
        self._max_bytes = self._room = max_bytes

    def learn(self, scope: bytes, body: bytes, key: T) -> None:
        size = len(scope) + len(body) + _SHORTCUT_OVERHEAD
        if size > self._room:
            self.clear()
        if size <= self._room:
            self._room -= size
            self.keys[scope, body] = key

    def clear(self) -> None:
        self.keys.clear()
        self._room = self._max_bytes
