"""A cache entry as a Valkey value: a version, a fencing token in digits, a checksum, details, the entry.

Every later version must keep the first two, which the scripts read.
"""

import struct
from typing import NamedTuple

import msgspec
from xxhash import xxh3_64_intdigest

from warmgate.core.labels import Label

FORMAT_VERSION = 1
_FIXED = struct.Struct(">B16sQI")


class UnreadableError(Exception):
    """The value is damaged."""


class NewerFormatError(UnreadableError):
    """A later release wrote the value."""


class Stamp(NamedTuple):
    """A place in the journal of purges. No purge up to here covers the entry that bears it."""

    epoch: bytes
    position: int


class Details(NamedTuple):
    stamp: Stamp
    label: Label
    expires_at: float  # on its writer's clock
    cost: float
    size: int


_encode, _decode = msgspec.msgpack.Encoder().encode, msgspec.msgpack.Decoder(Details).decode


def pack_value(key: bytes, token: int, details: Details, entry: bytes) -> bytes:
    digits, written = b"%016d" % token, _encode(details)
    checksum = xxh3_64_intdigest(entry, xxh3_64_intdigest(key + digits + written))
    return b"".join((_FIXED.pack(FORMAT_VERSION, digits, checksum, len(written)), written, entry))


def unpack_value(key: bytes, value: bytes) -> tuple[Details, memoryview]:
    """Raises UnreadableError."""
    start = head_length(value)
    _, digits, checksum, _ = _FIXED.unpack_from(value)
    entry = memoryview(value)[start:]
    if checksum != xxh3_64_intdigest(entry, xxh3_64_intdigest(key + digits + value[_FIXED.size : start])):
        raise UnreadableError
    return details_in(value), entry


def head_length(value: bytes) -> int:
    """Where the entry begins. Raises UnreadableError."""
    if len(value) < _FIXED.size or value[0] < FORMAT_VERSION:
        raise UnreadableError
    version, digits, _, length = _FIXED.unpack_from(value)
    if version > FORMAT_VERSION:
        raise NewerFormatError if digits.isdigit() else UnreadableError
    return int(_FIXED.size + length)


def details_in(head: bytes) -> Details:
    """From the start of a value, which no checksum vouches for. Raises UnreadableError."""
    try:
        return _decode(head[_FIXED.size : head_length(head)])
    except (msgspec.DecodeError, UnicodeDecodeError):
        raise UnreadableError from None
