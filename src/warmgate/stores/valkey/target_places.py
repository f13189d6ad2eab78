"""Which process holds how many places at each target that has a cap.

A target is a hash with a field for each process that holds or needs a place. The cap is divided evenly among
their needs. Places that do not divide go first to those that have none, in the order of their asking.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

from warmgate.stores.valkey.connection import Reply
from warmgate.stores.valkey.errors import ValkeyError
from warmgate.stores.valkey.link import Link
from warmgate.stores.valkey.script import Script

FORMAT_VERSION = 1
LEASE_MILLISECONDS = 5000

# The target's name, its cap, and the places that are in use, needed, and welcome on top of those.
Claim = tuple[str, int, int, int, int]

_CLAIM = Script(
    """
local node, lease = ARGV[1], tonumber(ARGV[2])
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)

local function read_others(key, me)
  local others, fields = {}, redis.call('HGETALL', key)
  for at = 1, #fields, 2 do
    local held, need, since, ends = string.match(fields[at + 1], '^(%d+) (%d+) (%d+) (%d+)$')
    local each = {id = fields[at], held = tonumber(held), need = tonumber(need), since = tonumber(since)}
    if not ends or tonumber(ends) < now then redis.call('HDEL', key, each.id)
    elseif each.id ~= node then others[#others + 1] = each
    elseif each.held == 0 then me.since = each.since end
  end
  return others
end

local function is_before(a, b)
  if (a.held == 0) ~= (b.held == 0) then return a.held == 0 end
  if a.held ~= b.held then return a.held > b.held end
  if a.held == 0 and a.since ~= b.since then return a.since < b.since end
  return a.id < b.id
end

local function fair_part(me, all, left)
  table.sort(all, function(a, b) return a.need < b.need end)
  for at, each in ipairs(all) do
    local count = #all - at + 1
    if each.need * count > left then
      local ahead = 0
      for other = at, #all do
        if is_before(all[other], me) then ahead = ahead + 1 end
      end
      return math.floor(left / count) + (ahead < left % count and 1 or 0)
    end
    if each == me then return me.need end
    left = left - each.need
  end
end

local grants = {}
for at, key in ipairs(KEYS) do
  local cap, spare = tonumber(ARGV[4 * at - 1]), tonumber(ARGV[4 * at + 2])
  local me = {id = node, held = tonumber(ARGV[4 * at]), need = tonumber(ARGV[4 * at + 1]), since = now}
  local all, free = read_others(key, me), cap
  for _, each in ipairs(all) do free = free - each.held end
  all[#all + 1] = me
  local granted = math.max(math.min(fair_part(me, all, cap), free), 0)
  if granted == me.need and free - granted - spare >= cap / 2 then granted = granted + spare end
  local held = math.max(granted, me.held)
  if held + me.need == 0 then
    redis.call('HDEL', key, node)
  else
    redis.call('HSET', key, node, string.format('%d %d %.0f %.0f', held, me.need, me.since, now + lease))
    redis.call('PEXPIRE', key, lease)
  end
  grants[at] = granted
end
return grants
""",
    is_vital=True,
)


class PlaceLedger:
    def __init__(self, link: Link, node: str) -> None:
        self._link = link
        self._node = node
        self._prefix = link.key(f"places{FORMAT_VERSION}", "{targets}", "")

    def claim(self, claims: Sequence[Claim], then: Callable[[Sequence[int] | None], None]) -> None:
        """`then` gets the places granted for each claim, or None on a failure."""
        self._send(claims).add_done_callback(partial(_hand_over, then))

    async def give_back(self, claims: Sequence[Claim]) -> None:
        if claims:
            with suppress(ValkeyError):  # they expire
                await self._send(claims)

    def _send(self, claims: Sequence[Claim]) -> Reply:
        keys = [self._prefix + claim[0].encode() for claim in claims]
        counts = [count for claim in claims for count in claim[1:]]
        return self._link.run(_CLAIM, keys, (self._node, LEASE_MILLISECONDS, *counts))


def _hand_over(then: Callable[[Sequence[int] | None], None], reply: Reply) -> None:
    then(None if reply.cancelled() or reply.exception() else reply.result())
