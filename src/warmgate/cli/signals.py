"""What signals do to `warmgate serve`, with workers or without."""

import asyncio
import signal
from collections.abc import Awaitable, Callable
from contextlib import suppress

_STOPPING = (signal.SIGINT, signal.SIGTERM)


class Signals:
    """Each SIGINT or SIGTERM cancels one wait of the task that makes this: the start, serving or draining."""

    def __init__(self) -> None:
        self._loop, task = asyncio.get_running_loop(), asyncio.current_task()
        assert task is not None
        self.task = task
        for number in _STOPPING:
            self._loop.add_signal_handler(number, task.cancel)
        self._is_asked_to_reload = asyncio.Event()
        self._loop.add_signal_handler(signal.SIGHUP, self._is_asked_to_reload.set)

    async def reload_until_stopped(self, reload: Callable[[], Awaitable[object]]) -> None:
        with suppress(asyncio.CancelledError):
            while await self._is_asked_to_reload.wait():
                self._is_asked_to_reload.clear()
                await reload()

    def ignore_stops(self) -> None:
        """What is left saves state, and is brief."""
        for number in _STOPPING:
            self._loop.add_signal_handler(number, lambda: None)
