"""A journal as Valkey keeps it: a head (its epoch, its length, and a version vector) and a stream.

An entry's id is 0-POSITION, and its fields are its node's name and that node's own number for it.
A change to this layout, or to the payloads of a topic, takes a new FORMAT_VERSION, which is part of the keys.
"""

from warmgate.stores.valkey.script import Script

FORMAT_VERSION = 1

# ARGV: a spare epoch, an epoch to give up, the reader's epoch, its position, the most entries to read,
# whether it wants the vector, the most entries to keep, the channel, the topic, the node, the number of its
# first payload, and its payloads. They are added only if the reader's epoch is the journal's.
EXCHANGE = Script(
    """
local head, stream, field = KEYS[1], KEYS[2], 'n:' .. ARGV[10]
local epoch = redis.call('HGET', head, 'epoch')
if not epoch or epoch == ARGV[2] or redis.call('HLEN', head) > 10000 then
  redis.call('DEL', head, stream)
  epoch = ARGV[1]
  redis.call('HSET', head, 'epoch', epoch, 'position', 0)
  redis.call('PUBLISH', ARGV[8], ARGV[9])
end
if #ARGV > 11 and epoch == ARGV[3] then
  local last = tonumber(redis.call('HGET', head, field) or 0)
  for at = 12, #ARGV do
    local number = ARGV[11] + at - 12
    if number > last then
      local position = redis.call('HINCRBY', head, 'position', 1)
      number = string.format('%d', number)
      local id = string.format('0-%d', position)
      redis.call('XADD', stream, 'MAXLEN', ARGV[7], id, ARGV[10], number, '', ARGV[at])
      redis.call('HSET', head, field, number)
    end
  end
  redis.call('PUBLISH', ARGV[8], ARGV[9])
end
local position = tonumber(redis.call('HGET', head, 'position'))
local is_known, entries, vector = epoch == ARGV[3], {}, false
if is_known and position > tonumber(ARGV[4]) then
  entries = redis.call('XRANGE', stream, '(0-' .. ARGV[4], '+', 'COUNT', ARGV[5])
end
local oldest = position - redis.call('XLEN', stream)
if ARGV[6] == '1' or not is_known or oldest > tonumber(ARGV[4]) then vector = redis.call('HGETALL', head) end
return {epoch, position, oldest, vector, entries}
""",
    is_vital=True,
)
