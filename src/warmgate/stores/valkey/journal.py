"""One topic's changes, in the one order that all nodes see.

- Each node numbers its entries. Its version vector is the last number that it has applied from each node.
- An entry waits in its node's outbox until that node has read it back, so sending it twice is harmless.
- A node that finds entries trimmed, another epoch, or a number out of turn starts over.
- After each new connection, and when a slot has moved, it compares vectors. If Valkey's is behind, data was
  lost, and a new epoch begins.
"""

import asyncio
import logging
import secrets
from collections import deque
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple, Protocol

from warmgate.core.clock import Clock
from warmgate.core.tasks import Tasks
from warmgate.core.units import MB
from warmgate.stores.valkey.connection import refuse
from warmgate.stores.valkey.errors import ValkeyDownError, ValkeyError, ValkeyRefusedError
from warmgate.stores.valkey.journal_scripts import EXCHANGE, FORMAT_VERSION
from warmgate.stores.valkey.link import Link

logger = logging.getLogger("warmgate")

MAX_UNSENT, MAX_UNSENT_BYTES = 10_000, 16 * MB
_POLL_SECONDS = 0.5
_BATCH = 128
_MOST_STARTS_IN_A_ROW = 4


class Entry(NamedTuple):
    position: int
    payload: bytes
    is_own: bool


class Follower(Protocol):
    """Neither method may raise, or wait for the journal that calls it."""

    async def start_over(self) -> None:
        """Entries may have been missed: drop, or read again, what is in doubt."""

    async def apply(self, entry: Entry) -> None: ...


class _Unsent(NamedTuple):
    number: int
    payload: bytes
    position: asyncio.Future[int] | None


class Journal:
    def __init__(self, link: Link, topic: str, node: str, clock: Clock, length: int) -> None:
        self.epoch = b""
        self.position = self.known_from = 0
        self.confirmed_at = clock.monotonic()
        self.is_current = False
        self._link, self._topic, self._node, self._clock, self._length = (
            link,
            topic,
            node.encode(),
            clock,
            length,
        )
        name = f"journal{FORMAT_VERSION}:{{{topic}}}"
        self._keys = link.key(name, "head"), link.key(name, "entries")
        self._vector: dict[bytes, int] = {}
        self._vector_at = 0  # the position that the vector started from
        self._compared_on = 0  # the connection
        self._lost_epoch = b""
        self._outbox: deque[_Unsent] = deque()
        self._numbered = self._unsent_bytes = 0
        self._dropped = 0  # entries that nobody has been made to start over for
        self._replays = False
        self._starts = 0  # since it was last current
        self._barriers: list[asyncio.Future[None]] = []
        self._is_awake = asyncio.Event()
        self._tasks = Tasks()
        link.watchers.append(self._note_link)

    @property
    def has_unsent(self) -> bool:
        return bool(self._outbox)

    async def follow(self, follower: Follower, replay: bool = False) -> None:
        """With `replay`, the entries that the stream still holds follow each `start_over`."""
        self._follower, self._replays = follower, replay
        self._tasks.spawn(self._run())
        with suppress(ValkeyError):
            await self.catch_up()

    def tell(self, payload: bytes) -> None:
        self._queue(payload, None)

    async def publish(self, payload: bytes) -> int:
        """Its position, once it is applied here. Raises ValkeyError, and then it is sent later."""
        position: asyncio.Future[int] = asyncio.get_running_loop().create_future()
        self._queue(payload, position)
        if not self._link.is_up:
            refuse(position, ValkeyDownError(self._link.cause))
        return await position

    async def catch_up(self) -> None:
        """Returns once all that was published before has been applied. Raises ValkeyError."""
        if not self._link.is_up:
            raise ValkeyDownError(self._link.cause)
        self._barriers.append(barrier := asyncio.get_running_loop().create_future())
        self.wake()
        await barrier

    def wake(self) -> None:
        self._is_awake.set()

    async def close(self) -> None:
        if self._outbox and self.epoch:
            with suppress(ValkeyError, TimeoutError):
                await asyncio.wait_for(self.catch_up(), 2)
        await self._tasks.close()
        self._fail_waiters([], ValkeyDownError("the gateway is stopping"))

    def _note_link(self, is_up: bool) -> None:
        self.is_current = False
        self.wake()

    def _queue(self, payload: bytes, position: asyncio.Future[int] | None) -> None:
        self._numbered += 1
        self._outbox.append(_Unsent(self._numbered, payload, position))
        self._unsent_bytes += len(payload)
        while len(self._outbox) > MAX_UNSENT or self._unsent_bytes > MAX_UNSENT_BYTES:
            self._dropped += 1
            refuse(self._take_unsent().position, ValkeyDownError("too many changes wait to be sent"))
        self.wake()

    def _take_unsent(self) -> _Unsent:
        self._unsent_bytes -= len(self._outbox[0].payload)
        return self._outbox.popleft()

    async def _run(self) -> None:
        loop = asyncio.get_running_loop()
        while True:
            self._is_awake.clear()
            barriers, self._barriers = self._barriers, []
            try:
                await self._reach_the_end()
            except ValkeyError as error:
                self.is_current = False
                self._fail_waiters(barriers, error)
            except asyncio.CancelledError:
                self._barriers += barriers
                raise
            for barrier in barriers:
                if not barrier.done():
                    barrier.set_result(None)
            poll = loop.call_later(_POLL_SECONDS, self.wake)
            try:
                await self._is_awake.wait()
            finally:
                poll.cancel()

    async def _reach_the_end(self) -> None:
        """Gives up on a Valkey so full that it evicts the journal after each command. Raises ValkeyError."""
        goal, starts = self._numbered, self._starts
        if starts >= _MOST_STARTS_IN_A_ROW:
            await asyncio.sleep(_POLL_SECONDS)  # each new epoch wakes every node, this one too
        while not await self._exchange() or (self._outbox and self._outbox[0].number <= goal):
            if self._starts >= starts + _MOST_STARTS_IN_A_ROW:
                problem = f"Valkey keeps losing the journal of {self._topic}; see its `maxmemory-policy`"
                if starts < _MOST_STARTS_IN_A_ROW:
                    logger.warning("%s.", problem)
                raise ValkeyRefusedError(problem)
        self._starts = 0

    def _fail_waiters(self, barriers: list[asyncio.Future[None]], error: ValkeyError) -> None:
        for waiter in [*barriers, *self._barriers, *(unsent.position for unsent in self._outbox)]:
            refuse(waiter, error)
        self._barriers = []

    async def _exchange(self) -> bool:
        """Send and read some entries. True if that has reached the end."""
        asked_at, connection = self._clock.monotonic(), self._link.changes_of_server
        compares, dropped = connection != self._compared_on, self._dropped
        spare, lost = secrets.token_hex(8).encode(), self.epoch if dropped else self._lost_epoch
        unsent = [] if compares else list(islice(self._outbox, _BATCH))
        reading = spare, lost, self.epoch, self.position, _BATCH, int(compares)
        writing = (
            self._length,
            self._link.key("wake"),
            self._topic,
            self._node,
            unsent[0].number if unsent else 0,
        )
        epoch, end, oldest, head, entries = await self._link.run(
            EXCHANGE, self._keys, (*reading, *writing, *(each.payload for each in unsent))
        )
        theirs = None if head is None else _vector_in(head)
        if epoch == self.epoch and self._is_ahead_of(end, theirs):
            return self._give_up(epoch)
        if epoch != self.epoch or oldest > self.position:
            self._dropped -= dropped if epoch == spare else 0
            self._compared_on = connection
            await self._start_over(epoch, end, oldest, theirs or {})
            return False
        for entry in entries:
            if not await self._apply(entry):
                return self._give_up(epoch)
        if self.position < end:
            return False if entries else self._give_up(epoch)
        if theirs not in (None, self._vector):
            return self._give_up(epoch)
        if connection != self._link.changes_of_server:  # the answer may be another server's
            return False
        self._compared_on, self.confirmed_at = connection, asked_at
        self.is_current = self._link.is_up
        return True

    def _is_ahead_of(self, end: int, theirs: dict[bytes, int] | None) -> bool:
        return end < self.position or (
            theirs is not None and any(theirs.get(node, 0) < mine for node, mine in self._vector.items())
        )

    def _give_up(self, epoch: bytes) -> bool:
        """The next exchange begins another."""
        self._lost_epoch, self.is_current = epoch, False
        return False

    async def _start_over(self, epoch: bytes, end: int, oldest: int, vector: dict[bytes, int]) -> None:
        self.is_current = False
        self._starts += 1
        self.epoch, self._vector, self._vector_at = epoch, vector, end
        self.position = self.known_from = oldest if self._replays else end
        await self._follower.start_over()
        if not self._replays or oldest == end:
            self._settle_sent(vector.get(self._node, 0), end)

    async def _apply(self, entry: Any) -> bool:
        """False if it is out of turn."""
        entry_id, (node, number, _, payload) = entry
        position, number = int(entry_id[2:]), int(number)
        if position != self.position + 1:
            return False
        if position > self._vector_at:
            if number != self._vector.get(node, number - 1) + 1:
                return False
            self._vector[node] = number
        await self._follower.apply(Entry(position, payload, node == self._node))
        self.position = position
        if node == self._node:
            self._settle_sent(number, position)
        if position == self._vector_at:
            self._settle_sent(self._vector.get(self._node, 0), position)
        return True

    def _settle_sent(self, number: int, position: int) -> None:
        while self._outbox and self._outbox[0].number <= number:
            if (waiter := self._take_unsent().position) is not None and not waiter.done():
                waiter.set_result(position)


def _vector_in(head: list[bytes]) -> dict[bytes, int]:
    fields = zip(head[::2], head[1::2], strict=True)
    return {name[2:]: int(number) for name, number in fields if name.startswith(b"n:")}
