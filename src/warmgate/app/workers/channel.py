"""Questions and answers between the supervisor and one worker, over a socket pair that has no path.

A frame is a length and then JSON: `[kind, number, topic, body]`. Handlers start in the order of their frames.
"""

import asyncio
import itertools
import json
import socket
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, Self

from warmgate.core.errors import SetupError
from warmgate.core.tasks import Tasks
from warmgate.core.units import MB

Handler = Callable[[Any], Awaitable[object]]

_LENGTH_BYTES = 4
_MOST_UNSENT = 64 * MB
_NO_ANSWER_WANTED = 0


class ChannelClosedError(Exception):
    """The other process is gone."""


class Channel:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.handlers: dict[str, Handler] = {}  # a topic that has none is answered with None
        self._reader, self._writer = reader, writer
        self._numbers = itertools.count(1)
        self._waiting: dict[int, asyncio.Future[Any]] = {}
        self._tasks = Tasks()

    @classmethod
    async def over(cls, end: socket.socket) -> Self:
        return cls(*await asyncio.open_unix_connection(sock=end))

    def tell(self, topic: str, body: object = None) -> None:
        self._send("ask", _NO_ANSWER_WANTED, topic, body)

    async def ask(self, topic: str, body: object = None) -> Any:
        """Raises the handler's SetupError, or ChannelClosedError."""
        if self._writer.is_closing():
            raise ChannelClosedError
        number = next(self._numbers)
        self._waiting[number] = answer = asyncio.get_running_loop().create_future()
        try:
            self._send("ask", number, topic, body)
            return await answer
        finally:
            del self._waiting[number]

    async def listen(self) -> None:
        """Returns when the other end has closed."""
        try:
            with suppress(asyncio.IncompleteReadError, ConnectionError):
                while True:
                    length = int.from_bytes(await self._reader.readexactly(_LENGTH_BYTES))
                    self._take(*json.loads(await self._reader.readexactly(length)))
            await asyncio.sleep(0)  # its last words are heard
        finally:
            self._writer.close()
            for answer in self._waiting.values():
                if not answer.done():
                    answer.set_exception(ChannelClosedError())
            await self._tasks.close()

    def _take(self, kind: str, number: int, topic: str, body: Any) -> None:
        if kind == "ask":
            self._tasks.spawn(self._answer(number, topic, body))
        elif (answer := self._waiting.get(number)) is not None and not answer.done():
            if kind == "answer":
                answer.set_result(body)
            else:
                answer.set_exception(SetupError(body))

    async def _answer(self, number: int, topic: str, body: Any) -> None:
        kind = "refusal"
        result: object = "A process of the gateway failed; its log has the cause."
        try:
            handler = self.handlers.get(topic)
            kind, result = "answer", None if handler is None else await handler(body)
        except SetupError as error:
            result = str(error)
        finally:
            if number != _NO_ANSWER_WANTED:
                self._send(kind, number, topic, result)

    def _send(self, kind: str, number: int, topic: str, body: object) -> None:
        if self._writer.is_closing():
            return
        frame = json.dumps([kind, number, topic, body], separators=(",", ":")).encode()
        self._writer.write(len(frame).to_bytes(_LENGTH_BYTES) + frame)
        if self._writer.transport.get_write_buffer_size() > _MOST_UNSENT + len(frame):
            self._writer.transport.abort()
