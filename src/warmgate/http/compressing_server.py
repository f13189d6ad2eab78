"""The gateway's server, with connections that compress their large replies."""

import asyncio
import os
import ssl

from warmgate.core.addresses import Address
from warmgate.core.clock import Sweeper
from warmgate.core.config.schema import Config, TlsConfig
from warmgate.core.errors import SetupError
from warmgate.core.exchange import Handler
from warmgate.http.compression import Compression
from warmgate.http.server import _BACKLOG, Server
from warmgate.http.server_connection import ServerConnection
from warmgate.http.tls import server_context


class CompressingServer(Server):
    def __init__(self, config: Config, handler: Handler, sweeper: Sweeper) -> None:
        super().__init__(config, handler, sweeper)
        self.compression = Compression(lambda: self.config.http)

    async def bind(self) -> Address:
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

    def _accept(self) -> ServerConnection:
        return CompressingConnection(self)

    def _tls_context(self, tls: TlsConfig) -> ssl.SSLContext:
        return server_context(tls)


class CompressingConnection(ServerConnection):
    def __init__(self, site: CompressingServer) -> None:
        super().__init__(site)
        self.compression = site.compression


def cannot_listen(place: str, error: OSError) -> SetupError:
    cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error
    return SetupError(f"Cannot listen on {place}: {cause}. Choose another --host or --port.")
