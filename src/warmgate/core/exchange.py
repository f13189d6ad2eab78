"""One caller's request and the way back to that caller, whichever server carried it.

Reply headers travel as one block of `name: value\\r\\n` lines, without the framing headers.
Once an exchange is `done`, by its reply or because the caller left, further writes do nothing.
"""

import asyncio
from collections.abc import Callable
from typing import Any, Protocol

from msgspec import Struct

from warmgate.core.body_budget import SMALL_BODY_BYTES, BodyBudget
from warmgate.core.errors import ApiError

Headers = dict[bytes, bytes]


class Watcher(Protocol):
    def on_drain(self) -> None:
        """The caller has caught up, and more may be written."""

    def on_leave(self) -> None:
        """The caller went away before its reply was complete."""


class Notes(Protocol):
    """Is told how a model call's reply begins and ends."""

    has_left: bool
    is_broken: bool

    def on_head(self, status: int, headers: bytes) -> None: ...

    def on_done(self) -> None: ...


class Head:
    """A request's line and headers. Requests with the same head may share one, so nothing changes it."""

    __slots__ = ("from_loopback", "headers", "method", "path", "query", "ticket")

    def __init__(self, method: bytes, target: bytes, headers: Headers, from_loopback: bool) -> None:
        self.method = method
        self.path, _, self.query = target.partition(b"?")
        self.headers = headers
        self.from_loopback = from_loopback
        self.ticket: Any = None  # what the handler has worked out from the rest, kept for next time


class _Progress(Struct, eq=False, kw_only=True):
    congested: bool = False
    done: bool = False
    watcher: Watcher | None = None
    on_done: Callable[[], None] | None = None
    tab: Notes | None = None
    claim: tuple[BodyBudget, int] | None = None


class Exchange(_Progress):
    """A Struct is the cheapest object to build, but cannot have abstract methods."""

    head: Head
    body: bytes

    def respond(self, status: int, headers: bytes, body: bytes) -> None:
        """Send a whole reply."""
        raise NotImplementedError

    def start(self, status: int, headers: bytes) -> None:
        """Begin a reply of unknown length."""
        raise NotImplementedError

    def write(self, chunk: bytes) -> None:
        """Send a non-empty part of it. A writer that finds `congested` set waits for `on_drain`."""
        raise NotImplementedError

    def end(self) -> None:
        raise NotImplementedError

    def abort(self) -> None:
        """Break the reply off, so that the caller cannot take it for a whole one."""
        raise NotImplementedError

    def chunked_transport(self) -> asyncio.Transport | None:
        """Where HTTP chunks may be written in place of `write`, if that would do no more than frame them."""
        return None

    def grow_body(self, budget: BodyBudget, size: int) -> None:
        """Account for a body that has reached `size`. Raises ApiError if there is no room for it."""
        budget.check_size(size)
        if size > SMALL_BODY_BYTES and not self.done:
            self.release_body()
            budget.take(size)
            self.claim = budget, size

    def release_body(self) -> None:
        if self.claim is not None:
            (budget, size), self.claim = self.claim, None
            budget.give_back(size)

    def mark_begun(self, status: int, headers: bytes) -> None:
        if self.tab is not None:
            self.tab.on_head(status, headers)

    def mark_broken(self) -> None:
        if self.tab is not None:
            self.tab.is_broken = True
        self.mark_done()

    def mark_done(self) -> None:
        if self.claim is not None:
            self.release_body()
        self.done = True
        self.watcher = None
        if self.on_done is not None:
            self.on_done()
        if self.tab is not None:
            tab, self.tab = self.tab, None
            tab.on_done()

    def mark_left(self) -> None:
        if not self.done:
            watcher = self.watcher
            if self.tab is not None:
                self.tab.has_left = True
            self.mark_done()
            if watcher is not None:
                watcher.on_leave()

    def mark_drained(self) -> None:
        self.congested = False
        if self.watcher is not None:
            self.watcher.on_drain()


class Handler(Protocol):
    """What a server hands its requests to."""

    bodies: BodyBudget

    def screen(self, head: Head) -> None:
        """Raise ApiError if the headers alone show that the body is not worth reading."""

    def handle(self, exchange: Exchange) -> None: ...

    def refuse(self, exchange: Exchange, error: ApiError) -> None: ...


def header_pairs(block: bytes) -> list[tuple[bytes, bytes]]:
    lines = (line.partition(b": ") for line in block.split(b"\r\n") if line)
    return [(name, value) for name, _, value in lines]
