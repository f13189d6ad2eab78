"""Compression, where it pays. Both directions run outside the cache's lock, and keep no state."""

from typing import NamedTuple

import zstandard

# Below this, decompressing would cost several times the rest of a `get`.
SMALLEST_COMPRESSED = 4096
_LEVEL = 1
_LARGEST_SHARE_KEPT = 0.75


class Compressed(NamedTuple):
    frame: bytes

    def expand(self) -> bytes:
        return zstandard.decompress(self.frame)


def shrink(value: bytes) -> bytes:
    """A frame that is shorter than `value`, or else `value` itself."""
    frame = zstandard.compress(value, _LEVEL)
    return frame if len(frame) <= len(value) * _LARGEST_SHARE_KEPT else value
