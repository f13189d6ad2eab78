"""Routing's decisions as one value in Valkey, replaced only if nobody has changed it meanwhile."""

import logging
from collections.abc import Callable

from warmgate.stores.decisions import Known, NewerFormatError, amended
from warmgate.stores.valkey.errors import ValkeyError
from warmgate.stores.valkey.link import Link
from warmgate.stores.valkey.script import Script

logger = logging.getLogger("warmgate")

_TRIES = 20
_REPLACE = Script(
    """
if (redis.call('GET', KEYS[1]) or '') ~= ARGV[1] then return 0 end
redis.call('SET', KEYS[1], ARGV[2])
redis.call('PUBLISH', KEYS[1], '')
return 1
""",
    is_vital=True,
)


class DecisionKey:
    def __init__(self, link: Link) -> None:
        self._link = link
        self._key = link.key("routing", "decisions")
        self._has_complained = False

    def watch(self, on_news: Callable[[], None]) -> None:
        """`on_news` is called when the value may have changed."""
        self._link.listen(self._key, lambda message: on_news())
        self._link.watchers.append(lambda is_up: on_news())

    async def exchange(self, known: Known) -> Known | None:
        try:
            for _ in range(_TRIES):
                old = await self._link.send(b"GET", self._key) or b""
                result, new = amended(old, known)
                if new is None or await self._link.run(_REPLACE, [self._key], (old, new)):
                    return result
        except ValkeyError:
            return None
        except NewerFormatError as error:
            if not self._has_complained:
                self._has_complained = True
                logger.error("Valkey's copy of the rollbacks and weights %s.", error)
        return None
