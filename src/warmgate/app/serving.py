"""The gateway on its own server."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from importlib.util import find_spec
from typing import NamedTuple

from warmgate.app.gateway import Gateway, open_gateway
from warmgate.app.settings import Origin
from warmgate.app.workers.link import SupervisorLink
from warmgate.core.addresses import Address
from warmgate.core.clock import Clock
from warmgate.core.config.schema import Config
from warmgate.core.errors import SetupError
from warmgate.http.compressing_server import CompressingServer
from warmgate.http.server import Server

_LAST_WORDS_SECONDS = 1.0


class Serving(NamedTuple):
    gateway: Gateway
    server: Server
    url: str


def base_url(config: Config, address: Address) -> str:
    return f"{'https' if config.tls else 'http'}://{address.reachable()}"


@asynccontextmanager
async def serve(
    config: Config, origin: Origin, clock: Clock, supervisor: SupervisorLink | None = None
) -> AsyncIterator[Serving]:
    """Leaving the block ends the replies still under way with an error; `server.drain` waits for them.

    Under a supervisor the caller starts the server, once that has agreed.
    """
    server_class = _server_class(config)
    async with open_gateway(config, origin, clock, supervisor) as gateway:
        server = server_class(
            config, gateway.handler, gateway.sweeper, supervisor.port if supervisor else None
        )
        gateway.on_reload = partial(setattr, server, "config")
        url = base_url(config, await server.bind())
        try:
            await gateway.start()
            if origin.worker is None:  # or the folder is the supervisor's
                gateway.folder.write_address(url)
            if supervisor is None:
                await server.start()
            yield Serving(gateway, server, url)
        finally:
            if origin.worker is None:
                gateway.folder.remove_address()
            await gateway.stop_calls()
            await server.drain(_LAST_WORDS_SECONDS)
            await server.close()


def check_http_versions(config: Config) -> None:
    """Raises SetupError."""
    if config.http.http3 and config.tls is None:
        raise SetupError("`http.http3` needs `tls`, because QUIC is always encrypted.")
    if (config.http.http2 or config.http.http3) and not (find_spec("hypercorn") and find_spec("aioquic")):
        key = "http.http3" if config.http.http3 else "http.http2"
        raise SetupError(f"`{key}` needs the extra `http3`: pip install 'warmgate[http3]'")


def _server_class(config: Config) -> type[Server]:
    if not (config.http.http2 or config.http.http3):
        return CompressingServer
    check_http_versions(config)
    from warmgate.http.multiplexed.server import MultiplexingServer

    return MultiplexingServer
