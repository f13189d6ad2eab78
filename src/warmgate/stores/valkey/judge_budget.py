"""What each node has spent on the judge in the last hour.

A node always states its whole use, so a repeated call is harmless and lost data comes back by itself.
What a node that has gone silent last stated counts for an hour.
"""

from typing import NamedTuple

from warmgate.stores.valkey.link import Link
from warmgate.stores.valkey.script import Script
from warmgate.stores.valkey.shared_table import FORMAT_VERSION

_CLAIM = Script(
    """
local node, used, wanted, limit = ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3]), tonumber(ARGV[4])
local now, hour, others = tonumber(redis.call('TIME')[1]), 3600, 0
local stated = redis.call('HGETALL', KEYS[1])
for at = 1, #stated, 2 do
  local tokens, since = string.match(stated[at + 1], '^(%d+) (%d+)$')
  if not since or since + hour <= now then
    redis.call('HDEL', KEYS[1], stated[at])
  elseif stated[at] ~= node then
    others = others + tokens
  end
end
local is_granted = others + used + wanted <= limit
if is_granted then used = used + wanted end
if used > 0 then
  redis.call('HSET', KEYS[1], node, string.format('%.0f %.0f', used, now))
  redis.call('EXPIRE', KEYS[1], hour)
else
  redis.call('HDEL', KEYS[1], node)
end
return {is_granted and 1 or 0, others}
""",
    is_vital=True,
)


class Claim(NamedTuple):
    is_granted: bool
    used_by_others: int


class JudgeBudget:
    def __init__(self, link: Link, node: str) -> None:
        self._link = link
        self._node = node.encode()
        self._keys = [link.key("similar", str(FORMAT_VERSION), "spending")]

    async def claim(self, used: float, wanted: int, limit: float) -> Claim:
        """States this node's use, with `wanted` more if that fits the limit. Raises ValkeyError."""
        numbers = (b"%d" % each for each in (used, wanted, limit))
        is_granted, others = await self._link.run(_CLAIM, self._keys, [self._node, *numbers])
        return Claim(bool(is_granted), others)
