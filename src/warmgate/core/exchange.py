"""One caller's request and the way back to that caller, whichever server carried it.

Reply headers travel as one block of `name: value\\r\\n` lines, without the framing headers.
Once an exchange is `done`, by its reply or because the caller left, further writes do nothing.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Protocol

from warmgate.core.errors import ApiError

Headers = dict[bytes, bytes]


class Watcher(Protocol):
    def on_drain(self) -> None:
        """The caller has caught up, and more may be written."""

    def on_leave(self) -> None:
        """The caller went away before its reply was complete."""


class Exchange(ABC):
    __slots__ = (
        "body",
        "congested",
        "done",
        "from_loopback",
        "headers",
        "method",
        "on_done",
        "path",
        "query",
        "watcher",
    )

    def __init__(self, method: bytes, target: bytes, headers: Headers, from_loopback: bool) -> None:
        self.method = method
        self.path, _, self.query = target.partition(b"?")
        self.headers = headers
        self.from_loopback = from_loopback
        self.body = b""
        self.congested = False
        self.done = False
        self.watcher: Watcher | None = None
        self.on_done: Callable[[], None] | None = None

    @abstractmethod
    def respond(self, status: int, headers: bytes, body: bytes) -> None:
        """Send a whole reply."""

    @abstractmethod
    def start(self, status: int, headers: bytes) -> None:
        """Begin a reply of unknown length."""

    @abstractmethod
    def write(self, chunk: bytes) -> None:
        """Send a non-empty part of it. A writer that finds `congested` set waits for `on_drain`."""

    @abstractmethod
    def end(self) -> None: ...

    @abstractmethod
    def abort(self) -> None:
        """Break the reply off, so that the caller cannot take it for a whole one."""

    def mark_done(self) -> None:
        self.done = True
        self.watcher = None
        if self.on_done is not None:
            self.on_done()

    def mark_left(self) -> None:
        if not self.done:
            watcher = self.watcher
            self.mark_done()
            if watcher is not None:
                watcher.on_leave()

    def mark_drained(self) -> None:
        self.congested = False
        if self.watcher is not None:
            self.watcher.on_drain()


class Handler(Protocol):
    """What a server hands its requests to."""

    def screen(self, exchange: Exchange) -> None:
        """Raise ApiError if the headers alone show that the body is not worth reading."""

    def handle(self, exchange: Exchange) -> None: ...

    def refuse(self, exchange: Exchange, error: ApiError) -> None: ...


def header_pairs(block: bytes) -> list[tuple[bytes, bytes]]:
    lines = (line.partition(b": ") for line in block.split(b"\r\n") if line)
    return [(name, value) for name, _, value in lines]
