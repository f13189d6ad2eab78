"""Sends requests at a fixed rate, whatever becomes of earlier ones, and times each from when it was due.

The loop never sleeps, since its timers are a millisecond coarse. The upstream runs on it too, so that the two
do not wait for each other's turn on their core.
"""

import asyncio
import time
from collections import deque
from typing import cast

import httptools

from ..overhead.calls import SLOT, Call, new_tag
from ..overhead.checks import require

_CONNECTIONS = 128
_UNTIMED_SECONDS = 0.5  # in which the contender takes on the new connections


class Pacer:
    def __init__(self, call: Call, port: int) -> None:
        self.idle: list[_Connection] = []
        self.latencies: list[float] = []
        self.failures = 0
        self._port, self._request = port, call.on_the_wire(port)

    async def run(self, rate: float, seconds: float) -> list[float]:
        loop, tag, count = (
            asyncio.get_running_loop(),
            new_tag().encode(),
            int(rate * (_UNTIMED_SECONDS + seconds)),
        )
        for _ in range(_CONNECTIONS):
            await loop.create_connection(lambda: _Connection(self), "127.0.0.1", self._port)
        began = time.perf_counter()
        waiting = deque(range(count))
        while len(self.latencies) < count:
            now = time.perf_counter()
            require(now < began + seconds + 30, "requests went unanswered")
            while waiting and self.idle and (due := began + waiting[0] / rate) <= now:
                self.idle.pop().send(self._request.replace(SLOT, b"%b%012d" % (tag, waiting.popleft())), due)
            await asyncio.sleep(0)
        for connection in self.idle:
            connection.transport.close()
        require(not self.failures, f"{self.failures} requests failed")
        return self.latencies[int(rate * _UNTIMED_SECONDS) :]


class _Connection(asyncio.Protocol):
    def __init__(self, pacer: Pacer) -> None:
        self._pacer, self._due = pacer, 0.0
        self._parser = httptools.HttpResponseParser(self)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        self._pacer.idle.append(self)

    def send(self, request: bytes, due: float) -> None:
        self._due = due
        self.transport.write(request)

    def data_received(self, data: bytes) -> None:
        self._parser.feed_data(data)

    def on_message_complete(self) -> None:
        self._pacer.latencies.append(time.perf_counter() - self._due)
        self._pacer.failures += self._parser.get_status_code() != 200
        self._pacer.idle.append(self)
