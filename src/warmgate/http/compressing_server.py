"""The gateway's server, with connections that compress their large replies."""

from warmgate.core.clock import Sweeper
from warmgate.core.config.schema import Config
from warmgate.core.exchange import Handler
from warmgate.http.compression import Compression
from warmgate.http.server import Server
from warmgate.http.server_connection import ServerConnection
from warmgate.http.shared_port import PortShare


class CompressingServer(Server):
    def __init__(
        self, config: Config, handler: Handler, sweeper: Sweeper, share: PortShare | None = None
    ) -> None:
        super().__init__(config, handler, sweeper, share)
        self.compression = Compression(lambda: self.config.http)

    def _accept(self) -> ServerConnection:
        return CompressingConnection(self)


class CompressingConnection(ServerConnection):
    def __init__(self, site: CompressingServer) -> None:
        super().__init__(site)
        self.compression = site.compression
