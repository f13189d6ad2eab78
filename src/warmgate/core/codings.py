"""Content codings, undone a bounded step at a time."""

import zlib
from collections import deque

CODINGS = frozenset({b"gzip", b"x-gzip", b"deflate"})
STEP_BYTES = 256 * 1024
_GZIP_OR_ZLIB = zlib.MAX_WBITS | 32
_INPUT_BYTES = 16 * 1024


def content_coding(header: bytes | None) -> bytes | None:
    """The coding that a Content-Encoding header names, or None for none."""
    coding = (header or b"").strip().lower()
    return None if coding in (b"", b"identity") else coding


class Inflater:
    """Takes gzip or deflate data in any pieces. `step` raises zlib.error on damage."""

    def __init__(self) -> None:
        self._stream = zlib.decompressobj(_GZIP_OR_ZLIB)
        self._input: deque[bytes] = deque()
        self._output_waits = False

    def feed(self, data: bytes) -> None:
        # zlib copies what it leaves unread at each step, so small pieces keep the cost linear.
        self._input.extend(data[at : at + _INPUT_BYTES] for at in range(0, len(data), _INPUT_BYTES))

    @property
    def has_work(self) -> bool:
        return self._output_waits or bool(self._input)

    @property
    def complete(self) -> bool:
        return self._stream.eof and not self._input

    def step(self) -> bytes:
        if self._stream.eof:  # a gzip body may hold several members
            self._stream = zlib.decompressobj(_GZIP_OR_ZLIB)
        output = self._stream.decompress(self._input.popleft() if self._input else b"", STEP_BYTES)
        if unread := self._stream.unused_data or self._stream.unconsumed_tail:
            self._input.appendleft(unread)
        self._output_waits = len(output) == STEP_BYTES and not self._stream.eof
        return output
