"""Counts the processes of a cluster."""

import asyncio
from contextlib import suppress

from warmgate.core.tasks import Tasks
from warmgate.stores.valkey.errors import ValkeyError
from warmgate.stores.valkey.link import Link
from warmgate.stores.valkey.script import Script

_BEAT_SECONDS = 1.0
_GONE_AFTER_SECONDS = 5
# ARGV: the node, the seconds of silence after which one is gone, and the channel that hears of newcomers.
_BEAT = Script(
    """
local now = tonumber(redis.call('TIME')[1])
redis.call('ZREMRANGEBYSCORE', KEYS[1], '-inf', '(' .. (now - ARGV[2]))
if redis.call('ZADD', KEYS[1], now, ARGV[1]) == 1 then redis.call('PUBLISH', ARGV[3], '') end
redis.call('EXPIRE', KEYS[1], 60)
return redis.call('ZCARD', KEYS[1])
""",
    is_vital=True,
)


class Presence:
    def __init__(self, link: Link, node: str) -> None:
        self.count = 1  # it stays as it was while Valkey is down
        self._link, self._node, self._key = link, node, link.key("nodes")
        self._has_changed = asyncio.Event()
        self._tasks = Tasks()
        link.listen(self._key, lambda _: self._has_changed.set())
        link.watchers.append(lambda _: self._has_changed.set())

    async def open(self) -> None:
        await self._beat()
        self._tasks.spawn(self._keep_beating())

    async def close(self) -> None:
        await self._tasks.close()
        self._link.post(b"ZREM", self._key, self._node)
        self._link.post(b"PUBLISH", self._key, b"")

    async def _beat(self) -> None:
        self._has_changed.clear()
        with suppress(ValkeyError):
            self.count = await self._link.run(
                _BEAT, [self._key], [self._node, _GONE_AFTER_SECONDS, self._key]
            )

    async def _keep_beating(self) -> None:
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(_BEAT_SECONDS):
                    await self._has_changed.wait()
            await self._beat()
