"""One pool's routing hints: two hashes from 8 bytes to 8 bytes, of which the older is dropped whole."""

from array import array
from collections.abc import Callable, Sequence
from functools import partial

from xxhash import xxh3_64_hexdigest

from warmgate.stores.valkey.connection import Reply
from warmgate.stores.valkey.link import Link
from warmgate.stores.valkey.script import Script

FORMAT_VERSION = 1
GENERATION_SECONDS = 1800
HINTS_PER_MEMBER, MOST_HINTS = 50_000, 500_000  # in a generation

# Words travel packed, which is cheaper on both sides. Lua can unpack only some thousands at once.
_EXCHANGE = Script("""
local room, seconds, hints, wanted = tonumber(ARGV[1]), tonumber(ARGV[2]), ARGV[3], ARGV[4]
local function words(packed, from)
  local list = {}
  for at = from, math.min(from + 7999, #packed), 8 do list[#list + 1] = string.sub(packed, at, at + 7) end
  return list
end
local tags, none = {}, string.rep('\\0', 8)
for from = 1, #wanted, 8000 do
  local keys = words(wanted, from)
  local newer, older = redis.call('HMGET', KEYS[1], unpack(keys)), redis.call('HMGET', KEYS[2], unpack(keys))
  for at = 1, #keys do tags[#tags + 1] = newer[at] or older[at] or none end
end
if #hints > 0 then
  local left = redis.call('TTL', KEYS[1])
  if left >= 0 and (left < seconds or redis.call('HLEN', KEYS[1]) >= room) then
    redis.call('UNLINK', KEYS[2])
    redis.call('RENAME', KEYS[1], KEYS[2])
    redis.call('EXPIRE', KEYS[2], seconds)
    left = -1
  end
  -- A full Valkey refuses these, and the hints that it has are still of use.
  for from = 1, #hints, 8000 do redis.pcall('HSET', KEYS[1], unpack(words(hints, from))) end
  if left < 0 then redis.call('EXPIRE', KEYS[1], 2 * seconds) end
end
return table.concat(tags)
""")


class HintBoard:
    def __init__(self, link: Link, pool: str, members: int) -> None:
        self._link = link
        name = f"hints{FORMAT_VERSION}:{{{xxh3_64_hexdigest(pool.encode())}}}"
        self._keys = link.key(name, "newer"), link.key(name, "older")
        self._bounds = b"%d" % min(members * HINTS_PER_MEMBER, MOST_HINTS), b"%d" % GENERATION_SECONDS

    def is_up(self) -> bool:
        return self._link.is_up

    def post(self, hints: Sequence[int]) -> None:
        """`hints` has each key, followed by its tag."""
        self._link.start(_EXCHANGE, self._keys, (*self._bounds, _packed(hints), b""))

    def read(self, hints: Sequence[int], keys: Sequence[int], then: Callable[[Sequence[int]], None]) -> None:
        """Look up, and post. `then` gets a tag for each key: 0 where there is none, or on a failure."""
        reply = self._link.run(_EXCHANGE, self._keys, (*self._bounds, _packed(hints), _packed(keys)))
        reply.add_done_callback(partial(_hand_over, len(keys), then))


def _packed(words: Sequence[int]) -> bytes:
    return array("Q", words).tobytes()


def _hand_over(count: int, then: Callable[[Sequence[int]], None], reply: Reply) -> None:
    is_sound = not reply.cancelled() and reply.exception() is None and len(reply.result()) == 8 * count
    then(array("Q", reply.result() if is_sound else bytes(8 * count)))
