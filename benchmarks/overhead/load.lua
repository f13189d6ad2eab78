-- Sends requests until a deadline, waits for every reply, then ends wrk.
-- Left to itself, wrk would abandon the requests in flight, and their CPU would be charged to the others.
-- Arguments: a file of requests with NULs between them, their slot for a unique value, the run's tag,
-- seconds, connections, the turns in a script, and the last serial number that was used.

local ffi = require("ffi")
ffi.cdef([[
  struct moment { long seconds; long nanoseconds; };
  int clock_gettime(int clock, struct moment *moment);
  int getpid(void);
  int kill(int pid, int signal);
]])
local CLOCK_MONOTONIC, SIGINT = 1, 2
local moment = ffi.new("struct moment")

local function now()
  ffi.C.clock_gettime(CLOCK_MONOTONIC, moment)
  return tonumber(moment.seconds) + tonumber(moment.nanoseconds) * 1e-9
end

-- So many conversations begin between two turns of one, which is more requests than there are connections.
local TURN_GAP = 5

local texts, serial_digits = {}, {}
local seconds, connections, turns, after
local validated, began, last_sent_at
local idle_connections = 0

-- Globals, so that done() can fetch them from the worker.
sent, elapsed, latencies = 0, 0, {}

local function add_request(text, slot_mark, tag)
  texts[#texts + 1] = text
  local slot_start = text:find(slot_mark, 1, true)
  if slot_start then
    -- The slot is filled in place: building a new 200 KB string each time would make wrk the bottleneck.
    local slot = ffi.cast("char *", text) + slot_start - 1
    ffi.copy(slot, tag, #tag)
    serial_digits[#texts] = slot + #tag
  end
end

function init(args)
  local file = assert(io.open(args[1], "rb"))
  for text in file:read("*a"):gmatch("%Z+") do add_request(text, args[2], args[3]) end
  file:close()
  seconds, connections = tonumber(args[4]), tonumber(args[5])
  turns, after = tonumber(args[6]), tonumber(args[7])
end

-- Each run of `turns` requests has one of every turn, each from another conversation. A conversation's number
-- picks its script and fills the slot. With scripts of one turn, that number is the serial number.
local function numbered(serial)
  local turn = serial % turns
  local conversation = math.floor(serial / turns) + (turns - 1 - turn) * TURN_GAP
  local index = (conversation * turns + turn) % #texts + 1
  if serial_digits[index] then ffi.copy(serial_digits[index], string.format("%012d", conversation), 12) end
  return texts[index]
end

local function rest(at)
  idle_connections = idle_connections + 1
  if idle_connections == connections then
    elapsed = at - began
    ffi.C.kill(ffi.C.getpid(), SIGINT)
  end
  return "" -- wrk writes nothing and waits
end

function request()
  if not validated then -- wrk asks for one request that it only parses
    validated = true
    return texts[1]
  end
  local at = now()
  began = began or at
  -- With one connection this call marks the end of the last reply. wrk's own percentiles include made-up
  -- samples that correct for coordinated omission.
  if connections == 1 and last_sent_at then latencies[#latencies + 1] = at - last_sent_at end
  if at - began >= seconds then return rest(at) end
  sent = sent + 1
  local text = numbered(after + sent)
  last_sent_at = now()
  return text
end

local worker

function setup(thread)
  worker = thread
end

function done(summary)
  local errors = summary.errors
  print(string.format(
    '{"sent":%d,"completed":%d,"seconds":%.6f,"received_bytes":%.0f,' ..
    '"bad_statuses":%d,"socket_errors":%d,"latencies":[%s]}',
    worker:get("sent"), summary.requests, worker:get("elapsed"), summary.bytes, errors.status,
    errors.connect + errors.read + errors.write + errors.timeout, table.concat(worker:get("latencies"), ",")
  ))
end
