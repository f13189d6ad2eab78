"""What Valkey decides about one key's or tenant's limits. The rules are those of a single process.

An account has two hashes. One holds its buckets, and what each node holds until when. The other holds a
period's spending by source. A source's sum only grows, so telling it again doubles nothing.
"""

from warmgate.stores.valkey.script import Script

FORMAT_VERSION = 1  # part of each key's name

_RAISE = """
local function exact(number) return string.format('%.17g', number) end

local function raise(key, source, dollars)
  local before = tonumber(redis.call('HGET', key, 's:' .. source)) or 0
  if dollars > before then
    local total = tonumber(redis.call('HGET', key, 'total')) or 0
    redis.call('HSET', key, 's:' .. source, exact(dollars), 'total', exact(total + (dollars - before)))
  end
end
"""

# KEYS: spending. ARGV: its lifetime, whether these are all of a ledger's sources, then sources and dollars.
RESTORE = Script(
    _RAISE
    + """
for at = 3, #ARGV, 2 do raise(KEYS[1], ARGV[at], tonumber(ARGV[at + 1])) end
local is_news = ARGV[2] == '1' and redis.call('HSET', KEYS[1], 'restored', 1) or 0
redis.call('EXPIRE', KEYS[1], ARGV[1])
return is_news
""",
    is_vital=True,
)

# KEYS: leases, spending. ARGV: the node, the spending's lifetime, a Report's figures, then its claims.
EXCHANGE_LUA = (
    _RAISE
    + """
local HOLD_SECONDS, TIGHT_SECONDS, SPARE_RATE, CRUMB, SPECK = 5, 1, 0.04, 1e-12, 1e-6
local figures = {}
for at = 3, #ARGV do figures[at - 2] = tonumber(ARGV[at]) end
local rpm, tpm, concurrency, budget, nodes, insists = unpack(figures, 1, 6)
local own_slots, own_dollars, own_spent, known_spent = unpack(figures, 7, 10)
local owed_requests, owed_tokens, known_requests, known_tokens = unpack(figures, 11, 14)
local want_requests, want_tokens, want_slots, want_dollars = unpack(figures, 15, 18)
local leases, spending, own = KEYS[1], KEYS[2], 'n:' .. ARGV[1]
local time = redis.call('TIME')
local now = time[1] + time[2] / 1e6

local spent = 0
if budget >= 0 then
  if insists == 1 and redis.call('HEXISTS', spending, 'restored') == 0 then return {} end
  raise(spending, ARGV[1], own_spent)
  local stored = redis.call('HMGET', spending, 'total', 'floor')
  spent = math.max(tonumber(stored[1]) or 0, tonumber(stored[2]) or 0)
  if known_spent > spent + CRUMB then
    spent = known_spent
    redis.call('HSET', spending, 'floor', exact(spent))
  end
  redis.call('EXPIRE', spending, ARGV[2])
end

local state, fields = {}, redis.call('HGETALL', leases)
local slots, dollars, others_keep = own_slots, own_dollars, false
for at = 1, #fields, 2 do
  local name, value = fields[at], fields[at + 1]
  if string.sub(name, 1, 2) ~= 'n:' then
    state[name] = value
  elseif name ~= own then
    local ends, their_slots, their_dollars, keeps = string.match(value, '(%S+) (%S+) (%S+) (%S+)')
    if tonumber(ends) > now then
      slots, dollars = slots + their_slots, dollars + their_dollars
      others_keep = others_keep or keeps == '1'
    else
      redis.call('HDEL', leases, name)
      -- Its last charges may have reached the ledger only.
      if tonumber(their_dollars) > 0 then redis.call('HDEL', spending, 'restored') end
    end
  end
end
local others_hold = slots > own_slots or dollars > own_dollars

local function level(name, limit, known, owed)
  if limit == 0 then return 0 end
  local used = known
  if state[name] then
    local before, old_limit, at = string.match(state[name], '(%S+) (%S+) (%S+)')
    used = math.max(0, before - math.max(0, now - at) * old_limit / 60)
    if tonumber(old_limit) ~= limit then used = math.min(used, limit) end
  end
  return math.max(0, used + owed)
end
local requests = math.min(rpm, level('requests', rpm, known_requests, owed_requests))
local tokens = level('tokens', tpm, known_tokens, owed_tokens)

local function judge(is_request, its_tokens, its_dollars)
  if is_request == 1 then
    if concurrency > 0 and slots >= concurrency then return 's' end
    if (rpm > 0 and requests + 1 > rpm + SPECK) or tokens > tpm + SPECK then return 'r' end
    if rpm > 0 then requests = requests + 1 end
    if concurrency > 0 then slots, own_slots = slots + 1, own_slots + 1 end
  else
    local left = budget - spent
    if budget < 0 then its_dollars = 0 end
    if its_dollars > 0 and left <= CRUMB then return 'x' end
    if its_dollars > 0 and dollars > 0 and dollars + its_dollars > left + CRUMB then return 'd' end
    if tpm > 0 and tokens + its_tokens > tpm + SPECK then return 't' end
    tokens, dollars, own_dollars = tokens + its_tokens, dollars + its_dollars, own_dollars + its_dollars
  end
  return '+'
end
local verdicts = {}
for at = 19, #figures, 3 do verdicts[#verdicts + 1] = judge(unpack(figures, at, at + 2)) end
verdicts = table.concat(verdicts)

-- While a limit is reached, no node may keep what it does not use.
local is_overdrawn = tokens > tpm + SPECK
local is_tight = (tonumber(state.tight) or 0) > now
if string.find(verdicts, '[srdt]') or is_overdrawn or (dollars > 0 and spent + dollars > budget + CRUMB) then
  is_tight = true
  redis.call('HSET', leases, 'tight', exact(now + TIGHT_SECONDS))
end

local function spare(want, left, most)
  if is_tight then return 0 end
  return math.max(0, math.min(want, left / (2 * nodes), most or want))
end
local spare_requests = math.floor(spare(want_requests, rpm - requests, rpm * SPARE_RATE / nodes))
local spare_tokens = math.floor(spare(want_tokens, tpm - tokens, tpm * SPARE_RATE / nodes))
local spare_slots = math.floor(spare(want_slots, concurrency - slots))
local spare_dollars = spare(want_dollars, budget - spent - dollars)
requests, tokens = requests + spare_requests, tokens + spare_tokens
own_slots, own_dollars = own_slots + spare_slots, own_dollars + spare_dollars

local holds = own_slots + own_dollars + spare_requests + spare_tokens > 0
local keeps = holds and not is_tight and want_requests + want_tokens + want_dollars > 0
local function bit(truth) return truth and 1 or 0 end
local function put(name, ...)
  local parts = {...}
  for at = 1, #parts do parts[at] = exact(parts[at]) end
  redis.call('HSET', leases, name, table.concat(parts, ' '))
end
if holds then
  put(own, now + HOLD_SECONDS, own_slots, own_dollars, bit(keeps))
else
  redis.call('HDEL', leases, own)
end
if rpm > 0 then put('requests', requests, rpm, now) end
if tpm > 0 then put('tokens', tokens, tpm, now) end
redis.call('EXPIRE', leases, 60 + math.ceil(math.min(1e7, 60 * tokens / math.max(tpm, 1))))

local recalls = (is_tight and others_keep) or (is_overdrawn and owed_tokens > 0)
return {
  verdicts, bit(keeps), bit(others_keep), bit(others_hold), bit(recalls),
  exact(requests), exact(tokens), exact(spent), exact(dollars),
  exact(spare_requests), exact(spare_tokens), exact(spare_slots), exact(spare_dollars),
}
"""
)
EXCHANGE = Script(EXCHANGE_LUA, is_vital=True)
