"""The gateway under somebody else's ASGI server."""

import asyncio
import os
from contextlib import AsyncExitStack

from warmgate.app.gateway import Gateway, open_gateway
from warmgate.app.settings import Origin
from warmgate.core.asgi import Receive, Scope, Send
from warmgate.core.clock import Clock
from warmgate.core.config.http import HttpConfig
from warmgate.core.config.loading import ConfigSource
from warmgate.core.errors import SetupError
from warmgate.http.asgi_exchange import serve_asgi
from warmgate.http.compression import Compression


class GatewayApp:
    """Starts with the server's lifespan or, where there is none, at the first request."""

    def __init__(self, source: ConfigSource) -> None:
        self._origin = Origin(source, dict(os.environ))
        self._config = self._origin.read()
        self._gateway: Gateway | None = None
        self._starting = asyncio.Lock()
        self._cleanup = AsyncExitStack()
        self._compression = Compression(self._http_settings)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            gateway = self._gateway or await self._start()
            await serve_asgi(gateway.handler, scope, receive, self._compression.around(scope, send))
        elif scope["type"] == "lifespan":
            await self._live(receive, send)
        else:
            await send({"type": "websocket.close"})

    def _http_settings(self) -> HttpConfig:
        return (self._config if self._gateway is None else self._gateway.edition.config).http

    async def _start(self) -> Gateway:
        async with self._starting, AsyncExitStack() as cleanup:
            if self._gateway is None:
                gateway = await cleanup.enter_async_context(open_gateway(self._config, self._origin, Clock()))
                await gateway.start()
                self._gateway, self._cleanup = gateway, cleanup.pop_all()
            return self._gateway

    async def _live(self, receive: Receive, send: Send) -> None:
        await receive()
        try:
            await self._start()
        except SetupError as error:
            await send({"type": "lifespan.startup.failed", "message": str(error)})
            return
        try:
            await send({"type": "lifespan.startup.complete"})
            await receive()
        finally:
            self._gateway = None
            await self._cleanup.aclose()
        await send({"type": "lifespan.shutdown.complete"})
