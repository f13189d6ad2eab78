"""Lets an ASGI application answer an exchange."""

import asyncio
from urllib.parse import unquote

from warmgate.core.asgi import AsgiApp, Message
from warmgate.core.exchange import Exchange


async def call_asgi(app: AsgiApp, exchange: Exchange, tenant: str | None) -> None:
    scope = {
        "type": "http",
        "asgi": {"version": "3.0", "spec_version": "2.3"},
        "http_version": "1.1",
        "method": exchange.head.method.decode(),
        "scheme": "http",
        "path": unquote(exchange.head.path.decode("latin-1")),
        "raw_path": exchange.head.path,
        "query_string": exchange.head.query,
        "headers": list(exchange.head.headers.items()),
        "state": {"tenant": tenant},
    }
    conversation = _Conversation(exchange)
    await app(scope, conversation.receive, conversation.send)
    if not conversation.has_replied:
        exchange.abort()


class _Conversation:
    def __init__(self, exchange: Exchange) -> None:
        self._exchange = exchange
        self._body_was_read = self.has_replied = False
        self._head: tuple[int, bytes] | None = None
        self._unsent_body = bytearray()
        self._changed = asyncio.Event()
        exchange.watcher = self

    def on_drain(self) -> None:
        self._changed.set()

    on_leave = on_drain

    async def receive(self) -> Message:
        if not self._body_was_read:
            self._body_was_read = True
            return {"type": "http.request", "body": self._exchange.body}
        while not (self._exchange.done or self.has_replied):
            await self._next_change()
        return {"type": "http.disconnect"}

    async def send(self, message: Message) -> None:
        if message["type"] == "http.response.start":
            lines = (b"%b: %b\r\n" % pair for pair in message["headers"] if pair[0] != b"content-length")
            self._head = message["status"], b"".join(lines)
            return
        body, more = message.get("body", b""), message.get("more_body", False)
        if self._exchange.head.method == b"HEAD":  # its reply states a length, and must have no chunks
            self._unsent_body += body
            if not more:
                self._write(bytes(self._unsent_body), more)
            return
        self._write(body, more)
        while self._exchange.congested and not (self._exchange.done or self.has_replied):
            await self._next_change()

    def _write(self, body: bytes, more: bool) -> None:
        exchange = self._exchange
        head, self._head = self._head, None
        if head is not None and not more:
            exchange.respond(*head, body)
        else:
            if head is not None:
                exchange.start(*head)
            if body:
                exchange.write(body)
            if not more:
                exchange.end()
        if not more:
            self.has_replied = True
            self._changed.set()

    async def _next_change(self) -> None:
        self._changed.clear()
        await self._changed.wait()
