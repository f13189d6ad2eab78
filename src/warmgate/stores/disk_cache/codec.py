"""Records as rows, and back.

A row has a `scope` (tenant and model, as JSON), a `chain`, and a `body`: a fixed head, then the value.
The checksum covers all three. Its `heat` sorts by pin, then frequency, then time of last use.
"""

import json
import struct
from collections.abc import Sequence
from functools import lru_cache
from zlib import crc32

import zstandard
from msgspec.structs import astuple

from warmgate.core.labels import Label
from warmgate.stores.disk_cache.files import DamagedError
from warmgate.stores.disk_cache.records import Queued, Record

# Key, expiry, cost, the chain's length, and whether the value is compressed.
HEAD = struct.Struct("<32sddH?")
COMPRESS_FROM_BYTES = 4096
REMEMBERED_SCOPES = 1024

# Row ids count the bytes written in these units, so a range of ids holds a bounded number of bytes.
ID_UNIT_BYTES = 256

FREQUENCY_SHIFT = 36
MAX_FREQUENCY = 255
LAST_SECOND = (1 << FREQUENCY_SHIFT) - 1
PINNED = (MAX_FREQUENCY + 1) << FREQUENCY_SHIFT

COLUMNS = 7


def heat_of(last_used: float, frequency: int, pinned: bool = False) -> int:
    second = int(max(1, min(last_used, LAST_SECOND)))
    return pinned * PINNED | max(0, min(frequency, MAX_FREQUENCY)) << FREQUENCY_SHIFT | second


def write_scope(tenant: str, model: str) -> tuple[str, int]:
    scope = json.dumps([tenant, model], separators=(",", ":"))
    return scope, crc32(scope.encode())


def read_scope(scope: bytes) -> tuple[str, str]:
    try:
        match json.loads(scope.decode("ascii")):
            case [str(tenant), str(model)]:
                return tenant, model
    except ValueError as error:
        raise DamagedError("a label is unreadable") from error
    raise DamagedError("a label has the wrong shape")


class Codec:
    def __init__(self) -> None:
        self._compressor = zstandard.ZstdCompressor(level=1)
        self._decompressor = zstandard.ZstdDecompressor()
        self._write_scope = lru_cache(REMEMBERED_SCOPES)(write_scope)
        self._read_scope = lru_cache(REMEMBERED_SCOPES)(read_scope)

    def encode(
        self, records: Sequence[Queued], slots: Sequence[int], row_id: int, now: float
    ) -> tuple[list[object], int]:
        """The columns of all the rows, end to end, and the next free id. One loop, as calls are dear."""
        columns: list[object] = []
        compressed = self._compress(records)
        pack, scope_of, second = HEAD.pack, self._write_scope, int(now)
        for record, slot in zip(map(astuple, records), slots, strict=True):
            key, value, expires_at, cost, tenant, model, chain, _, _ = record
            scope, checksum = scope_of(tenant, model)
            # sqlite3 binds a bytearray directly, but looks for an adapter for bytes.
            body = bytearray(pack(key, expires_at, cost, len(chain), key in compressed))
            body += compressed.get(key, value)
            checksum = crc32(body, crc32(chain, checksum))
            # Rounding up by at most a 16th of the lifetime keeps the index's writes in a few places.
            due = int(expires_at) if expires_at < LAST_SECOND else LAST_SECOND
            due |= (1 << ((due - second) >> 5).bit_length()) - 1
            columns += (row_id, slot, due + 1, checksum, scope, bytearray(chain), body)
            row_id += (len(body) + len(chain) + len(scope)) // ID_UNIT_BYTES + 1
        return columns, row_id

    def _compress(self, records: Sequence[Queued]) -> dict[bytes, bytes]:
        large = [record for record in records if len(record.value) >= COMPRESS_FROM_BYTES]
        if not large:
            return {}
        # One call for them all gives up the GIL only once.
        frames = self._compressor.multi_compress_to_buffer([record.value for record in large])
        return {
            record.key: frames[index].tobytes()
            for index, record in enumerate(large)
            if len(frames[index]) < len(record.value) * 7 // 8
        }

    def decode(self, heat: object, checksum: object, *parts: object) -> Record | None:
        """None if the row is damaged, in which case any column may have any type."""
        match parts:
            case bytes(scope), bytes(chain), bytes(body) if len(body) >= HEAD.size:
                if checksum == crc32(body, crc32(chain, crc32(scope))):
                    return self._unpack(heat if isinstance(heat, int) else 0, scope, chain, body)
        return None

    def _unpack(self, heat: int, scope: bytes, chain: bytes, body: bytes) -> Record | None:
        key, expires_at, cost, chain_length, is_compressed = HEAD.unpack_from(body)
        if chain_length != len(chain):
            return None
        value = body[HEAD.size :]
        if is_compressed:
            value = self._decompressor.decompress(value)
        label = Label(*self._read_scope(scope), chain)
        frequency = heat >> FREQUENCY_SHIFT & MAX_FREQUENCY
        return Record(key, value, expires_at, cost, label, frequency, heat >= PINNED)
