"""Writes one reply on an HTTP/1 connection."""

import asyncio
from http import HTTPStatus
from types import MappingProxyType
from typing import Protocol

from warmgate.core.errors import ApiError
from warmgate.core.exchange import Exchange

_PHRASES = MappingProxyType({status.value: status.phrase for status in HTTPStatus})
_STATUS_LINES = tuple(f"HTTP/1.1 {code} {_PHRASES.get(code, '')}\r\n".encode() for code in range(1000))
# Below this size one write of a joined reply is cheaper than two writes.
_JOINED_BYTES = 16 * 1024


class Owner(Protocol):
    transport: asyncio.Transport

    def fixed_headers(self) -> bytes: ...

    def on_reply_sent(self, keep_alive: bool) -> None: ...


class ServerExchange(Exchange):
    """The connection fills in the slots below, which saves a call on every request."""

    __slots__ = ("chunked", "keep_alive", "owner", "refusal")

    owner: Owner
    keep_alive: bool
    chunked: bool
    refusal: ApiError | None

    def respond(self, status: int, headers: bytes, body: bytes) -> None:
        if self.done:
            return
        owner = self.owner
        head = b"%b%b%b%b%b\r\n" % (
            _STATUS_LINES[status],
            headers,
            owner.fixed_headers(),
            b"" if self.keep_alive else b"connection: close\r\n",
            b"" if status == 204 else b"content-length: %d\r\n" % len(body),
        )
        if self.method == b"HEAD":
            self._send(head)
        elif len(body) < _JOINED_BYTES:
            self._send(head + body)
        else:
            self._send(head)
            self._send(body)
        self.mark_done()
        owner.on_reply_sent(self.keep_alive)

    def start(self, status: int, headers: bytes) -> None:
        if not self.done:
            framing = b"transfer-encoding: chunked\r\n" if self.chunked else b""
            closing = b"" if self.keep_alive else b"connection: close\r\n"
            self._send(
                _STATUS_LINES[status] + headers + self.owner.fixed_headers() + framing + closing + b"\r\n"
            )

    def write(self, chunk: bytes) -> None:
        if not self.done:
            self._send(b"%x\r\n%b\r\n" % (len(chunk), chunk) if self.chunked else chunk)

    def end(self) -> None:
        if not self.done:
            if self.chunked:
                self._send(b"0\r\n\r\n")
            self.mark_done()
            self.owner.on_reply_sent(self.keep_alive)

    def abort(self) -> None:
        if not self.done:
            self.mark_done()
            self.owner.transport.abort()

    def _send(self, data: bytes) -> None:
        # A transport closes a moment before its protocol hears of it, and uvloop raises on a write then.
        transport = self.owner.transport
        if not transport.is_closing():
            transport.write(data)
