"""The requests under way on one connection, each of which runs the ASGI application in a task."""

import asyncio
import logging
import re
from collections.abc import Awaitable, Callable, Coroutine, Iterable
from functools import partial
from typing import Any, Protocol

from hypercorn.asyncio.worker_context import WorkerContext
from hypercorn.config import Config as HypercornConfig

from warmgate.core.asgi import Message, Receive, Scope, Send
from warmgate.core.clock import Sweeper
from warmgate.core.config.schema import Config
from warmgate.core.errors import ApiError
from warmgate.core.units import KB, format_size
from warmgate.http.asgi_exchange import BrokenReplyError
from warmgate.http.request_reader import MAX_HEAD_BYTES

logger = logging.getLogger("warmgate")

MAX_STREAMS = 100
HIGH_WATER = 256 * KB
_SLICE_BYTES = 64 * KB
# These go on to an upstream in HTTP/1.1, where a space would change their meaning.
_PATH = re.compile(rb"/[!-~]*")
_METHOD = re.compile(rb"(?!CONNECT)[A-Z]+")


class Site(Protocol):
    """What all multiplexed connections of a server share."""

    config: Config
    sweeper: Sweeper
    hypercorn: HypercornConfig
    context: WorkerContext
    streams_under_way: int

    async def application(self, scope: Scope, receive: Receive, send: Send) -> None: ...

    def seat(self, streams: "Streams") -> bool: ...

    def unseat(self, streams: "Streams") -> None: ...


class Carrier(Protocol):
    """What differs between the versions."""

    def is_congested(self, stream_id: int) -> bool: ...

    def has_delivered(self, stream_id: int) -> bool: ...

    def release(self, stream_id: int, is_whole: bool) -> None:
        """Forget the stream, and reset it unless its reply is whole."""

    def hang_up(self) -> None: ...


class _Request:
    task: asyncio.Task[None]

    def __init__(self, stream_id: int, now: Callable[[], float]) -> None:
        self.stream_id, self._now = stream_id, now
        self.inbox: asyncio.Queue[Message | ApiError] = asyncio.Queue()  # it is emptied at each turn
        self.body_awaited_since: float | None = now()
        self.reader_awaited_since: float | None = None
        self.is_whole = False

    async def put(self, message: Message) -> None:
        if message["type"] == "http.request":
            if self.body_awaited_since is not None:
                self.body_awaited_since = self._now() if message["more_body"] else None
                self.inbox.put_nowait(message)
        elif asyncio.current_task() is not self.task:  # Hypercorn also says this at a reply's end
            self.task.cancel()

    async def receive(self) -> Message:
        message = await self.inbox.get()
        if isinstance(message, ApiError):
            raise message
        return message

    def refuse(self, error: ApiError) -> None:
        self.body_awaited_since = None
        self.inbox.put_nowait(error)


class Streams:
    """Stands in for Hypercorn's task group, which would wait for ever on a caller who has left."""

    def __init__(self, site: Site, carrier: Carrier) -> None:
        self._site, self._carrier = site, carrier
        self._now = site.sweeper.clock.monotonic
        self._requests: dict[int, _Request] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._progress = asyncio.Event()
        self._idle_since = self._now()
        self._next_id: int | None = None
        self._is_closing = False

    def admits(self, stream_id: int) -> bool:
        """If so, it is the stream that `spawn_app` is called for next."""
        self._next_id = stream_id
        return not self._is_closing and len(self._requests) < MAX_STREAMS

    async def spawn_app(
        self, app: object, config: object, scope: Scope, send: Send
    ) -> Callable[[Message], Awaitable[None]]:
        assert self._next_id is not None
        request = self._requests[self._next_id] = _Request(self._next_id, self._now)
        self._site.streams_under_way += 1
        if (refusal := self._refusal(scope)) is not None:
            request.refuse(refusal)
        request.task = asyncio.create_task(self._run(request, scope, send))
        request.task.add_done_callback(partial(self._finish, request))
        return request.put

    def spawn(self, work: Callable[[], Coroutine[Any, Any, None]]) -> None:
        self._tasks.add(asyncio.create_task(work()))

    def on_progress(self) -> None:
        self._progress.set()

    def cancel(self, stream_id: int) -> None:
        if (request := self._requests.get(stream_id)) is not None:
            request.task.cancel()

    def on_closed(self) -> None:
        self._is_closing = True
        for task in (*self._tasks, *(request.task for request in self._requests.values())):
            task.cancel()
        self._site.unseat(self)

    def close(self) -> None:
        self._carrier.hang_up()
        self.on_closed()

    def close_when_idle(self) -> None:
        self._is_closing = True
        if not self._requests:
            self._carrier.hang_up()

    def check_deadlines(self, now: float) -> None:
        timeouts = self._site.config.timeouts
        patience = timeouts.client_header if self._next_id is None else timeouts.client_idle
        if not self._requests and now - self._idle_since > patience:
            self.close()
        for request in self._requests.values():
            if request.body_awaited_since is not None and now - request.body_awaited_since > patience:
                request.refuse(ApiError(408, "request_timeout", "The request's body stopped arriving."))
            elif request.reader_awaited_since is not None and now - request.reader_awaited_since > patience:
                request.task.cancel()

    def _refusal(self, scope: Scope) -> ApiError | None:
        if self._site.streams_under_way > (limit := self._site.config.limits.connections):
            message = f"The gateway has {limit} requests under way (`limits.connections`)."
            return ApiError(503, "too_many_connections", message, headers=b"retry-after: 1\r\n")
        size = sum(len(name) + len(value) + 4 for name, value in scope["headers"])
        if size + len(scope["raw_path"]) + len(scope["query_string"]) > MAX_HEAD_BYTES:
            message = f"The request's headers are over {format_size(MAX_HEAD_BYTES)}."
            return ApiError(431, "headers_too_large", message)
        return None

    async def _run(self, request: _Request, scope: Scope, send: Send) -> None:
        await self._site.application(scope, request.receive, partial(self._send, request, send))
        request.reader_awaited_since = self._now()
        while not self._carrier.has_delivered(request.stream_id):
            await self._next_progress()
        request.is_whole = True

    async def _send(self, request: _Request, send: Send, message: Message) -> None:
        """In slices, so that a slow reader holds little memory and can be told from a stalled one."""
        request.body_awaited_since = None
        body = message.get("body", b"")
        for start in range(0, len(body) or 1, _SLICE_BYTES):
            request.reader_awaited_since = self._now()
            while self._carrier.is_congested(request.stream_id):
                await self._next_progress()
            if len(body) <= _SLICE_BYTES:
                await send(message)
            else:
                end = start + _SLICE_BYTES
                more = end < len(body) or message.get("more_body", False)
                await send({**message, "body": body[start:end], "more_body": more})
                await asyncio.sleep(0)
        request.reader_awaited_since = None

    async def _next_progress(self) -> None:
        self._progress.clear()
        await self._progress.wait()

    def _finish(self, request: _Request, task: asyncio.Task[None]) -> None:
        fault = None if task.cancelled() else task.exception()
        if fault is not None and not isinstance(fault, BrokenReplyError):
            logger.error("A request failed.", exc_info=fault)
        del self._requests[request.stream_id]
        self._site.streams_under_way -= 1
        self._idle_since = self._now()
        self._carrier.release(request.stream_id, request.is_whole)
        if self._is_closing:
            self.close_when_idle()


def is_servable(headers: Iterable[tuple[bytes, bytes]]) -> bool:
    named = dict(headers)
    return bool(_METHOD.fullmatch(named.get(b":method", b"")) and _PATH.fullmatch(named.get(b":path", b"")))


def run_at_once(work: Coroutine[Any, Any, None]) -> None:
    """Hypercorn's handlers wait only for what they are given, and nothing that they get here ever waits."""
    try:
        work.send(None)
    except StopIteration:
        return
    work.close()
    raise RuntimeError("Hypercorn waited while it handled incoming data")
