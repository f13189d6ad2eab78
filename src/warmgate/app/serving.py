"""The gateway on its own server."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from typing import NamedTuple

from warmgate.app.gateway import Gateway, open_gateway
from warmgate.app.settings import Origin
from warmgate.core.addresses import Address
from warmgate.core.clock import Clock
from warmgate.core.config.schema import Config
from warmgate.http.server import Server

_LAST_WORDS_SECONDS = 1.0


class Serving(NamedTuple):
    gateway: Gateway
    server: Server
    url: str


def base_url(config: Config, address: Address) -> str:
    return f"{'https' if config.tls else 'http'}://{address.reachable()}"


@asynccontextmanager
async def serve(config: Config, origin: Origin, clock: Clock) -> AsyncIterator[Serving]:
    """Leaving the block ends the replies still under way with an error; `server.drain` waits for them."""
    async with open_gateway(config, origin, clock) as gateway:
        server = Server(config, gateway.handler, gateway.sweeper)
        gateway.on_reload = partial(setattr, server, "config")
        url = base_url(config, await server.bind())
        try:
            await gateway.start()
            gateway.folder.write_address(url)
            await server.start()
            yield Serving(gateway, server, url)
        finally:
            gateway.folder.remove_address()
            await gateway.stop_calls()
            await server.drain(_LAST_WORDS_SECONDS)
            await server.close()
