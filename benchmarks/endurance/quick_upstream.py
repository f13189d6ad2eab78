"""The upstream of `streams` and `overload`, which must be far cheaper than the gateway.

The first part of the path says how it answers: `held` begins a stream and ends it on `GET /release`,
`long` sends a stream of many events at once, and a number is the milliseconds before a plain reply.
"""

import asyncio
import json
import sys
from typing import cast

import httptools
import uvloop

from . import answers, wire

LONG_EVENTS = 2000
_STREAM_HEAD = b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n"
_PLAIN_HEAD = b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: %d\r\n\r\n"
_LONG = b"".join(wire.streamed("chat", 0, ["About order NUMBER."] + [" word"] * LONG_EVENTS))


class Connection(asyncio.Protocol):
    def __init__(self, held: dict[asyncio.Transport, bytes]) -> None:
        self._held = held
        self._parser = httptools.HttpRequestParser(self)
        self._url = self._body = b""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        self._parser.feed_data(data)

    def on_url(self, part: bytes) -> None:
        self._url += part

    def on_body(self, part: bytes) -> None:
        self._body += part

    def on_message_complete(self) -> None:
        manner, order = self._url.split(b"/")[1], min(answers.orders_in(self._body.decode()), default=0)
        self._url = self._body = b""
        if manner == b"held":
            text = answers.answer({order}, order)
            events = wire.streamed("chat", order, [text[:100], text[100:]])
            self._held[self._transport] = _chunk(b"".join(events[2:])) + _chunk(b"")
            self._transport.write(_STREAM_HEAD + _chunk(b"".join(events[:2])))
        elif manner == b"long":
            self._transport.write(
                _STREAM_HEAD + _chunk(_LONG.replace(b"NUMBER", b"%d" % order, 1)) + _chunk(b"")
            )
        elif manner.isdigit():
            body = json.dumps(wire.plain("chat", order, f"About order {order}.")).encode()
            reply = _PLAIN_HEAD % len(body) + body
            asyncio.get_running_loop().call_later(int(manner) / 1000, _write, self._transport, reply)
        else:
            self._transport.write(_PLAIN_HEAD % 2 + b"{}")
            while manner == b"release" and self._held:
                _write(*self._held.popitem())


def _chunk(data: bytes) -> bytes:
    return b"%x\r\n%b\r\n" % (len(data), data)


def _write(transport: asyncio.Transport, data: bytes) -> None:
    if not transport.is_closing():
        transport.write(data)


async def serve(port: int) -> None:
    held: dict[asyncio.Transport, bytes] = {}
    loop = asyncio.get_running_loop()
    server = await loop.create_server(lambda: Connection(held), "127.0.0.1", port, backlog=4096)
    await server.serve_forever()


if __name__ == "__main__":
    uvloop.run(serve(int(sys.argv[1])))
