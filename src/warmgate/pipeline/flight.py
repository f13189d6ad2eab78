"""A flight is one upstream call and the callers who share it.

- It belongs to the gateway, not to its first caller, and is abandoned when the last one leaves.
- While it is `joinable` it keeps every chunk, so that a latecomer gets the whole reply.
- A caller who reads slowly gets a backlog of references to the shared chunks. The upstream is paused only
  while every caller is slow; one who falls more than `limit` behind the others is cut off.
"""

from collections import deque
from collections.abc import Callable
from typing import Protocol

from warmgate.core.errors import ApiError
from warmgate.core.exchange import Exchange
from warmgate.core.splice import Splice
from warmgate.core.units import KB, MB
from warmgate.pipeline.accounts.bill import Bill

_BATCH_BYTES = 64 * KB
_LEAST_LAG_ALLOWED = 8 * MB

# Answers a caller in place of an upstream's failure with this status. False if it cannot.
Rescue = Callable[[Exchange, int], bool]


class Source(Protocol):
    def pause(self) -> None: ...

    def resume(self) -> None: ...

    def abandon(self) -> None: ...

    def stop(self, error: ApiError) -> None: ...


class Flight:
    __slots__ = (
        "_followers",
        "_is_uneven",
        "_limit",
        "_now",
        "_paused",
        "bill",
        "chunks",
        "head",
        "joinable",
        "needs_callers",
        "size",
        "source",
        "splice",
    )

    def __init__(self, now: Callable[[], float], limit: int, joinable: bool) -> None:
        self._now = now
        self._limit = limit
        self._followers: dict[Follower, Rescue | None] = {}
        self._paused = self._is_uneven = False
        self.joinable = joinable
        self.needs_callers = True
        self.source: Source | None = None
        self.head: tuple[int, bytes] | None = None
        self.chunks: list[bytes] = []
        self.size = 0
        self.bill: Bill | None = None
        self.splice: Splice | None = None

    @property
    def has_callers(self) -> bool:
        return bool(self._followers)

    def join(self, exchange: Exchange, headers: bytes, arrived: float, rescue: Rescue | None = None) -> None:
        chunks = self.chunks  # the splice's may take the flight past its limit, and are still added to these
        if self.splice is not None:
            self.splice.end()
        follower = exchange.watcher = Follower(self, exchange, headers, arrived, self._now())
        self._followers[follower] = rescue
        if self.head is not None:
            exchange.start(self.head[0], self.head[1] + follower.headers(self._now()))
            for chunk in chunks:
                follower.hold(chunk)
            follower.on_drain()

    def rescue(self, status: int) -> None:
        """The upstream has failed. Callers who accept a stale answer get that instead."""
        if self.head is None:
            for follower, rescue in tuple(self._followers.items()):
                if rescue is not None and rescue(follower.exchange, status):
                    del self._followers[follower]

    def reply(self, status: int, headers: bytes, body: bytes) -> None:
        now = self._now()
        for follower in self._land():
            follower.exchange.respond(status, headers + follower.headers(now), body)

    def open(self, status: int, headers: bytes) -> None:
        self.head = status, headers
        now = self._now()
        for follower in self._followers:
            follower.exchange.release_body()
            follower.exchange.start(status, headers + follower.headers(now))

    def publish(self, chunk: bytes) -> None:
        if self.joinable:
            self.keep(chunk)
        for follower in self._followers:
            if (exchange := follower.exchange).congested:
                follower.hold(chunk)
                self._is_uneven = True
            else:
                exchange.write(chunk)
        if self._is_uneven:
            self._cut_off_laggards()

    def keep(self, chunk: bytes) -> None:
        """For latecomers and the cache, while it is joinable."""
        self.chunks.append(chunk)
        self.size += len(chunk)
        if self.size > self._limit:
            self.joinable = False
            self.chunks = []

    def open_splice(self, on_passed: Callable[[bytes], None], needle: bytes) -> Splice | None:
        """If it has one caller, who takes chunks as they come."""
        if len(self._followers) == 1:
            exchange = next(iter(self._followers)).exchange
            if (transport := exchange.chunked_transport()) is not None:
                self.splice = Splice(exchange, transport, on_passed, needle)
        return self.splice

    def keep_alive(self, event: bytes) -> None:
        for follower in self._followers:
            if not follower.exchange.congested:
                follower.exchange.write(event)

    def close(self) -> None:
        for follower in self._land():
            follower.finish()

    def abort(self) -> None:
        for follower in self._land():
            follower.exchange.abort()

    def leave(self, follower: "Follower") -> None:
        if self.splice is not None:
            self.splice.end()
        self._followers.pop(follower, None)
        self.adjust_pace()
        if not self._followers and self.needs_callers and self.source is not None:
            self.source.abandon()

    def adjust_pace(self) -> None:
        followers = self._followers
        paused = bool(followers) and all(follower.exchange.congested for follower in followers)
        if paused != self._paused and self.source is not None:
            self._paused = paused
            (self.source.pause if paused else self.source.resume)()

    def _cut_off_laggards(self) -> None:
        self._is_uneven = False
        self.adjust_pace()
        if not self._paused:
            allowed = max(self._limit, _LEAST_LAG_ALLOWED)
            for follower in [each for each in self._followers if each.backlog_bytes > allowed]:
                follower.exchange.abort()
                del self._followers[follower]

    def _land(self) -> dict["Follower", Rescue | None]:
        if self.splice is not None:
            self.splice.end()
        followers, self._followers = self._followers, {}
        self.joinable = False
        self.source = self.splice = None
        self.chunks = []
        return followers


class Follower:
    __slots__ = (
        "_arrived",
        "_backlog",
        "_finished",
        "_flight",
        "_headers",
        "_joined",
        "backlog_bytes",
        "exchange",
    )

    def __init__(
        self, flight: Flight, exchange: Exchange, headers: bytes, arrived: float, joined: float
    ) -> None:
        self.exchange = exchange
        self.backlog_bytes = 0
        self._flight = flight
        self._headers = headers
        self._arrived = arrived
        self._joined = joined
        self._backlog: deque[bytes] | None = None
        self._finished = False

    def headers(self, now: float) -> bytes:
        own, upstream = (self._joined - self._arrived) * 1000, (now - self._joined) * 1000
        return b"%bserver-timing: warmgate;dur=%.3f, upstream;dur=%.3f\r\n" % (self._headers, own, upstream)

    def hold(self, chunk: bytes) -> None:
        if self._backlog is None:
            self._backlog = deque()
        self._backlog.append(chunk)
        self.backlog_bytes += len(chunk)

    def finish(self) -> None:
        self._finished = True
        if not self._backlog:
            self.exchange.end()

    def on_drain(self) -> None:
        backlog = self._backlog
        while backlog and not self.exchange.congested:
            batch = bytearray()
            while backlog and len(batch) < _BATCH_BYTES:
                batch += backlog.popleft()
            self.backlog_bytes -= len(batch)
            self.exchange.write(bytes(batch))
        if self._finished:
            self.finish()
        else:
            self._flight.adjust_pace()

    def on_leave(self) -> None:
        self._flight.leave(self)
