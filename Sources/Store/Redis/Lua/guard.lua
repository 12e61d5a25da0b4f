-- Settles the partition's guard, in the same atomic step as what follows. Redis takes a new replication ID at every
-- start and promotion, and each shard has its own, so a guard that bears another has come through something that can
-- lose writes.
local guard = KEYS[1]
local replication = redis.pcall('INFO', 'replication')
if type(replication) ~= 'string' then
  return redis.error_reply('SEALWICK: it forbids INFO in scripts, so a failover that loses nonces would go unnoticed '
    .. 'and let replays in; use a Redis that allows it')
end
local _, before = string.find(replication, 'master_replid:', 1, true)
if string.find(replication, 'role:slave', 1, true) then return redis.error_reply('READONLY it is a replica') end
if not before or not string.find(replication, 'role:master', 1, true) then
  return redis.error_reply('SEALWICK: its INFO hides its role or its replication ID, so a failover that loses nonces '
    .. 'would go unnoticed and let replays in')
end
local server = string.sub(replication, before + 1, before + 40)

-- The stamp is the format's version, a colon, and a check of the secret.
local stamp, lastServer, packedTimes, packedDoubt =
  unpack(redis.call('HMGET', guard, 'format', 'server', 'times', 'doubt'))
local format = 1
stamp = stamp or firstStamp
if stamp ~= firstStamp then
  local version, check = string.match(stamp, '^(%d+):(.*)$')
  format = tonumber(version)
  if not format or format > newestFormat then
    return redis.error_reply('SEALWICK: the data under this prefix needs a newer Sealwick')
  end
  if check ~= secretCheck then
    return redis.error_reply('SEALWICK: the data under this prefix was made with another `secret`')
  end
end

local floor = 0
-- The furthest that Redis's clock has been, and any gateway's.
local latest = now
local latestSent = 0
-- How long nonces are kept, and when some gateway last needed that.
local keptWindow = window
local keptAge = maxAge
local neededAt = now
-- Signatures created up to `pastUntil` may have been kept for these instead.
local pastWindow = 0
local pastAge = 0
local pastUntil = -1
if packedTimes then
  floor, latest, keptWindow, keptAge, neededAt, pastWindow, pastAge, pastUntil, latestSent =
    struct.unpack('<ddddddddd', packedTimes)
end
local function times()
  return struct.pack(
    '<ddddddddd', floor, latest, keptWindow, keptAge, neededAt, pastWindow, pastAge, pastUntil, latestSent)
end

-- Signatures created in this span may have been accepted and forgotten while the clocks were ahead.
local doubtFrom = 0
local doubtUntil = 0
if packedDoubt then doubtFrom, doubtUntil = struct.unpack('<dd', packedDoubt) end

local gatewayNow = math.floor(sent / 1e6)
local function noteLoss(lead)
  floor = math.max(floor, now + math.max(0, math.min(lead, 300)) + fence)
  local epoch = server .. time[1] .. '.' .. time[2]
  redis.call('HSET', guard, 'format', stamp, 'server', server, 'epoch', epoch, 'times', times())
  redis.call('HSETNX', guard, 'born', micros - clocksDiffer)
end
local function returnToPresent()
  floor = 0
  latest = now
  latestSent = gatewayNow
  neededAt = now
  pastUntil = math.min(pastUntil, now + keptWindow)
end

-- The clocks jumped ahead, and are back from there. Nothing was accepted in the time that they skipped, so only what
-- came before the jump, and what has expired since they landed, is in doubt.
local function returnFromJump()
  local jump = redis.call('HGET', guard, 'jump')
  if not jump then return false end
  local leftAt, landedAt = struct.unpack('<dd', jump)
  if landedAt <= now then return false end
  local lostUntil = floor >= landedAt and floor or 0
  if latest - landedAt + spareSeconds >= keptWindow then lostUntil = math.max(lostUntil, latest - keptWindow) end
  if lostUntil > 0 then
    doubtFrom = math.min(landedAt - keptWindow, doubtUntil > leftAt - keptWindow and doubtFrom or landedAt)
    doubtUntil = math.max(doubtUntil, lostUntil)
    redis.call('HSET', guard, 'doubt', struct.pack('<dd', doubtFrom, doubtUntil))
  end
  local earlierFloor = floor < landedAt and floor or 0
  returnToPresent()
  floor = math.max(earlierFloor, leftAt + fence)
  return true
end

latestSent = math.max(latestSent, gatewayNow)
-- A gateway that is far ahead when Redis's clock returns may be in the same jump, and then says nothing about the
-- present. The floor can ignore it, since a jump expires no nonce that is dated ahead. But a loss during the jump takes
-- those too, and its floor is about to be withdrawn. Then only a gateway that is where Redis was is ignored, and
-- only after a jump too long to be mistaken for a clock that is always fast.
local lead = gatewayNow - now
local isWhereRedisWas = lead > 600 + keptWindow and math.abs(gatewayNow - latest) <= 300
local isInJump = lead > 300 and (floor <= now + fence or isWhereRedisWas)
-- A clock that was ahead would refuse everything until that date. If no gateway's was, they accepted nothing from that
-- future, so a floor at the present is enough. Where no jump was seen, the wait is limited to a day.
local wasAheadAlone = latest > now and math.max(latest - keptWindow, floor - fence) > now
  and latestSent <= gatewayNow + 1 and math.abs(gatewayNow - now) <= 60
local hasReturned = not wasAheadAlone and latest > now and returnFromJump()
if wasAheadAlone or latest > now + 86400 or floor > now + 86400 then
  returnToPresent()
  hasReturned = true
end
if lastServer ~= server then noteLoss(lead) elseif hasReturned then noteLoss(isInJump and 0 or lead) end
if hasReturned then redis.call('HDEL', guard, 'jump') end
if now > latest + keptWindow + spareSeconds then
  local jump = struct.pack('<dd', latest, now)
  latest = now
  redis.pcall('HSET', guard, 'jump', jump, 'times', times())
end
latest = math.max(latest, now)

-- Nonces are kept for the widest routes of any gateway. Those claimed so far expire by the narrower ones.
if window > keptWindow or maxAge > keptAge then
  if pastUntil + math.max(window, maxAge, keptWindow, keptAge) >= now and pastUntil >= 0 then
    pastWindow = math.min(pastWindow, keptWindow)
    pastAge = math.min(pastAge, keptAge)
  else
    pastWindow = keptWindow
    pastAge = keptAge
  end
  pastUntil = math.max(pastUntil, now + keptWindow)
  keptWindow = math.max(window, keptWindow)
  keptAge = math.max(maxAge, keptAge)
  neededAt = now
  redis.call('HSET', guard, 'times', times())
end
