"""A stored reply as bytes: a fixed header, the reply's own headers, then its body."""

import struct

_HEADER = struct.Struct("<dI")


def pack_entry(stored_at: float, headers: bytes, body: bytes) -> bytes:
    return b"".join((_HEADER.pack(stored_at, len(headers)), headers, body))


def unpack_entry(entry: bytes) -> tuple[float, bytes, bytes]:
    stored_at, length = _HEADER.unpack_from(entry)
    end = _HEADER.size + length
    return stored_at, entry[_HEADER.size : end], entry[end:]
