"""The listening socket, and the orderly end of its connections."""

import asyncio
import ssl
import time
from collections.abc import Collection
from contextlib import suppress
from typing import Any
from wsgiref.handlers import format_date_time

from warmgate.core.addresses import Address
from warmgate.core.clock import Sweeper
from warmgate.core.config.schema import Config, TlsConfig
from warmgate.core.errors import ApiError
from warmgate.core.exchange import Handler
from warmgate.http.outbox import Outbox
from warmgate.http.server_connection import ServerConnection
from warmgate.http.shared_port import BACKLOG, PortShare, cannot_listen
from warmgate.http.tls import server_context


class Server:
    def __init__(
        self, config: Config, handler: Handler, sweeper: Sweeper, share: PortShare | None = None
    ) -> None:
        """With a `share`, it listens on the sockets of a supervisor."""
        self.config = config
        self.handler = handler
        self.sweeper = sweeper
        self.outbox = Outbox()
        self.date_header = _date_header()
        self._connections: set[ServerConnection] = set()
        self._empty = asyncio.Event()
        self._share = share
        self._tls: ssl.SSLContext | None = None
        self._listeners: list[asyncio.Server] = []
        self._stand_ins: dict[int, list[asyncio.Server]] = {}  # by the absent worker
        self._is_accepting = False
        self._changing_stand_ins = asyncio.Lock()

    async def bind(self) -> Address:
        """Take the port, so that a clash shows before anything slow. Nobody is served until `start`."""
        address, share = self.config.listen, self._share
        self._tls = self._tls_context(self.config.tls) if self.config.tls else None
        try:
            if share is None:
                self._listeners = [await self._listen(host=address.host, port=address.port)]
            else:
                self._listeners = [
                    await self._listen(sock=each.dup()) for each in share.streams[share.worker]
                ]
        except OSError as error:
            raise cannot_listen(str(address), error) from None
        return address._replace(port=self._listeners[0].sockets[0].getsockname()[1])

    async def start(self) -> None:
        self._is_accepting = True
        self.sweeper.watched.add(self)
        for listener in self._listeners:
            await listener.start_serving()

    async def stand_in_for(self, workers: Collection[int]) -> None:
        """Accept these other workers' connections too, and no longer those of any others."""
        async with self._changing_stand_ins:
            if self._share is None or not self._is_accepting:
                return
            for worker in self._stand_ins.keys() - workers:
                _close_all(self._stand_ins.pop(worker))
            for worker in {*workers} - {self._share.worker, *self._stand_ins}:
                self._stand_ins[worker] = listeners = []
                for lent in self._share.streams[worker]:
                    if self._is_accepting:
                        listeners.append(await self._listen(sock=lent.dup()))
                        await listeners[-1].start_serving()

    async def drain(self, patience: float) -> None:
        """Stop accepting, and wait for the replies that are under way."""
        self._is_accepting = False
        for listeners in (self._listeners, *self._stand_ins.values()):
            _close_all(listeners)
        if self._share is not None:
            self._share.close()
        for connection in tuple(self._connections):
            connection.close_when_idle()
        if self._connections:
            self._empty.clear()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._empty.wait(), patience)

    async def close(self) -> None:
        await self.drain(0)
        for connection in tuple(self._connections):
            connection.transport.abort()
        await asyncio.sleep(0)

    def admit(self, connection: ServerConnection) -> ApiError | None:
        self._connections.add(connection)
        self.sweeper.watched.add(connection)
        limit = self.config.limits.connections
        if len(self._connections) <= limit:
            return None
        message = f"The gateway has {limit} connections open (`limits.connections`)."
        return ApiError(503, "too_many_connections", message, headers=b"retry-after: 1\r\n")

    def forget(self, connection: ServerConnection) -> None:
        self._connections.discard(connection)
        self.sweeper.watched.discard(connection)
        if not self._connections:
            self._empty.set()

    def check_deadlines(self, now: float) -> None:
        self.date_header = _date_header()

    async def _listen(self, **where: Any) -> asyncio.Server:
        tls, timeouts = self._tls, self.config.timeouts
        listener: asyncio.Server = await asyncio.get_running_loop().create_server(
            self._accept,
            **where,
            backlog=BACKLOG,
            ssl=tls,
            ssl_handshake_timeout=timeouts.client_header if tls else None,
            ssl_shutdown_timeout=timeouts.client_idle if tls else None,
            start_serving=False,
        )
        return listener

    def _accept(self) -> ServerConnection:
        return ServerConnection(self)

    def _tls_context(self, tls: TlsConfig) -> ssl.SSLContext:
        return server_context(tls)


def _close_all(listeners: list[asyncio.Server]) -> None:
    for listener in listeners:
        listener.close()


def _date_header() -> bytes:
    return f"date: {format_date_time(time.time())}\r\n".encode()
