"""Server-sent events: where they end, and what they hold."""

from collections.abc import Iterator

from warmgate.core.errors import ApiError
from warmgate.core.units import MB, format_size

MAX_EVENT_BYTES = 32 * MB
_BLANK_LINES = (b"\n\n", b"\n\r\n", b"\r\r")


class Framer:
    """Passes a stream on in whole events, so that an event of ours can follow at any moment."""

    __slots__ = ("partial",)

    def __init__(self) -> None:
        self.partial = bytearray()

    def feed(self, chunk: bytes) -> bytes:
        partial = self.partial
        if not partial and chunk.endswith(_BLANK_LINES):
            return chunk
        unsearched = max(len(partial) - 2, 0)
        partial += chunk
        end = max(
            (at + len(blank) for blank in _BLANK_LINES if (at := partial.rfind(blank, unsearched)) >= 0),
            default=0,
        )
        events = bytes(partial[:end])
        del partial[:end]
        if len(partial) > MAX_EVENT_BYTES:
            message = f"The upstream sent an event of over {format_size(MAX_EVENT_BYTES)}."
            raise ApiError(502, "upstream_failed", message)
        return events


def read_events(block: bytes) -> Iterator[tuple[bytes, bytes]]:
    """The name and the data of each event that has data."""
    if b"\r" in block:
        block = block.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    for event in block.split(b"\n\n"):
        if event.startswith(b"data: ") and b"\n" not in event:
            yield b"", event[6:]
            continue
        name, data = b"", []
        for line in event.split(b"\n"):
            field, _, value = line.partition(b":")
            if field in (b"data", b"\xef\xbb\xbfdata"):
                data.append(value.removeprefix(b" "))
            elif field == b"event":
                name = value.strip()
        if any(data):
            yield name, b"\n".join(data)


def write_event(data: bytes, name: bytes = b"") -> bytes:
    return b"event: %b\ndata: %b\n\n" % (name, data) if name else b"data: %b\n\n" % data
