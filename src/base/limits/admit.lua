-- KEYS[1] lists a window's admissions, newest first, in milliseconds by this server's clock.
-- Gives the admissions in the window, or 0 for a refusal, and the milliseconds until there is more room.
local limit, period, time = tonumber(ARGV[1]), tonumber(ARGV[2]), redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)

local function time_left(index)
  local admitted = redis.call('LINDEX', KEYS[1], index)
  return admitted and admitted + period - now
end

local wait = time_left(limit - 1)
if wait and wait > 0 then return {0, wait} end
while (time_left(-1) or 1) <= 0 do redis.call('RPOP', KEYS[1]) end
local used = redis.call('LPUSH', KEYS[1], now)
redis.call('PEXPIRE', KEYS[1], period)
return {used, time_left(-1)}
