"""Lets the gateway answer a request that an ASGI server received."""

import asyncio
from collections import deque
from contextlib import ExitStack

from msgspec import field

from warmgate.core.addresses import is_loopback
from warmgate.core.asgi import Message, Receive, Scope, Send
from warmgate.core.body_budget import BodyBudget
from warmgate.core.errors import ApiError
from warmgate.core.exchange import Exchange, Handler, Head, Headers, header_pairs
from warmgate.core.units import KB

_HIGH_WATER = 64 * KB


class BrokenReplyError(Exception):
    """Raised to the ASGI server, which has no other way to break off a reply."""


async def serve_asgi(handler: Handler, scope: Scope, receive: Receive, send: Send) -> None:
    exchange = AsgiExchange(_head_of(scope), b"")
    with ExitStack() as cleanup:
        cleanup.callback(exchange.mark_left)
        try:
            handler.screen(exchange.head)
            if not await _read_body(receive, exchange, handler.bodies):
                return
        except ApiError as error:
            handler.refuse(exchange, error)
        else:
            handler.handle(exchange)
        cleanup.callback(asyncio.ensure_future(_notice_departure(receive, exchange)).cancel)
        await exchange.deliver(send)


async def _read_body(receive: Receive, exchange: Exchange, budget: BodyBudget) -> bool:
    """False if the caller left first."""
    body = bytearray()
    while (message := await receive())["type"] == "http.request":
        body += message.get("body", b"")
        exchange.grow_body(budget, len(body))
        if not message.get("more_body"):
            exchange.body = bytes(body)
            return True
    return False


async def _notice_departure(receive: Receive, exchange: "AsgiExchange") -> None:
    while (await receive())["type"] != "http.disconnect":
        pass
    exchange.mark_left()
    exchange.changed.set()


def _head_of(scope: Scope) -> Head:
    headers: Headers = {}
    for name, value in scope["headers"]:
        headers[name] = b"%b, %b" % (headers[name], value) if name in headers else value
    path = scope.get("raw_path") or scope["path"].encode()
    target = path.removeprefix(scope.get("root_path", "").encode()) + b"?" + scope["query_string"]
    client = scope.get("client")  # there is none on a Unix socket
    return Head(scope["method"].encode(), target, headers, client is None or is_loopback(client[0]))


class AsgiExchange(Exchange):
    changed: asyncio.Event = field(default_factory=asyncio.Event)
    _outbox: deque[Message] = field(default_factory=deque)
    _unsent: int = 0
    _broken: bool = False

    def respond(self, status: int, headers: bytes, body: bytes) -> None:
        self.start(status, headers + b"content-length: %d\r\n" % len(body))
        self.write(body)
        self.end()

    def start(self, status: int, headers: bytes) -> None:
        self.mark_begun(status, headers)
        self._post({"type": "http.response.start", "status": status, "headers": header_pairs(headers)})

    def write(self, chunk: bytes) -> None:
        self._post({"type": "http.response.body", "body": chunk, "more_body": True})
        self._unsent += len(chunk)
        self.congested = self._unsent > _HIGH_WATER

    def end(self) -> None:
        if not self.done:
            self._post({"type": "http.response.body"})
            self.mark_done()

    def abort(self) -> None:
        if not self.done:
            self._broken = True
            self.mark_broken()
            self.changed.set()

    async def deliver(self, send: Send) -> None:
        while not self._broken:
            if self._outbox:
                await send(self._outbox.popleft())
            elif self.done:
                return
            else:
                self.changed.clear()
                self._unsent = 0
                if self.congested:
                    self.mark_drained()
                await self.changed.wait()
        raise BrokenReplyError("The reply could not be completed")

    def _post(self, message: Message) -> None:
        if not self.done:
            self._outbox.append(message)
            self.changed.set()
