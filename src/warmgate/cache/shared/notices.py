"""What nodes tell each other about the cache. The first byte of a payload is its version."""

from typing import NamedTuple

import msgspec
from msgspec import Struct

from warmgate.core.labels import Selector

_VERSION = b"\1"


class Purged(Struct, tag="purged", array_like=True):
    selector: Selector
    id: bytes  # a new epoch may replay it at another position
    issued_at: float


class Update(NamedTuple):
    key: bytes
    token: int
    is_stored: bool  # or else Valkey may still have the older answer


class Updated(Struct, tag="updated", array_like=True):
    updates: list[Update]


class Pinned(Struct, tag="pinned", array_like=True):
    selector: Selector
    pinned: bool


Notice = Purged | Updated | Pinned
_decode = msgspec.msgpack.Decoder(Notice).decode


def write_notice(notice: Notice) -> bytes:
    return _VERSION + msgspec.msgpack.encode(notice)


def read_notice(payload: bytes) -> Notice | None:
    """None if it is damaged or from a later release. It might then have covered anything."""
    try:
        notice: Notice | None = _decode(payload[1:]) if payload[:1] == _VERSION else None
    except (msgspec.DecodeError, UnicodeDecodeError):
        return None
    return notice
