"""What Valkey does in one step for the shared cache.

- A lease holds its fencing token: Valkey's time in microseconds, and above any token that it replaces.
- A lease of 0 says that the last call left no answer, so for a moment nobody need wait for anybody.
- An entry keeps its writer's token. A store is refused if the lease or the entry has a higher one.
- When Valkey is full, a script's first write fails. Entries are still found, and leases still given up.
"""

from warmgate.stores.valkey.script import Script

FOUND, LEASED, BUSY, UNLEASED = range(4)
LEASE_SECONDS = 3

_TOKENS = """
local function token_in(value)
  return tonumber(string.match(string.sub(value, 2, 17), '^%d+$')) or 0
end
"""

# Keys: the lease, the entry, its twins. Arguments, usually none: for each entry the token of a value that was
# of no use, or else `seize`, which takes the lease from whoever has it.
CLAIM = Script(
    _TOKENS
    + f"""
local is_seized, highest = ARGV[1] == 'seize', 0
for at = 2, #KEYS do
  local value = redis.call('GET', KEYS[at])
  if value then
    local token = token_in(value)
    if not is_seized and token ~= tonumber(ARGV[at - 1] or -1) then
      return {{{FOUND}, token, at - 2, value, redis.call('PTTL', KEYS[at])}}
    end
    highest = math.max(highest, token)
  end
end
local holder, time = tonumber(redis.call('GET', KEYS[1])), redis.call('TIME')
local token = math.max(time[1] * 1000000 + time[2], highest + 1, (holder or 0) + 1)
if holder and not is_seized then
  return {{holder > 0 and {BUSY} or {UNLEASED}, token}}
end
local set = redis.pcall('SET', KEYS[1], string.format('%.0f', token), 'EX', {LEASE_SECONDS})
return {{set.err and {UNLEASED} or {LEASED}, token}}
"""
)

READ = Script("""
local value = redis.call('GET', KEYS[1])
return value and {value, redis.call('PTTL', KEYS[1])}
""")

# Keys: the lease, the entry. Arguments: the token, the value, its milliseconds. 0 if it is fenced out.
STORE = Script(
    _TOKENS
    + """
local token, holder = tonumber(ARGV[1]), tonumber(redis.call('GET', KEYS[1]))
if (holder or 0) > token then return 0 end
local is_late = token_in(redis.call('GETRANGE', KEYS[2], 0, 16)) > token
local set = is_late or redis.pcall('SET', KEYS[2], ARGV[2], 'PX', ARGV[3])
if holder then redis.call('DEL', KEYS[1]) end
if is_late then return 0 end
return set.err and set or 1
"""
)

# Key: the lease. Argument: the token.
RENEW = Script(f"""
if redis.call('GET', KEYS[1]) == ARGV[1] then redis.call('EXPIRE', KEYS[1], {LEASE_SECONDS}) end
""")

# Key: the lease. Arguments: the token, and the milliseconds for which nobody is to wait, or 0.
RELEASE = Script("""
if redis.call('GET', KEYS[1]) == ARGV[1] then
  redis.call('DEL', KEYS[1])
  if ARGV[2] ~= '0' then redis.pcall('SET', KEYS[1], '0', 'PX', ARGV[2]) end
end
""")
