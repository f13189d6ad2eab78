"""The listening socket, and the orderly end of its connections."""

import asyncio
import os
import ssl
import time
from contextlib import suppress
from wsgiref.handlers import format_date_time

from warmgate.core.addresses import Address
from warmgate.core.clock import Sweeper
from warmgate.core.config.schema import Config, TlsConfig
from warmgate.core.errors import ApiError, SetupError
from warmgate.core.exchange import Handler
from warmgate.http.outbox import Outbox
from warmgate.http.server_connection import ServerConnection
from warmgate.http.tls import server_context

_BACKLOG = 4096


class Server:
    def __init__(self, config: Config, handler: Handler, sweeper: Sweeper) -> None:
        self.config = config
        self.handler = handler
        self.sweeper = sweeper
        self.outbox = Outbox()
        self.date_header = _date_header()
        self._connections: set[ServerConnection] = set()
        self._empty = asyncio.Event()
        self._listener: asyncio.Server | None = None

    async def bind(self) -> Address:
        """Take the port, so that a clash shows before anything slow. Nobody is served until `start`."""
        address, tls = self.config.listen, self.config.tls
        try:
            self._listener = await asyncio.get_running_loop().create_server(
                self._accept,
                address.host,
                address.port,
                backlog=_BACKLOG,
                ssl=self._tls_context(tls) if tls else None,
                ssl_handshake_timeout=self.config.timeouts.client_header if tls else None,
                ssl_shutdown_timeout=self.config.timeouts.client_idle if tls else None,
                start_serving=False,
            )
        except OSError as error:
            raise cannot_listen(str(address), error) from None
        return address._replace(port=self._listener.sockets[0].getsockname()[1])

    async def start(self) -> None:
        assert self._listener is not None
        self.sweeper.watched.add(self)
        await self._listener.start_serving()

    async def drain(self, patience: float) -> None:
        """Stop accepting, and wait for the replies that are under way."""
        if self._listener is not None:
            self._listener.close()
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

    def _accept(self) -> ServerConnection:
        return ServerConnection(self)

    def _tls_context(self, tls: TlsConfig) -> ssl.SSLContext:
        return server_context(tls)


def cannot_listen(place: str, error: OSError) -> SetupError:
    cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error
    return SetupError(f"Cannot listen on {place}: {cause}. Choose another --host or --port.")


def _date_header() -> bytes:
    return f"date: {format_date_time(time.time())}\r\n".encode()
