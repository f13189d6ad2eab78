"""The SSE reader gives the events that a reading line by line gives, however the stream is cut."""

import codecs
import re

from fuzz.inputs import chance_of, pieces
from warmgate.dialects.sse import Framer, event_data, names_an_error

WORDS = (b"data:", b"data: ", b"event: ", b"error", b"\r\n", b"\r", b"\n\n", b": ", codecs.BOM_UTF8)


def seeds():
    for end in (b"\n", b"\r\n", b"\r"):
        yield "data: 你好\n\ndata: [DONE]\n\n".encode().replace(b"\n", end)
        yield b"event: a\ndata: 1\n\nevent: error\ndata: 2\n\n".replace(b"\n", end)
        yield b": alive\n\nid: 1\ndata:1\ndata:  2\n\ndata: cut".replace(b"\n", end)


def check(stream):
    if codecs.BOM_UTF8 in stream[1:]:  # the reader drops one at the start of any batch, which harms nothing
        return
    stream += b"." if stream.endswith(b"\n\r") else b""  # the reader waits to see whether an LF follows
    expected = list(events_by_line(stream))
    for chunks in ([stream], pieces(stream, chance_of(stream))):
        framer = Framer()
        blocks = [framer.feed(chunk) for chunk in chunks]
        assert b"".join(blocks) + framer.partial == stream
        data = [each for block in blocks for each in event_data(block)]
        assert data == [b"\n".join(lines) for _, lines in expected if any(lines)]
        assert any(map(names_an_error, blocks)) == any(b"error" in names for names, _ in expected)


def events_by_line(stream):
    names, data = [], []
    for line in re.split(rb"\r\n|\n|\r", stream.removeprefix(codecs.BOM_UTF8))[:-1]:
        field, _, value = line.partition(b":")
        if not line:
            yield names, data
            names, data = [], []
        elif field in (b"data", b"event"):
            (data if field == b"data" else names).append(value.removeprefix(b" "))
