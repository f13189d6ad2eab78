"""Adds HTTP/2 to the gateway's port, and HTTP/3 to the UDP port of the same number."""

import asyncio
import socket
import ssl
import sys
from contextlib import suppress
from functools import partial
from typing import Any, cast

from aioquic.asyncio.server import QuicServer
from aioquic.h3.connection import H3_ALPN
from aioquic.quic.configuration import QuicConfiguration
from cryptography import x509
from cryptography.hazmat.primitives.serialization import load_pem_private_key
from hypercorn.asyncio.worker_context import WorkerContext
from hypercorn.config import Config as HypercornConfig

from warmgate.core.addresses import Address
from warmgate.core.asgi import Receive, Scope, Send
from warmgate.core.clock import Sweeper
from warmgate.core.config.schema import Config, TlsConfig
from warmgate.core.errors import SetupError
from warmgate.core.exchange import Handler
from warmgate.http.asgi_exchange import serve_asgi
from warmgate.http.compressing_server import CompressingConnection, CompressingServer
from warmgate.http.multiplexed.http2 import Http2Connection
from warmgate.http.multiplexed.http3 import Http3Connection
from warmgate.http.multiplexed.streams import MAX_STREAMS, Streams
from warmgate.http.server_connection import ServerConnection
from warmgate.http.shared_port import PortShare, cannot_listen

_PREFACE = b"PRI "


class MultiplexingServer(CompressingServer):
    def __init__(
        self, config: Config, handler: Handler, sweeper: Sweeper, share: PortShare | None = None
    ) -> None:
        super().__init__(config, handler, sweeper, share)
        self.hypercorn, self.context = _hypercorn_config(), WorkerContext(None)
        self.streams_under_way = 0
        self._serves_http2 = config.http.http2
        self._seated: set[Streams] = set()
        self._vacant = asyncio.Event()
        self._datagrams: list[asyncio.DatagramTransport] = []
        self._alt_svc = b""
        self._quic: QuicConfiguration | None = None

    async def application(self, scope: Scope, receive: Receive, send: Send) -> None:
        await serve_asgi(self.handler, scope, receive, self.compression.around(scope, send))

    async def bind(self) -> Address:
        address = await super().bind()
        if self.config.http.http3 and self.config.tls is not None:
            try:
                await self._bind_quic(self.config.tls, address)
            except SetupError:
                await self.close()
                raise
            self.hypercorn.alt_svc_headers = [offer := f'h3=":{address.port}"; ma=3600']
            self._alt_svc = f"alt-svc: {offer}\r\n".encode()
            self.date_header += self._alt_svc
        return address

    async def start(self) -> None:
        await super().start()
        # Not sooner: the datagrams that wait for a worker would be refused while it starts.
        for udp in self._share.datagrams[self._share.worker] if self._share else ():
            await self._serve_quic(udp.dup())

    async def drain(self, patience: float) -> None:
        self._is_accepting = False
        give_up = asyncio.get_running_loop().time() + patience
        for streams in tuple(self._seated):
            streams.close_when_idle()
        await super().drain(patience)
        if self._seated:
            self._vacant.clear()
            with suppress(TimeoutError):
                async with asyncio.timeout_at(give_up):
                    await self._vacant.wait()

    async def close(self) -> None:
        for streams in tuple(self._seated):
            streams.close()
        await super().close()
        for transport in self._datagrams:
            cast(QuicServer, transport.get_protocol()).close()
        await asyncio.sleep(0)

    def seat(self, streams: Streams) -> bool:
        is_full = len(self._connections) + len(self._seated) >= self.config.limits.connections
        if is_full or not self._is_accepting:
            return False
        self._seated.add(streams)
        self.sweeper.watched.add(streams)
        return True

    def unseat(self, streams: Streams) -> None:
        self._seated.discard(streams)
        self.sweeper.watched.discard(streams)
        if not self._seated:
            self._vacant.set()

    def check_deadlines(self, now: float) -> None:
        super().check_deadlines(now)
        self.date_header += self._alt_svc  # the line that every HTTP/1.1 reply carries

    def _accept(self) -> ServerConnection:
        return _UndecidedConnection(self) if self._serves_http2 else super()._accept()

    def _tls_context(self, tls: TlsConfig) -> ssl.SSLContext:
        context = super()._tls_context(tls)
        if self._serves_http2:
            context.set_alpn_protocols(["h2", "http/1.1"])
        return context

    async def _bind_quic(self, tls: TlsConfig, address: Address) -> None:
        self._quic = QuicConfiguration(
            alpn_protocols=H3_ALPN,
            is_client=False,
            # A plain reply is silent until it is whole.
            idle_timeout=self.config.timeouts.first_byte + self.config.timeouts.client_idle,
        )
        _load_certificate(self._quic, tls)
        for listening in () if self._share else self._listeners[0].sockets:
            udp = socket.socket(listening.family, socket.SOCK_DGRAM)
            try:
                if udp.family == socket.AF_INET6:
                    udp.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 1)
                udp.bind(listening.getsockname())
            except OSError as error:
                udp.close()
                raise cannot_listen(f"{address} (UDP, for `http.http3`)", error) from None
            await self._serve_quic(udp)

    async def _serve_quic(self, udp: socket.socket) -> None:
        assert self._quic is not None
        server = partial(QuicServer, configuration=self._quic, create_protocol=partial(Http3Connection, self))
        transport, _ = await asyncio.get_running_loop().create_datagram_endpoint(server, sock=udp)
        self._datagrams.append(transport)


class _UndecidedConnection(CompressingConnection):
    """HTTP/1.1, with its limits and deadlines, unless its first bytes are those of HTTP/2."""

    def __init__(self, site: MultiplexingServer) -> None:
        super().__init__(site)
        self._server = site
        self._is_decided = False

    def data_received(self, data: bytes) -> None:
        was_decided, self._is_decided = self._is_decided, True
        if was_decided or not data.startswith(_PREFACE) or self._reader.stopped:
            super().data_received(data)
            return
        self.connection_lost(None)
        successor = Http2Connection(self._server, self.transport)
        is_seated = self._server.seat(successor.streams)
        successor.begin(data if is_seated else b"")
        if not is_seated:
            successor.streams.close()


def _hypercorn_config() -> HypercornConfig:
    config = HypercornConfig()
    config.errorlog = None
    config.include_server_header = False
    config.h2_max_concurrent_streams = MAX_STREAMS
    config.keep_alive_max_requests = sys.maxsize  # at this count it would break the replies under way
    return config


def _load_certificate(quic: QuicConfiguration, tls: TlsConfig) -> None:
    """As OpenSSL reads them, with the key and the chain in either order."""
    quic.certificate, *quic.certificate_chain = x509.load_pem_x509_certificates(tls.cert_file.read_bytes())
    quic.private_key = cast(Any, load_pem_private_key((tls.key_file or tls.cert_file).read_bytes(), None))
