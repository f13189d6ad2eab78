"""The gateway's side of a cross-encoder's process."""

import asyncio
import logging
import time
from collections.abc import Sequence
from math import inf

import aiohttp
import msgspec

from warmgate.engines.kinds import RERANKING
from warmgate.engines.local import LocalModel

logger = logging.getLogger("warmgate")

MOST_CALLS = 32
_WARNING_SECONDS = 60.0


class Scorer:
    """Calls take turns. One that would not get its turn in time is turned away at once."""

    def __init__(self, source: str, deadline: float) -> None:
        self.model = LocalModel(source, RERANKING)
        self._deadline = deadline
        self._turn = asyncio.Lock()
        self._calls = 0
        self._last_seconds = 0.0
        self._warned_at = -inf

    async def scores(self, query: str, passages: Sequence[str]) -> list[float] | None:
        """None if the model is down, busy or late."""
        is_too_far_back = self._calls and (self._calls + 1) * self._last_seconds > self._deadline
        if not self.model.ready:
            self._warn("it is not running")
        elif is_too_far_back or self._calls >= MOST_CALLS:
            self._warn("it is busy with other searches")
        else:
            self._calls += 1
            try:
                async with asyncio.timeout(self._deadline), self._turn:
                    return await self._ask(query, passages)
            except TimeoutError:
                self._warn(f"it took over {self._deadline:g} s (documents.reranker_deadline)")
            except (aiohttp.ClientError, msgspec.DecodeError) as error:
                self._warn(f"it failed with {type(error).__name__}")
            finally:
                self._calls -= 1
        return None

    async def _ask(self, query: str, passages: Sequence[str]) -> list[float]:
        started, body = time.monotonic(), msgspec.json.encode((query, passages))
        async with (
            aiohttp.ClientSession(connector=aiohttp.UnixConnector(self.model.socket_path)) as session,
            session.post("http://reranker/scores", data=body, raise_for_status=True) as reply,
        ):
            scores = msgspec.json.decode(await reply.read(), type=list[float])
        self._last_seconds = time.monotonic() - started
        return scores

    def _warn(self, cause: str) -> None:
        if (now := time.monotonic()) - self._warned_at >= _WARNING_SECONDS:
            self._warned_at = now
            logger.warning("A search went without the reranker: %s.", cause)
