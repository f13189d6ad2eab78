"""Request ids, the gateway's own errors, and work that has to wait."""

import random
from collections.abc import Callable, Coroutine
from functools import lru_cache, partial
from typing import Any

from warmgate.core.errors import ApiError
from warmgate.core.exchange import Exchange
from warmgate.core.tasks import Tasks
from warmgate.core.turns import Arguments
from warmgate.dialects.endpoints import spoken_by

JSON = b"content-type: application/json\r\n"
EVENT_STREAM = b"content-type: text/event-stream; charset=utf-8\r\n"
REQUEST_ID = b"x-warmgate-request-id: req_%x\r\n"
REPLAYED = b"age: %d\r\nserver-timing: warmgate;dur=%.3f\r\n" + REQUEST_ID
HIT = b"cache-status: warmgate; hit; detail=exact\r\n"
MISS = b"cache-status: warmgate; fwd=miss\r\n"
COLLAPSED = b"cache-status: warmgate; fwd=miss; collapsed\r\n"


@lru_cache(maxsize=64)
def bypassed(reason: str) -> bytes:
    return b"cache-status: warmgate; fwd=bypass; detail=%b\r\n" % reason.encode()


def not_cached() -> ApiError:
    headers = b"cache-status: warmgate; fwd=miss; detail=only-if-cached\r\nx-should-retry: false\r\n"
    return ApiError(
        504, "not_cached", "No cached answer fits, and `only-if-cached` was asked.", headers=headers
    )


class Responder:
    def __init__(self, tasks: Tasks) -> None:
        self._tasks = tasks
        self.new_id = partial(random.Random().getrandbits, 60)

    def refuse(self, exchange: Exchange, error: ApiError) -> None:
        status = b"" if b"cache-status" in error.headers else bypassed("refused")
        headers = JSON + error.headers + status + REQUEST_ID % self.new_id()
        exchange.respond(error.status, headers, spoken_by(exchange.head).error_body(error))

    def guard(self, exchange: Exchange, step: Callable[[*Arguments], None], *arguments: *Arguments) -> None:
        """For a step of a request that nobody is waiting to catch."""
        try:
            step(*arguments)
        except ApiError as error:
            self.refuse(exchange, error)
        except BaseException:
            exchange.abort()
            raise

    def defer(self, exchange: Exchange, work: Coroutine[Any, Any, None]) -> None:
        """Go on with a request in a task. `work` checks `exchange.done` after each wait."""
        task = self._tasks.spawn(self._guard(exchange, work))
        task.add_done_callback(lambda _: work.close())  # in case it was cancelled before it began

    async def _guard(self, exchange: Exchange, work: Coroutine[Any, Any, None]) -> None:
        try:
            await work
        except ApiError as error:
            self.refuse(exchange, error)
        except BaseException:
            exchange.abort()
            raise
