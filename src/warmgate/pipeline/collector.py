"""A caller inside the gateway, which gathers a whole reply."""

import asyncio

from msgspec import field

from warmgate.core.errors import ApiError
from warmgate.core.exchange import Exchange, header_pairs
from warmgate.core.units import MB

MAX_COLLECTED = 256 * MB


class Collector(Exchange):
    status: int = 0
    headers: bytes = b""
    _parts: list[bytes] = field(default_factory=list)
    _size: int = 0
    _is_whole: bool = False
    _ended: asyncio.Event = field(default_factory=asyncio.Event)

    async def collect(self, on_behalf_of: Exchange | None = None) -> bytes:
        """The reply's body. The call is given up if the caller that it is made for leaves."""
        if on_behalf_of is not None:
            on_behalf_of.watcher = self
        try:
            await self._ended.wait()
        finally:
            self.mark_left()
        if not self._is_whole:
            raise ApiError(502, "upstream_failed", "The upstream's reply was cut short, or was too large.")
        return b"".join(self._parts)

    def header(self, name: bytes) -> bytes | None:
        return dict(header_pairs(self.headers)).get(name)

    def respond(self, status: int, headers: bytes, body: bytes) -> None:
        self.start(status, headers)
        self.write(body)
        self.end()

    def start(self, status: int, headers: bytes) -> None:
        self.status, self.headers = status, headers
        self.mark_begun(status, headers)

    def write(self, chunk: bytes) -> None:
        self._size += len(chunk)
        if self._size <= MAX_COLLECTED:
            self._parts.append(chunk)
        else:
            self._ended.set()

    def end(self) -> None:
        self._is_whole = self._size <= MAX_COLLECTED
        self.mark_done()
        self._ended.set()

    def abort(self) -> None:
        self.mark_broken()
        self._ended.set()

    def on_drain(self) -> None:
        pass

    def on_leave(self) -> None:
        self._ended.set()
