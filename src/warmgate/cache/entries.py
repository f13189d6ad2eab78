"""A stored reply as bytes: a fixed header, the reply's own headers, then its body.

The disk tier and the shared tier keep these bytes, so a change here needs a new format version in both.
"""

import struct
from typing import NamedTuple

# When it was stored, until when it is fresh, its model's TTL at the time, its status, where its body begins.
ENTRY_HEADER = struct.Struct("<dddHI")


class Entry(NamedTuple):
    stored_at: float
    fresh_until: float
    model_ttl: float
    status: int
    headers: bytes
    body: bytes

    def seconds_left(self, now: float, model_ttl: float) -> float:
        """Negative once it is stale. A TTL that has been lowered since it was stored applies to it too."""
        limit = self.stored_at + model_ttl if model_ttl < self.model_ttl else self.fresh_until
        return min(limit, self.fresh_until) - now


def pack_entry(
    stored_at: float, fresh_until: float, model_ttl: float, status: int, headers: bytes, body: bytes
) -> bytes:
    fixed = ENTRY_HEADER.pack(stored_at, fresh_until, model_ttl, status, ENTRY_HEADER.size + len(headers))
    return b"".join((fixed, headers, body))


def unpack_entry(packed: bytes) -> Entry:
    stored_at, fresh_until, model_ttl, status, body_start = ENTRY_HEADER.unpack_from(packed)
    headers = packed[ENTRY_HEADER.size : body_start]
    return Entry(stored_at, fresh_until, model_ttl, status, headers, packed[body_start:])


def retimed(packed: memoryview, shift: float, now: float) -> bytes:
    """An entry on this node's clock, which is `shift` ahead of its writer's."""
    stored_at, fresh_until, *rest = ENTRY_HEADER.unpack_from(packed)
    fixed = ENTRY_HEADER.pack(min(stored_at + shift, now), fresh_until + shift, *rest)
    return b"".join((fixed, packed[ENTRY_HEADER.size :]))
