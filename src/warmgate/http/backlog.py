"""Callers who wait in the kernel's queue for a busy event loop.

uvloop accepts one connection a turn, so once turns are long the rest would get no answer at all. While any
wait, more are taken on each turn: to be served if turns are short, and refused if they have stayed long.
Turns are measured in the loop's own CPU time, so a pause that other programs cause refuses nobody.
"""

import asyncio
import logging
import math
import socket
import time
from collections.abc import Callable, Sized

logger = logging.getLogger("warmgate")

LONG_TURN = 0.1
_CALM_AFTER = 0.5  # without a long turn
_CALM_TURNS = 10  # or this many short ones, as between sweeps over a great many idle streams
_OVERLOADED_AFTER = 1.0  # of long turns; a burst is over sooner
_REMEMBERED_FOR = 3.0  # within this of an overload, two long turns show that it goes on
_MOST_SERVED, _MOST_REFUSED = 64, 1024  # in a turn
_NEXT_TURN = 0.001


class Strain:
    """Whether the loop has more work than time."""

    def __init__(self) -> None:
        self.is_strained = self.is_overloaded = False
        self._first_long = self._last_long = self._last_overloaded = -math.inf
        self._short_turns = 0

    def note_turn(self, cpu_seconds: float, ended: float) -> None:
        self._short_turns += 1
        if cpu_seconds >= LONG_TURN:
            if not self.is_strained:
                self._first_long = ended  # so that one turn, however long, is no overload
            self._last_long, self._short_turns = ended, 0
        self.is_strained = ended - self._last_long < _CALM_AFTER and self._short_turns < _CALM_TURNS
        goes_on = ended - self._last_overloaded < _REMEMBERED_FOR
        lasted = self._last_long - self._first_long
        self.is_overloaded = self.is_strained and lasted > (0 if goes_on else _OVERLOADED_AFTER)
        if self.is_overloaded:
            self._last_overloaded = ended
            if not goes_on:
                logger.warning("The gateway has no CPU to spare, and refuses new connections until it has.")

    def to_take(self, connections: int) -> int:
        if self.is_overloaded:
            return _MOST_REFUSED
        # What a call costs shows only some turns later, so their number grows in steps.
        return 0 if self.is_strained else min(1 + connections // 8, _MOST_SERVED)


class Backlog:
    def __init__(
        self, listeners: list[socket.socket], connections: Sized, adopt: Callable[[socket.socket], None]
    ) -> None:
        """It owns the listeners."""
        self.strain = Strain()
        self._listeners, self._connections, self._adopt = listeners, connections, adopt
        self._timer: asyncio.TimerHandle | None = None
        for listener in listeners:
            listener.setblocking(False)

    def look(self) -> None:
        if self._timer is None:
            self._take_and_go_on()

    def close(self) -> None:
        if self._timer is not None:
            self._timer.cancel()
        self.strain = Strain()
        while self._listeners:
            self._listeners.pop().close()

    def _take_and_go_on(self) -> None:
        most = self.strain.to_take(len(self._connections))
        taken = sum(self._take(listener, most) for listener in self._listeners)
        self._timer = None
        if taken or self.strain.is_strained:
            self._timer = asyncio.get_running_loop().call_later(_NEXT_TURN, self._on_turn, time.thread_time())

    def _on_turn(self, cpu_before: float) -> None:
        self.strain.note_turn(time.thread_time() - cpu_before, time.monotonic())
        self._take_and_go_on()

    def _take(self, listener: socket.socket, most: int) -> int:
        for taken in range(most):
            try:
                caller, _ = listener.accept()
            except OSError:  # nobody waits, or the loop's own accepting meets the same error
                return taken
            self._adopt(caller)
        return most
