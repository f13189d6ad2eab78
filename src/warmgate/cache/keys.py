"""Cache keys, and the shortcut from a request's raw bytes to its key."""

from blake3 import blake3

from warmgate.core.units import KB

# A long conversation is seldom sent twice, so hashing it a second time would not pay.
MAX_SHORTCUT_BODY = 16 * KB
MAX_SHORTCUTS = 16_384


def request_scope(tenant: bytes, path: bytes, query: bytes, headers: bytes) -> bytes:
    """Everything outside the body that can change an answer, each part after its length."""
    return b"%d:%b%d:%b%d:%b%d:%b" % (
        len(tenant),
        tenant,
        len(path),
        path,
        len(query),
        query,
        len(headers),
        headers,
    )


def cache_key(scope: bytes, fingerprint: bytes, namespace: str, canonical_body: bytes) -> bytes:
    space = namespace.encode()
    hasher = blake3(b"%b%b%d:%b" % (scope, fingerprint, len(space), space))
    return hasher.update(canonical_body).digest()


def raw_digest(scope: bytes, body: bytes) -> bytes:
    return blake3(scope + body).digest()


class Shortcuts(dict[bytes, bytes]):
    """Raw digests to keys. It is learned from hits, and lives no longer than the configuration does."""

    def learn(self, digest: bytes, key: bytes) -> None:
        if len(self) >= MAX_SHORTCUTS:
            self.clear()
        self[digest] = key
