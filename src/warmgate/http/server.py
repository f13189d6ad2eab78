"""The listening socket, and the orderly end of its connections."""

import asyncio
import resource
import socket
import ssl
import sys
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
from warmgate.core.tasks import Tasks
from warmgate.http.backlog import Backlog
from warmgate.http.outbox import Outbox
from warmgate.http.server_connection import ServerConnection
from warmgate.http.shared_port import BACKLOG, PortShare, cannot_listen
from warmgate.http.tls import server_context

_SPARE_DESCRIPTORS = 256  # for upstreams, the data folder, and the connections that are being refused


class Server:
    def __init__(
        self, config: Config, handler: Handler, sweeper: Sweeper, share: PortShare | None = None
    ) -> None:
        """With a `share`, it listens on the sockets of a supervisor."""
        self.config = config
        self.handler = handler
        self.sweeper = sweeper
        self.outbox = Outbox(sweeper.turn)
        self.date_header = _date_header()
        self._connections: set[ServerConnection] = set()
        self._empty = asyncio.Event()
        self._share = share
        self._tls: ssl.SSLContext | None = None
        self._listeners: list[asyncio.Server] = []
        self._stand_ins: dict[int, list[asyncio.Server]] = {}  # by the absent worker
        self._is_accepting = False
        self._changing_stand_ins = asyncio.Lock()
        self._backlog = Backlog([], self._connections, self._adopt)
        self._adoptions = Tasks()
        self._descriptor_ceiling = _descriptor_ceiling()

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
        copies = [each.dup() for listener in self._listeners for each in listener.sockets]
        self._backlog = Backlog(copies, self._connections, self._adopt)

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
        self._backlog.close()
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
        await self._adoptions.close()

    def admit(self, connection: ServerConnection) -> ApiError | None:
        self._connections.add(connection)
        self.sweeper.watched.add(connection)
        limit = self.config.limits.connections
        if len(self._connections) > limit:
            return _busy("too_many_connections", f"has {limit} connections open (`limits.connections`)")
        # The system gives out the lowest free number, so all below this one are in use.
        if connection.descriptor >= self._descriptor_ceiling:
            return _busy("too_many_connections", "is near its limit of open files (`ulimit -n`)")
        return _busy("overloaded", "has no CPU to spare") if self._backlog.strain.is_overloaded else None

    def forget(self, connection: ServerConnection) -> None:
        self._connections.discard(connection)
        self.sweeper.watched.discard(connection)
        if not self._connections:
            self._empty.set()

    def check_deadlines(self, now: float) -> None:
        self.date_header = _date_header()
        self._backlog.look()

    async def _listen(self, **where: Any) -> asyncio.Server:
        listener: asyncio.Server = await asyncio.get_running_loop().create_server(
            self._accept,
            **where,
            backlog=BACKLOG,
            start_serving=False,
            **self._tls_options(),
        )
        return listener

    def _adopt(self, caller: socket.socket) -> None:
        async def connect() -> None:
            with suppress(OSError):  # it has left, or failed its handshake
                loop = asyncio.get_running_loop()
                await loop.connect_accepted_socket(self._accept, caller, **self._tls_options())

        self._adoptions.spawn(connect())

    def _tls_options(self) -> dict[str, Any]:
        tls, timeouts = self._tls, self.config.timeouts
        return {
            "ssl": tls,
            "ssl_handshake_timeout": timeouts.client_header if tls else None,
            "ssl_shutdown_timeout": timeouts.client_idle if tls else None,
        }

    def _accept(self) -> ServerConnection:
        return ServerConnection(self)

    def _tls_context(self, tls: TlsConfig) -> ssl.SSLContext:
        return server_context(tls)


def _busy(code: str, reason: str) -> ApiError:
    return ApiError(503, code, f"The gateway {reason}.", headers=b"retry-after: 1\r\n")


def _descriptor_ceiling() -> int:
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    return sys.maxsize if most == resource.RLIM_INFINITY else most - min(most // 4, _SPARE_DESCRIPTORS)


def _close_all(listeners: list[asyncio.Server]) -> None:
    for listener in listeners:
        listener.close()


def _date_header() -> bytes:
    return f"date: {format_date_time(time.time())}\r\n".encode()
