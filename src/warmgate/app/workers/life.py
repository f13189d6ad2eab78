"""A worker, from its briefing to its end.

A terminal or a service manager signals every process at once, and the supervisor passes the signal on too.
So being stopped twice changes nothing here. Only the supervisor can cut the replies under way short.
"""

import asyncio
import os
import signal
import socket
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import msgspec

from warmgate.app.serving import Serving, serve
from warmgate.app.workers.briefing import PROTOCOL, Briefing, Snapshot, WorkerOrigin
from warmgate.app.workers.channel import Channel, ChannelClosedError
from warmgate.app.workers.link import SupervisorLink
from warmgate.core.clock import Clock
from warmgate.core.errors import SetupError
from warmgate.http.shared_port import PortShare


async def live(end: socket.socket, on_ready: Callable[[], None]) -> int:
    """Returns the exit status. The supervisor reports the cause of a failure."""
    channel = await Channel.over(end)
    listening = asyncio.create_task(channel.listen())
    try:
        briefing = msgspec.convert(await channel.ask("briefing", PROTOCOL), Briefing)
        await _Life(channel, briefing).run(listening, on_ready)
    except SetupError as error:
        channel.tell("failed", str(error))
        return 1
    except ChannelClosedError:
        return 1
    finally:
        listening.cancel()
        await asyncio.wait([listening])
    return 0


class _Life:
    def __init__(self, channel: Channel, briefing: Briefing) -> None:
        port = PortShare(briefing.worker, briefing.streams, briefing.datagrams)
        self._channel, self._link = channel, SupervisorLink(channel, port, briefing.model_salt)
        self._origin = WorkerOrigin(briefing, os.environ)
        self._serving: Serving | None = None
        self._starting: asyncio.Task[None] | None = None
        self._is_stopping, self._is_hurried = asyncio.Event(), asyncio.Event()
        self._one_at_a_time = asyncio.Lock()

    async def run(self, listening: asyncio.Task[None], on_ready: Callable[[], None]) -> None:
        self._starting = work = asyncio.create_task(self._serve(on_ready))
        self._channel.handlers |= {"beat": self._on_beat, "configure": self._configure, "stop": self._on_stop}
        listening.add_done_callback(lambda _: self._stop(is_hurried=True))
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, self._stop)
        with suppress(asyncio.CancelledError):
            await work

    async def _serve(self, on_ready: Callable[[], None]) -> None:
        async with serve(self._origin.read(), self._origin, Clock(), self._link) as serving:
            self._serving = serving
            await self._channel.ask("ready")  # the configuration may have changed since the briefing
            self._starting = None
            await serving.server.start()
            on_ready()
            await self._is_stopping.wait()
            draining = asyncio.create_task(serving.server.drain(serving.server.config.timeouts.shutdown))
            draining.add_done_callback(lambda _: self._is_hurried.set())
            await self._is_hurried.wait()
            draining.cancel()

    def _stop(self, is_hurried: bool = False) -> None:
        if self._starting is not None and not self._is_stopping.is_set():
            self._starting.cancel()
        self._is_stopping.set()
        self._channel.tell("leaving")
        if is_hurried:
            self._is_hurried.set()

    async def _on_stop(self, is_hurried: bool) -> None:
        self._stop(is_hurried)

    async def _on_beat(self, news: dict[str, Any]) -> None:
        self._channel.tell("pulse")
        self._link.note_loading(news["loading"])
        if self._serving is not None:
            await self._serving.server.stand_in_for(news["absent"])

    async def _configure(self, snapshot: object) -> None:
        assert self._serving is not None
        async with self._one_at_a_time:
            self._origin.snapshot = msgspec.convert(snapshot, Snapshot)
            if not self._is_stopping.is_set():
                await self._serving.gateway.reload()
