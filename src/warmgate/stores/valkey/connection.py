"""One pipelined connection to one server. hiredis writes and parses the protocol.

- The commands of one turn of the loop share a write, and replies come back in their order.
- The deadline is counted in ticks of a timer, not in time, so a stall of our own is not blamed on Valkey.
- Any failure ends the connection, and fails every command that waits.
"""

import asyncio
from collections import deque
from collections.abc import Callable
from typing import Any, cast

import hiredis

from warmgate.core.addresses import Address
from warmgate.core.units import MB, format_duration
from warmgate.stores.valkey.errors import ValkeyDownError, ValkeyRefusedError
from warmgate.stores.valkey.script import Script

Word = bytes | str | int | float | memoryview
Command = tuple[Word, ...]
Reply = asyncio.Future[Any]
# Takes over a command that was answered with this error.
OnRefusal = Callable[["Connection", str, Command, Script | None, Reply | None], None]

_TICKS = 4
# A tick in which this much has moved is spent on large values, and does not count.
_BRISK_BYTES = MB
_pack = cast(Callable[[Command], bytes], hiredis.pack_command)


def refuse(reply: Reply | None, error: Exception) -> None:
    if reply is not None and not reply.done():
        reply.set_exception(error)
        reply.exception()  # whoever asked may have left


class Connection(asyncio.Protocol):
    def __init__(self, address: Address, deadline: float) -> None:
        self.address = address
        self.scripts: set[Script] = set()  # that the server has been sent
        self.on_refusal: OnRefusal = lambda _, text, __, ___, reply: refuse(reply, ValkeyRefusedError(text))
        self.on_end: Callable[[str], None] = lambda cause: None
        self.on_message: Callable[[bytes, bytes], None] | None = None
        self.cause_of_end: str | None = None
        self._deadline = deadline
        self._loop = asyncio.get_running_loop()
        self._reader = hiredis.Reader()
        self._unsent: list[bytes] = []
        self._waiting: deque[tuple[int, Command, Script | None, Reply | None]] = deque()
        self._tick = self._moved = self._buffered = 0
        self._timer: asyncio.TimerHandle | None = None
        self._transport: asyncio.Transport

    def send(self, command: Command, script: Script | None, reply: Reply | None) -> None:
        """With a script, the command is what follows its name."""
        if self.cause_of_end is not None:
            refuse(reply, ValkeyDownError(self.cause_of_end))
            return
        if script is None:
            packed = _pack(command)
        elif script in self.scripts:
            packed = _pack((b"EVALSHA", script.digest, *command))
        else:
            packed = _pack((b"EVAL", script.source, *command))
            self.scripts.add(script)
        if not self._unsent:
            self._loop.call_soon(self._flush)
        self._unsent.append(packed)
        self._waiting.append((self._tick, command, script, reply))

    def ask(self, *command: Word) -> Reply:
        self.send(command, None, reply := self._loop.create_future())
        return reply

    def end(self, cause: str) -> None:
        if self.cause_of_end is not None:
            return
        self.cause_of_end = cause
        if self._timer is not None:
            self._timer.cancel()
        self._transport.abort()
        self._unsent.clear()
        self.on_end(cause)
        while self._waiting:
            refuse(self._waiting.popleft()[3], ValkeyDownError(cause))

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def connection_lost(self, exc: Exception | None) -> None:
        self.end(f"{self.address} closed the connection")

    def data_received(self, data: bytes) -> None:
        self._moved += len(data)
        reader, waiting = self._reader, self._waiting
        reader.feed(data)
        try:
            while self.cause_of_end is None and (value := reader.gets()) is not False:
                if self.on_message is not None and type(value) is list and value[0] == b"message":
                    self.on_message(value[1], value[2])
                elif not waiting:
                    self.end(f"{self.address} said, unasked: {str(value)[:200]}")
                else:
                    _, command, script, reply = waiting.popleft()
                    if type(value) is hiredis.ReplyError:
                        self.on_refusal(self, str(value), command, script, reply)
                    elif reply is not None and not reply.done():
                        reply.set_result(value)
        except hiredis.ProtocolError:
            self.end(f"{self.address} does not speak Valkey's protocol")

    def _flush(self) -> None:
        if self._unsent:
            data, self._unsent = b"".join(self._unsent), []
            self._buffered += len(data)
            self._transport.write(data)
            if self._timer is None:
                self._timer = self._loop.call_later(self._deadline / _TICKS, self._check_deadline)

    def _check_deadline(self) -> None:
        buffered = self._transport.get_write_buffer_size()
        is_brisk = self._moved >= _BRISK_BYTES or (buffered > 0 and self._buffered - buffered >= _BRISK_BYTES)
        self._tick += not is_brisk
        self._moved, self._buffered, self._timer = 0, buffered, None
        if not self._waiting:
            return
        if self._tick - self._waiting[0][0] > _TICKS:
            self.end(f"{self.address} did not answer within {format_duration(self._deadline)}")
        else:
            self._timer = self._loop.call_later(self._deadline / _TICKS, self._check_deadline)
