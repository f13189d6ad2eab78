"""A stored reply as bytes: when it was stored and where its body begins, its headers, then its body."""

import struct

ENTRY_HEADER = struct.Struct("<dI")


def pack_entry(stored_at: float, headers: bytes, body: bytes) -> bytes:
    return b"".join((ENTRY_HEADER.pack(stored_at, ENTRY_HEADER.size + len(headers)), headers, body))
