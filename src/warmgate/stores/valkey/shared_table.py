"""A bounded table in Valkey, whose readers ask for the rows that were written since they last looked.

- A row's position is Valkey's time of its last write, so positions go on rising after a loss of data.
- The table is several keys. If one is evicted, the rest go too, and it is simply empty.
- The format's version is part of the keys' names, so nodes of two formats never read each other's rows.
"""

from collections.abc import Sequence
from typing import NamedTuple

from warmgate.stores.valkey.link import Link
from warmgate.stores.valkey.script import Script

FORMAT_VERSION = 1
PAGE_ROWS = 128

# Every script begins with this. Its first argument is whether the table's rows expire.
OPENING = """
local rows, order, expiry, last = KEYS[1], KEYS[2], KEYS[3], KEYS[4]
local expires = ARGV[1] == '1'
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local function drop(id)
  redis.call('HDEL', rows, id)
  redis.call('ZREM', order, id)
  redis.call('ZREM', expiry, id)
end
local size = redis.call('HLEN', rows)
if redis.call('ZCARD', order) ~= size or (expires and redis.call('ZCARD', expiry) ~= size) then
  redis.call('UNLINK', rows, order, expiry)
end
for _, id in ipairs(redis.call('ZRANGEBYSCORE', expiry, '-inf', now, 'LIMIT', 0, 512)) do drop(id) end
"""

_WRITE_LUA = (
    OPENING
    + """
local most, only_new = tonumber(ARGV[2]), ARGV[3] == '1'
local position = math.max(tonumber(redis.call('GET', last) or 0), time[1] * 1000000 + time[2])
for at = 4, #ARGV, 3 do
  local id = ARGV[at]
  if not (only_new and redis.call('HEXISTS', rows, id) == 1) then
    position = position + 1
    redis.call('HSET', rows, id, ARGV[at + 1])
    redis.call('ZADD', order, position, id)
    if expires then redis.call('ZADD', expiry, now + ARGV[at + 2], id) end
  end
end
redis.call('SET', last, string.format('%.0f', position))
local excess = math.min(redis.call('ZCARD', order) - most, 512)
if excess > 0 then
  for _, id in ipairs(redis.call('ZRANGE', order, 0, excess - 1)) do drop(id) end
end
local latest = redis.call('ZRANGE', expiry, -1, -1, 'WITHSCORES')[2]
if latest then
  for _, key in ipairs(KEYS) do redis.call('PEXPIREAT', key, string.format('%.0f', latest)) end
end
return position
"""
)
_WRITE, _VITAL_WRITE = Script(_WRITE_LUA), Script(_WRITE_LUA, is_vital=True)

_READ = Script(
    OPENING
    + """
local after = ARGV[2]
if tonumber(redis.call('GET', last) or 0) < tonumber(after) then after = '0' end
local found = redis.call('ZRANGEBYSCORE', order, '(' .. after, '+inf', 'WITHSCORES', 'LIMIT', 0, ARGV[3])
local page = {}
for at = 1, #found, 2 do
  local id = found[at]
  local left = expires and redis.call('ZSCORE', expiry, id) - now or 0
  page[#page + 1] = {id, redis.call('HGET', rows, id), left}
end
return {page, tonumber(found[#found] or after), redis.call('HLEN', rows)}
"""
)


class Row(NamedTuple):
    id: bytes
    value: bytes
    seconds: float = 0.0  # that it has left, in a table whose rows expire


class Page(NamedTuple):
    rows: list[Row]
    position: int  # to read on from
    table_size: int

    @property
    def is_last(self) -> bool:
        return len(self.rows) < PAGE_ROWS


class SharedTable:
    """Its methods raise ValkeyError."""

    def __init__(
        self, link: Link, name: str, most: int, *, expires: bool = False, is_vital: bool = False
    ) -> None:
        """Past `most` rows, those written longest ago leave. A full Valkey takes only a vital table's."""
        self.name = name
        self.most = most
        self.expires = expires
        self._link = link
        self._write = _VITAL_WRITE if is_vital else _WRITE
        self._keys = [self._key(part) for part in ("rows", "order", "expiry", "last")]

    async def write(self, rows: Sequence[Row], *, only_new: bool = False) -> int:
        """The position of the last."""
        arguments = [b"%d" % each for each in (self.expires, self.most, only_new)]
        for row in rows:
            arguments += row.id, row.value, b"%d" % (row.seconds * 1000)
        return int(await self._link.run(self._write, self._keys, arguments))

    async def read(self, after: int) -> Page:
        """Begins anew if Valkey has gone back to before that position."""
        arguments = [b"%d" % each for each in (self.expires, after, PAGE_ROWS)]
        rows, position, size = await self._link.run(_READ, self._keys, arguments)
        return Page([Row(row_id, value, left / 1000) for row_id, value, left in rows], position, size)

    async def get(self, row_id: bytes) -> bytes | None:
        value: bytes | None = await self._link.send(b"HGET", self._keys[0], row_id)
        return value

    def _key(self, part: str) -> bytes:
        return self._link.key("similar", str(FORMAT_VERSION), f"{{{self.name}}}", part)
