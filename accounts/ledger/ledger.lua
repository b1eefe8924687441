-- The ledger in Redis; local.py is its twin. Takes a JSON list of operations, and returns a list of their results.
-- A meter is a sorted set of its holds' ends, a hash of their amounts and their sum, and for a budget its spend.

local SPEND_LIFETIME_SECONDS, MAX_HOLDS_SEARCHED = ARGV[2], tonumber(ARGV[3])
local clock = redis.call('TIME')
local now = clock[1] + clock[2] / 1e6

local function whole(number)  -- Lua would write a large one with an exponent
  return string.format('%.0f', number)
end

local function meter_of(hold)
  local name = 'candor:meter:' .. hold[1]
  return {
    ends = name .. ':ends', amounts = name .. ':amounts', spent = name .. ':spent',
    limit = hold[2], amount = hold[3], seconds = hold[4], budget = hold[5],
  }
end

local function amount_of(meter, id)
  return tonumber(redis.call('HGET', meter.amounts, id)) or 0
end

local function release(meter, id)
  local amount = amount_of(meter, id)
  redis.call('ZREM', meter.ends, id)
  if amount > 0 then
    redis.call('HDEL', meter.amounts, id)
    redis.call('HINCRBY', meter.amounts, 'sum', whole(-amount))
  end
end

local function set(meter, id)
  release(meter, id)
  if meter.amount > 0 then
    redis.call('ZADD', meter.ends, now + meter.seconds, id)
    redis.call('HSET', meter.amounts, id, whole(meter.amount))
    redis.call('HINCRBY', meter.amounts, 'sum', whole(meter.amount))
    redis.call('EXPIRE', meter.amounts, math.ceil(meter.seconds) + 1)
    redis.call('EXPIRE', meter.ends, math.ceil(meter.seconds) + 2)
  end
end

local function spent_on(meter)
  return tonumber(redis.call('GET', meter.spent)) or -1
end

local function read(meter)
  for _, id in ipairs(redis.call('ZRANGEBYSCORE', meter.ends, '-inf', now)) do
    release(meter, id)
  end
  local held, spent = amount_of(meter, 'sum'), meter.budget and spent_on(meter) or 0
  local excess, wait = held + spent - meter.limit, 0
  if spent < 0 or excess >= 0 then
    wait = meter.seconds
    local holds = redis.call('ZRANGE', meter.ends, 0, MAX_HOLDS_SEARCHED - 1, 'WITHSCORES')
    for i = 1, #holds, 2 do
      excess = excess - amount_of(meter, holds[i])
      if excess < 0 then
        wait = holds[i + 1] - now
        break
      end
    end
  end
  return {whole(held), whole(spent), wait}
end

local operations = {}

function operations.take(id, holds)
  local readings, room = {}, true
  for i, hold in ipairs(holds) do
    readings[i] = read(meter_of(hold))
    room = room and readings[i][3] == 0
  end
  if room then
    for _, hold in ipairs(holds) do
      set(meter_of(hold), id)
    end
  end
  return readings
end

function operations.put(id, holds, spend)
  local spends = {}
  for i, hold in ipairs(holds) do
    local meter = meter_of(hold)
    set(meter, id)
    local spent = meter.budget and spent_on(meter) or -1
    spends[i] = whole(spent < 0 and spent or redis.call('INCRBY', meter.spent, whole(spend)))
  end
  return spends
end

function operations.raise_spend(name, least)
  local meter = meter_of({name})
  local spent = whole(math.max(spent_on(meter), least))
  redis.call('SET', meter.spent, spent, 'EX', SPEND_LIFETIME_SECONDS)
  return spent
end

local results = {}
for i, call in ipairs(cjson.decode(ARGV[1])) do
  results[i] = operations[call[1]](unpack(call, 2))
end
return cjson.encode(results)
