"""Server-sent events: where they end, and what they hold."""

import codecs
import re

from warmgate.core.errors import ApiError
from warmgate.core.units import MB, format_size

MAX_EVENT_BYTES = 32 * MB
_ERROR_EVENT = re.compile(rb"event:(?<![^\r\n]event:) ?error(?![^\r\n])")


class Framer:
    """Passes a stream on in whole events, so that an event of ours can follow at any moment."""

    __slots__ = ("partial",)

    def __init__(self) -> None:
        self.partial = bytearray()

    def feed(self, chunk: bytes) -> bytes:
        partial = self.partial
        unsearched = max(len(partial) - 2, 0)
        partial += chunk
        end = _end_of_events(partial, unsearched)
        events = bytes(partial[:end])
        del partial[:end]
        if len(partial) > MAX_EVENT_BYTES:
            message = f"The upstream sent an event of over {format_size(MAX_EVENT_BYTES)}."
            raise ApiError(502, "upstream_failed", message)
        return events


def _end_of_events(stream: bytearray, start: int) -> int:
    end = at + 2 if (at := stream.rfind(b"\n\n", start)) >= 0 else 0
    if stream.find(b"\r", max(start, end)) < 0:
        return end
    # A CR that comes last, after an LF, is most likely half of a CRLF.
    for blank, stop in ((b"\n\r\n", None), (b"\r\r", None), (b"\n\r", -1)):
        if (at := stream.rfind(blank, start, stop)) >= 0:
            end = max(end, at + len(blank))
    return end


def event_data(block: bytes) -> list[bytes]:
    """The data of each event that has any."""
    if block.find(b"\r") >= 0:
        block = block.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    # In nearly every stream each event has the same number of lines and ends in its one line of data.
    *lines, rest = block.split(b"\n")
    stride = 2 if block.startswith(b"data: ") else 3
    data = [line[6:] for line in lines[stride - 2 :: stride] if line[:6] == b"data: "]
    if not rest and len(data) * stride == len(lines) and all(data) and not any(lines[stride - 1 :: stride]):
        names = lines[::stride] if stride == 3 else ()
        if all(name[:6] == b"event:" for name in names):
            return data
    return _event_data_by_line(block)


def _event_data_by_line(block: bytes) -> list[bytes]:
    found = []
    for event in block.removeprefix(codecs.BOM_UTF8).split(b"\n\n"):
        data = [line[5:].removeprefix(b" ") for line in event.split(b"\n") if line[:5] in (b"data:", b"data")]
        if any(data):
            found.append(b"\n".join(data))
    return found


def names_an_error(block: bytes) -> bool:
    return _ERROR_EVENT.search(block) is not None


def write_event(data: bytes, name: bytes = b"") -> bytes:
    return b"event: %b\ndata: %b\n\n" % (name, data) if name else b"data: %b\n\n" % data
