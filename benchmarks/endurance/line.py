"""A caller's connection, cheap enough to keep thousands open and to outpace the gateway."""

import asyncio
import json
from typing import cast

import httptools

from . import wire

KEY = "endurance-key"


class Line(asyncio.Protocol):
    def __init__(self) -> None:
        self._parser = httptools.HttpResponseParser(self)
        self._parts: list[bytes] = []
        self._ended: asyncio.Future[int] | None = None
        self.began = asyncio.Event()
        self.headers: dict[bytes, bytes] = {}
        self.is_reusable = True

    @classmethod
    async def to(cls, port: int) -> "Line":
        return (await asyncio.get_running_loop().create_connection(cls, "127.0.0.1", port))[1]

    @property
    def body(self) -> bytes:
        return b"".join(self._parts)

    def ask(self, api: str, model: str, order: int, *, stream: bool = False) -> asyncio.Future[int]:
        """Gives the status once the reply is whole, or 0 if the connection ends first."""
        body = json.dumps(wire.request(api, model, f"What is the status of order {order}?", stream=stream))
        head = f"POST {wire.PATHS[api]} HTTP/1.1\r\nhost: 127.0.0.1\r\nauthorization: Bearer {KEY}\r\n"
        self._ended = asyncio.get_running_loop().create_future()
        if self.is_reusable:
            self._transport.write(
                f"{head}content-type: application/json\r\ncontent-length: {len(body)}\r\n\r\n{body}".encode()
            )
        else:  # it was turned away before it could ask
            self._end(self._parser.get_status_code())
        return self._ended

    def close(self) -> None:
        self._transport.abort()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def connection_lost(self, exc: Exception | None) -> None:
        self.is_reusable = False
        self._end(0)

    def data_received(self, data: bytes) -> None:
        self._parser.feed_data(data)

    def on_message_begin(self) -> None:
        self._parts, self.headers = [], {}

    def on_header(self, name: bytes, value: bytes) -> None:
        self.headers[name.lower()] = value

    def on_body(self, part: bytes) -> None:
        self._parts.append(part)
        self.began.set()

    def on_message_complete(self) -> None:
        self.is_reusable = self._parser.should_keep_alive()
        self._end(self._parser.get_status_code())

    def _end(self, status: int) -> None:
        self.began.set()
        if self._ended is not None and not self._ended.done():
            self._ended.set_result(status)
