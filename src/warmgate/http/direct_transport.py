"""Requests to an upstream over pooled connections of our own."""

import asyncio

from warmgate.core.clock import Sweeper
from warmgate.core.splice import Splice
from warmgate.core.tasks import Tasks
from warmgate.core.transport import Receiver
from warmgate.http.client_connection import ClientConnection
from warmgate.http.outbox import Outbox
from warmgate.http.transfer import BaseTransfer, Peer

MAX_IDLE_CONNECTIONS = 512
# Below the minute after which load balancers and NAT tables tend to drop a connection without a word.
IDLE_SECONDS = 50.0


class DirectTransport:
    def __init__(self, peer: Peer, sweeper: Sweeper) -> None:
        self.peer = peer
        self.sweeper = sweeper
        self.tasks = Tasks()
        self.outbox = Outbox(sweeper.turn)
        self._idle: dict[ClientConnection, float] = {}  # oldest first
        self._now = sweeper.clock.monotonic
        sweeper.watched.add(self)

    def send(
        self, method: bytes, target: bytes, headers: bytes, body: bytes, receiver: Receiver
    ) -> "DirectTransfer":
        length = b"content-length: %d\r\n" % len(body) if body or method == b"POST" else b""
        head = b"%b %b HTTP/1.1\r\nhost: %b\r\n%b%b\r\n" % (
            method,
            target,
            self.peer.authority,
            headers,
            length,
        )
        transfer = DirectTransfer(self, head, body, receiver)
        while self._idle:
            connection, _ = self._idle.popitem()
            if not connection.transport.is_closing():
                transfer.board(connection)
                return transfer
        transfer.connect()
        return transfer

    async def open_connection(self) -> ClientConnection:
        loop, peer = asyncio.get_running_loop(), self.peer
        if peer.socket_path is not None:
            _, connection = await loop.create_unix_connection(
                lambda: ClientConnection(self), peer.socket_path
            )
        else:
            _, connection = await loop.create_connection(
                lambda: ClientConnection(self), peer.host, peer.port, ssl=peer.tls
            )
        return connection

    def put_back(self, connection: ClientConnection) -> None:
        if len(self._idle) < MAX_IDLE_CONNECTIONS:
            self._idle[connection] = self._now()
        else:
            connection.abort()

    def forget(self, connection: ClientConnection) -> None:
        self._idle.pop(connection, None)

    def check_deadlines(self, now: float) -> None:
        for connection in [each for each, since in self._idle.items() if now - since > IDLE_SECONDS]:
            self.forget(connection)
            connection.abort()

    async def close(self) -> None:
        self.sweeper.watched.discard(self)
        await self.tasks.close()
        while self._idle:
            self._idle.popitem()[0].abort()


class DirectTransfer(BaseTransfer):
    __slots__ = ("_body", "_connecting", "_connection", "_head", "_pool")

    def __init__(self, pool: DirectTransport, head: bytes, body: bytes, receiver: Receiver) -> None:
        BaseTransfer.__init__(self, pool.peer, pool.sweeper, receiver)
        self._pool = pool
        self._head = head
        self._body = body
        self._connection: ClientConnection | None = None
        self._connecting: asyncio.Task[None] | None = None

    def board(self, connection: ClientConnection) -> None:
        self._connection = connection
        connection.send(self, self._head, self._body)
        if self._paused:
            connection.set_reading(False)

    def connect(self) -> None:
        self.wait_for("connect")
        self._connecting = self._pool.tasks.spawn(self._connect())

    def offer(self, splice: Splice) -> None:
        if self._connection is not None and self._inflater is None:
            self._connection.splice = splice

    def check_deadlines(self, now: float) -> None:
        if self._connection is not None and (splice := self._connection.splice) is not None:
            splice.hand_over()
            self._has_heard, splice.has_moved = self._has_heard or splice.has_moved, False
        super().check_deadlines(now)

    def got_answer(self) -> None:
        self._head = self._body = b""  # they were kept for a retry, and a stream may last minutes

    def got_no_answer(self, reused: bool) -> None:
        if reused:
            self.connect()  # the upstream had closed a connection that it advertised as keep-alive
        else:
            self.fail("closed the connection without answering")

    def leave_connection(self) -> None:
        self._connection = None

    async def _connect(self) -> None:
        try:
            connection = await self._pool.open_connection()
        except OSError as error:
            self._connecting = None
            self.fail_to_connect(error)
            return
        self._connecting = None
        if connection.transport.is_closing():
            self.got_no_answer(reused=False)
        else:
            self.wait_for("first_byte")
            self.board(connection)

    def _set_reading(self, reading: bool) -> None:
        if self._connection is not None:
            self._connection.set_reading(reading)

    def _close_source(self) -> None:
        if self._connecting is not None:
            self._connecting.cancel()
            self._connecting = None  # its traceback will refer to this object
        if self._connection is not None:
            self._connection.abort()
            self._connection = None
