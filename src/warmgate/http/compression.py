"""Compresses large plain replies, off the event loop."""

import asyncio
import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from warmgate.core.addresses import is_loopback
from warmgate.core.asgi import Message, Scope, Send
from warmgate.core.config.http import HttpConfig
from warmgate.core.exchange import Head, header_pairs
from warmgate.core.units import KB
from warmgate.http.codings import Coding, choose_coding

# A smaller reply fits about into TCP's first flight, so compression would save it no round trip.
COMPRESS_FROM_BYTES = 16 * KB
_THREADS = 2
_MAX_WAITING = 64
_VARY = b"vary: accept-encoding\r\n"
_IS_TEXT = re.compile(
    rb"^content-type: *(?:application/(?:json|javascript)|text/(?!event-stream))", re.I | re.M
)
_IS_TIED_TO_ITS_BYTES = re.compile(rb"^(?:content-encoding|content-range|etag):", re.I | re.M)


class Compression:
    def __init__(self, settings: Callable[[], HttpConfig]) -> None:
        self._settings = settings
        self._threads = ThreadPoolExecutor(_THREADS, "warmgate-compress")
        self._waiting = 0

    def takes(self, head: Head, headers: bytes, body: bytes, deliver: Callable[[bytes, bytes], None]) -> bool:
        """If so, `deliver` is called, now or later, with the headers and the body to send."""
        if not (self._applies(head.from_loopback) and _is_compressible(headers)):
            return False
        coding = self._coding_for(head.method, head.headers.get(b"accept-encoding", b""))
        if coding is None:
            deliver(headers + _VARY, body)
            return True

        def finish(work: asyncio.Future[tuple[bytes, bytes]]) -> None:
            try:
                reply = work.result()
            except BaseException:
                deliver(headers + _VARY, body)  # the loop logs the fault; the caller must not be left waiting
                raise
            deliver(*reply)

        self._begin(coding, headers, body).add_done_callback(finish)
        return True

    def around(self, scope: Scope, send: Send) -> Send:
        """The same under ASGI, where a plain reply states its length last and has its body in one message."""
        client = scope.get("client")
        if not self._applies(client is None or is_loopback(client[0])):
            return send
        held: Message | None = None

        async def send_compressed(message: Message) -> None:
            nonlocal held
            if held is not None:
                start, held = held, None
                await self._send_whole(scope, start, message, send)
            elif "headers" in message and _stated_length(message["headers"]) >= COMPRESS_FROM_BYTES:
                held = message
            else:
                await send(message)

        return send_compressed

    async def _send_whole(self, scope: Scope, start: Message, content: Message, send: Send) -> None:
        headers, body = b"".join(b"%b: %b\r\n" % pair for pair in start["headers"][:-1]), content["body"]
        if _is_compressible(headers):
            offer = b",".join(value for name, value in scope["headers"] if name == b"accept-encoding")
            coding = self._coding_for(scope["method"].encode(), offer)
            headers, body = await self._begin(coding, headers, body) if coding else (headers + _VARY, body)
        await send({**start, "headers": header_pairs(headers + b"content-length: %d\r\n" % len(body))})
        await send({**content, "body": body})

    def _applies(self, from_loopback: bool) -> bool:
        mode = self._settings().compress
        return mode == "always" or (mode == "remote" and not from_loopback)

    def _coding_for(self, method: bytes, accept_encoding: bytes) -> Coding | None:
        return None if method == b"HEAD" or self._waiting >= _MAX_WAITING else choose_coding(accept_encoding)

    def _begin(self, coding: Coding, headers: bytes, body: bytes) -> asyncio.Future[tuple[bytes, bytes]]:
        self._waiting += 1
        work = asyncio.get_running_loop().run_in_executor(self._threads, _encode, coding, headers, body)
        work.add_done_callback(self._count_off)
        return work

    def _count_off(self, _: object) -> None:
        self._waiting -= 1


def _is_compressible(headers: bytes) -> bool:
    return bool(_IS_TEXT.search(headers)) and not _IS_TIED_TO_ITS_BYTES.search(headers)


def _stated_length(headers: list[tuple[bytes, bytes]]) -> int:
    return int(headers[-1][1]) if headers and headers[-1][0] == b"content-length" else 0


def _encode(coding: Coding, headers: bytes, body: bytes) -> tuple[bytes, bytes]:
    packed = coding.compress(body)
    if len(packed) >= len(body):
        return headers + _VARY, body
    return b"%b%bcontent-encoding: %b\r\n" % (headers, _VARY, coding.name), packed
