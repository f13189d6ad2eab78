"""Whole messages that wait for the end of the loop's turn, and are then written together.

A write runs enough of the kernel to push the interpreter out of the processor's caches. Keeping the two apart
makes both cheaper when a turn holds many requests.
Any other write or close on a transport must `flush` first.
"""

import asyncio

from warmgate.core.turns import Turn


class Outbox:
    def __init__(self, turn: Turn) -> None:
        self._turn = turn
        self._waiting: list[tuple[asyncio.Transport, bytes]] = []

    def put(self, transport: asyncio.Transport, message: bytes) -> None:
        if not self._waiting:
            self._turn.at_end(Outbox.flush, self)
        self._waiting.append((transport, message))

    def flush(self) -> None:
        waiting, self._waiting = self._waiting, []
        for transport, message in waiting:
            if not transport.is_closing():
                transport.write(message)
