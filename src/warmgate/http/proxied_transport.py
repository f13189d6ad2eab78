"""Requests to an upstream behind a forward proxy, through aiohttp."""

import asyncio
import io
from types import SimpleNamespace

import aiohttp
from yarl import URL

from warmgate.core.clock import Sweeper
from warmgate.core.exchange import header_pairs
from warmgate.core.tasks import Tasks
from warmgate.core.transport import Receiver
from warmgate.http.transfer import BaseTransfer, Peer


class ProxiedTransport:
    def __init__(self, peer: Peer, proxy: str, sweeper: Sweeper) -> None:
        self._peer = peer
        self._proxy = proxy
        self._sweeper = sweeper
        self._origin = f"{'https' if peer.tls else 'http'}://{peer.authority.decode()}"
        self._tasks = Tasks()
        self._session: aiohttp.ClientSession | None = None

    def send(
        self, method: bytes, target: bytes, headers: bytes, body: bytes, receiver: Receiver
    ) -> "ProxiedTransfer":
        transfer = ProxiedTransfer(self._peer, self._sweeper, receiver)
        url = URL(self._origin + target.decode("latin-1"), encoded=True)
        pairs = [(name.decode(), value.decode(errors="replace")) for name, value in header_pairs(headers)]
        transfer.task = self._tasks.spawn(self._run(transfer, method.decode(), url, pairs, body))
        return transfer

    async def close(self) -> None:
        await self._tasks.close()
        if self._session is not None:
            await self._session.close()

    async def _run(
        self, transfer: "ProxiedTransfer", method: str, url: URL, headers: list[tuple[str, str]], body: bytes
    ) -> None:
        try:
            async with await self._request(transfer, method, url, headers, body) as reply:
                transfer.got_head(reply.status, {name.lower(): value for name, value in reply.raw_headers})
                async for chunk in reply.content.iter_any():
                    transfer.got_data(chunk)
                    await transfer.may_read.wait()
        except aiohttp.ClientHttpProxyError as error:
            transfer.fail(f"could not be reached: the proxy answered {error.status}")
        except aiohttp.ClientProxyConnectionError:
            transfer.fail("could not be reached: the proxy is not accepting connections")
        except aiohttp.ClientConnectorError as error:
            transfer.fail_to_connect(error.__cause__ or error)
        except (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError):
            transfer.fail("closed the connection before its reply was complete")
        else:
            transfer.got_end()

    async def _request(
        self, transfer: "ProxiedTransfer", method: str, url: URL, headers: list[tuple[str, str]], body: bytes
    ) -> aiohttp.ClientResponse:
        self._session = self._session or self._open_session()
        while True:
            transfer.reused = False
            transfer.wait_for("connect")
            try:
                return await self._session.request(
                    method,
                    url,
                    headers=headers,
                    data=io.BytesIO(body) if body else None,
                    proxy=self._proxy,
                    allow_redirects=False,
                    trace_request_ctx={"transfer": transfer},
                )
            except (aiohttp.ServerDisconnectedError, aiohttp.ClientOSError):
                if not transfer.reused or transfer.retried:
                    raise
                transfer.retried = True

    def _open_session(self) -> aiohttp.ClientSession:
        tracing = aiohttp.TraceConfig()
        tracing.on_connection_create_end.append(_on_connected)
        tracing.on_connection_reuseconn.append(_on_reused)
        return aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, ssl=self._peer.tls or True),
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(total=None),
            auto_decompress=False,
            trace_configs=[tracing],
        )


class ProxiedTransfer(BaseTransfer):
    __slots__ = ("may_read", "retried", "reused", "task")

    task: asyncio.Task[None]

    def __init__(self, peer: Peer, sweeper: Sweeper, receiver: Receiver) -> None:
        super().__init__(peer, sweeper, receiver)
        self.reused = self.retried = False
        self.may_read = asyncio.Event()
        self.may_read.set()

    def _set_reading(self, reading: bool) -> None:
        (self.may_read.set if reading else self.may_read.clear)()

    def _close_source(self) -> None:
        self.task.cancel()


async def _on_connected(_: aiohttp.ClientSession, context: SimpleNamespace, __: object) -> None:
    context.trace_request_ctx["transfer"].wait_for("first_byte")


async def _on_reused(session: aiohttp.ClientSession, context: SimpleNamespace, details: object) -> None:
    context.trace_request_ctx["transfer"].reused = True
    await _on_connected(session, context, details)
