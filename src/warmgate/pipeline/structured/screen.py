"""The flight of one attempt at a valid answer. A relay writes into it, and nothing goes on unchecked."""

from collections.abc import Callable
from typing import Protocol

from warmgate.pipeline.flight import Flight


class Screener(Protocol):
    flight: Flight

    def on_reply(self, status: int, headers: bytes, body: bytes) -> None: ...

    def on_open(self, headers: bytes) -> None: ...

    def on_events(self, events: bytes) -> None: ...

    def on_close(self) -> None: ...

    def on_abort(self) -> None: ...


class Screen(Flight):
    """It keeps no chunk, so the relay's `Answer` for a stream says only that it ended well."""

    __slots__ = ("screener",)

    def __init__(self, now: Callable[[], float], screener: Screener) -> None:
        super().__init__(now, 0, True)
        self.screener: Screener | None = screener  # None once the attempt is of no more use
        self.needs_callers = screener.flight.needs_callers

    def rescue(self, status: int) -> None:
        if self.screener is not None:
            self.screener.flight.rescue(status)

    def reply(self, status: int, headers: bytes, body: bytes) -> None:
        if (screener := self._last_word()) is not None:
            screener.on_reply(status, headers, body)

    def open(self, status: int, headers: bytes) -> None:
        self.head = status, headers
        if self.screener is not None:
            self.screener.on_open(headers)

    def publish(self, chunk: bytes) -> None:
        if self.screener is not None:
            self.screener.on_events(chunk)

    def keep_alive(self, event: bytes) -> None:
        """The screener keeps its own time, since it may hold back what the relay has sent."""

    def close(self) -> None:
        if (screener := self._last_word()) is not None:
            screener.on_close()

    def abort(self) -> None:
        if (screener := self._last_word()) is not None:
            screener.on_abort()

    def _last_word(self) -> Screener | None:
        screener, self.screener, self.source = self.screener, None, None
        return screener
