"""Holds a reply back until the ids in it are on record for every process.

Otherwise a caller could name one to another node before that node could know it. A relay writes into this
as if it were the flight. What follows a record is queued, the relay's own finish too, so the cache gets an id
after the records do. If the store fails or takes PATIENCE_SECONDS, the reply goes on regardless.
"""

import asyncio
from collections import deque
from collections.abc import Callable, Sequence
from functools import partial

from msgspec.structs import replace

from warmgate.core.errors import ApiError
from warmgate.core.provider_ids import Ownership, ProviderId
from warmgate.pipeline.call import Turn
from warmgate.pipeline.flight import Flight
from warmgate.pipeline.relay_context import Answer, OnFinish, RelayContext

PATIENCE_SECONDS = 2.0
_MAX_STEPS = 256  # which bounds the memory, whatever the upstream's speed


class HeldFlight(Flight):
    """It keeps no chunk: the body of a stream's `Answer` is taken from the flight behind it."""

    __slots__ = ("_awaited", "_behind", "_context", "_holds", "_on_finish", "_steps", "_timer")

    def __init__(self, context: RelayContext, behind: Flight, on_finish: OnFinish | None) -> None:
        super().__init__(context.sweeper.clock.monotonic, 0, True)
        self.needs_callers, self.bill = behind.needs_callers, behind.bill
        self._context, self._behind, self._on_finish = context, behind, on_finish
        self._awaited: set[asyncio.Future[None]] = set()
        self._steps: deque[Callable[[], None]] = deque()
        self._timer: asyncio.TimerHandle | None = None
        self._holds = True
        behind.source = self

    def watching_context(self) -> RelayContext:
        """For the relay, so that this learns of its records."""
        return replace(self._context, record_ids=_Watched(self), keep_turn=self._keep_turn)

    def record_ids(self, ids: Sequence[ProviderId], ownership: Ownership) -> None:
        self._wait_for(self._context.record_ids(ids, ownership))

    def _keep_turn(self, tenant: str, turn: Turn, response: bytes) -> None:
        self._wait_for(self._context.keep_turn(tenant, turn, response))

    # What the relay does

    def finish(self, answer: Answer | None, tokens: int) -> None:
        self._take(partial(self._finish_behind, answer, tokens))

    def rescue(self, status: int) -> None:
        self._take(partial(self._behind.rescue, status))

    def reply(self, status: int, headers: bytes, body: bytes) -> None:
        self._end(partial(self._behind.reply, status, headers, body))

    def open(self, status: int, headers: bytes) -> None:
        self.head = status, headers
        self._take(partial(self._behind.open, status, headers))

    def publish(self, chunk: bytes) -> None:
        self._take(partial(self._behind.publish, chunk))

    def keep_alive(self, event: bytes) -> None:
        self._take(partial(self._behind.keep_alive, event))

    def close(self) -> None:
        self._end(self._behind.close)

    def abort(self) -> None:
        self._end(self._behind.abort)

    # What the flight behind asks

    def pause(self) -> None:
        if self.source is not None:
            self.source.pause()

    def resume(self) -> None:
        if self.source is not None:
            self.source.resume()

    def abandon(self) -> None:
        if self.source is not None:  # or the relay has ended, and what is queued takes its course
            self._stop_holding()
        if self.source is not None:
            self.source.abandon()

    def stop(self, error: ApiError) -> None:
        self._stop_holding()
        if self.source is not None:
            self.source.stop(error)

    # The queue

    def _wait_for(self, written: asyncio.Future[None] | None) -> None:
        if written is not None and self._holds and written not in self._awaited:
            self._awaited.add(written)
            written.add_done_callback(self._on_written)
            if self._timer is None:
                self._timer = asyncio.get_running_loop().call_later(PATIENCE_SECONDS, self._stop_holding)

    def _on_written(self, written: asyncio.Future[None]) -> None:
        self._awaited.discard(written)
        if not self._awaited:
            self._release()

    def _stop_holding(self) -> None:
        self._holds = False
        self._release()

    def _release(self) -> None:
        self._awaited.clear()
        if self._timer is not None:
            self._timer.cancel()
            self._timer = None
        while self._steps and not self._awaited:
            self._steps.popleft()()

    def _take(self, step: Callable[[], None]) -> None:
        if not (self._awaited or self._steps):
            step()
            return
        self._steps.append(step)
        if len(self._steps) > _MAX_STEPS:
            self._release()

    def _end(self, step: Callable[[], None]) -> None:
        self.source = None
        self._take(step)

    def _finish_behind(self, answer: Answer | None, tokens: int) -> None:
        if answer is not None and self.head is not None:
            behind = self._behind
            answer = replace(answer, body=b"".join(behind.chunks)) if behind.joinable else None
        if self._on_finish is not None:
            self._on_finish(answer, tokens)


class _Watched:
    is_shared = False  # one hold is enough

    def __init__(self, flight: HeldFlight) -> None:
        self._flight = flight

    def __call__(self, ids: Sequence[ProviderId], ownership: Ownership) -> None:
        self._flight.record_ids(ids, ownership)
