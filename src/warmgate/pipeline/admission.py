"""A call's place in the queue of a pool whose targets are all full."""

import asyncio
from collections.abc import Callable, Hashable
from types import MappingProxyType

from warmgate.core.config.routing import Priority
from warmgate.core.errors import ApiError
from warmgate.core.exchange import Headers
from warmgate.core.units import format_duration
from warmgate.routing.plans import Stage

_RANKS = MappingProxyType({b"high": 0, b"normal": 1, b"low": 2})
_RETRY_SOON = b"retry-after: 1\r\n"


def rank_of(priority: Priority, headers: Headers) -> int:
    """A caller can lower the class of its key, but not raise it."""
    own = priority.encode()
    asked = _RANKS.get(headers.get(b"x-warmgate-priority", own).strip().lower())
    if asked is None:
        raise ApiError(400, "invalid_priority", "`x-warmgate-priority` must be high, normal or low.")
    return max(asked, _RANKS[own])


class Place:
    __slots__ = ("_give_up", "_is_in_line", "_tenant", "_until", "resume", "stage")

    def __init__(
        self,
        stage: Stage,
        tenant: str,
        resume: Callable[[], bool],
        give_up: Callable[["Place", ApiError], None],
    ) -> None:
        """`resume` takes a free place if there is one. Otherwise `give_up` is called, unless it has left."""
        self.stage = stage
        self.resume = resume
        self._tenant = tenant
        self._give_up = give_up
        self._is_in_line = False

    def join(self, rank: int, tokens: float, need: Hashable, now: float) -> bool:
        line, queue = self.stage.pool.line, self.stage.pool.settings.queue
        rank += tokens >= queue.long_prompt
        self._until = now + queue.wait
        self._is_in_line = queue.wait > 0 and line.join(self, rank, self._tenant, need, queue.size)
        if self._is_in_line:
            for member in self.stage.targets:
                member.replica.lines[line] = None
                if member.replica.share is not None:
                    member.replica.share.note_change()
        return self._is_in_line

    def leave(self) -> None:
        if self._is_in_line:
            self._is_in_line = False
            self.stage.pool.line.leave(self)

    def push_out(self) -> None:
        self._is_in_line = False
        # The queue is in the middle of a change.
        asyncio.get_running_loop().call_soon(lambda: self._give_up(self, self.refusal()))

    def check_deadlines(self, now: float) -> None:
        if self._is_in_line and now >= self._until:
            self.leave()
            pool = self.stage.pool
            waited = format_duration(pool.settings.queue.wait)
            message = f"No target of `{pool.name}` had room within {waited} (`routing.queue.wait`)."
            self._give_up(self, ApiError(503, "overloaded", message, headers=_RETRY_SOON))

    def refusal(self) -> ApiError:
        pool = self.stage.pool
        if pool.line.is_crowded_by(self._tenant):
            message = f"The queue for `{pool.name}` is full, and you have more than your share of it."
            return ApiError(429, "rate_limit_exceeded", message, headers=_RETRY_SOON)
        message = f"Every target of `{pool.name}` is busy, and its queue is full (`routing.queue`)."
        return ApiError(503, "overloaded", message, headers=_RETRY_SOON)
