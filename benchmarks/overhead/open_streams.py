"""The memory that many open streams add to a freshly started contender."""

import asyncio
import re
from contextlib import ExitStack

from . import proctree
from .calls import Call, new_tag
from .cases import Caching, Case
from .checks import require
from .errors import InvalidRunError
from .testbed import Bench, Server
from .upstream import Mode

OPEN_STREAMS = 2000
OPEN_STREAM_CASES = (
    Case("open-streams", Caching.BYPASS, stream=True),
    Case("open-streams-miss", Caching.STORE, stream=True),
)
_BATCH = 100  # stays within a small listen backlog
_LIMIT_SECONDS = 30
_CONTENT = re.compile(rb'"content": ?"[^"]')
_ENDED = re.compile(rb'\[DONE\]|"error"|\r\n0\r\n\r\n')


class _Listener(asyncio.Protocol):
    def __init__(self) -> None:
        self.received = b""
        self.closed = False
        self.answered = asyncio.Event()

    def data_received(self, data: bytes) -> None:
        self.received += data
        if _CONTENT.search(self.received) or not self.received.startswith(b"HTTP/1.1 200"):
            self.answered.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self.closed = True
        self.answered.set()

    @property
    def is_streaming(self) -> bool:
        return bool(_CONTENT.search(self.received)) and not self.closed and not _ENDED.search(self.received)


def added_bytes(bench: Bench, server: Server, call: Call) -> int:
    bench.set_mode(Mode.HELD_STREAM)
    server.settled_cpu_seconds()
    idle = proctree.resident_bytes(server.pid)
    before = bench.upstream_counts().requests
    try:
        loaded = asyncio.run(asyncio.wait_for(_resident_bytes_while_open(server, call), _LIMIT_SECONDS))
    except OSError as error:
        raise InvalidRunError(f"the streams did not all open: {error!r}") from error
    forwarded = bench.upstream_counts().requests - before
    require(forwarded == OPEN_STREAMS, f"the upstream got {forwarded} requests, not {OPEN_STREAMS}")
    return loaded - idle


async def _resident_bytes_while_open(server: Server, call: Call) -> int:
    tag = new_tag()
    listeners: list[_Listener] = []
    with ExitStack() as connections:
        for serial in range(OPEN_STREAMS):
            listeners.append(await _open(server.port, call.numbered(tag, serial), connections))
            if serial >= _BATCH:
                await listeners[serial - _BATCH].answered.wait()
        for listener in listeners:
            await listener.answered.wait()
        await asyncio.sleep(1)
        resident = proctree.resident_bytes(server.pid)
        streaming = sum(listener.is_streaming for listener in listeners)
    require(streaming == OPEN_STREAMS, f"only {streaming} streams got content and stayed open")
    return resident


async def _open(port: int, call: Call, connections: ExitStack) -> _Listener:
    transport, listener = await asyncio.get_running_loop().create_connection(_Listener, "127.0.0.1", port)
    connections.callback(transport.abort)
    transport.write(call.on_the_wire(port))
    return listener
