import type { Redis } from "ioredis";
import { z } from "zod";
import { slotsKey } from "../../protocol/queue/pools.ts";

/**
 * Background runs, such as drift checks, may take half of a pool's slots, across all repositories, and at least one.
 */
const TAKE = `
local slots, taken, now, until_, owner = KEYS[1], KEYS[2], ARGV[1], ARGV[2], ARGV[3] .. ' '
redis.call('ZREMRANGEBYSCORE', slots, '-inf', now)
redis.call('ZREMRANGEBYSCORE', taken, '-inf', now)
local total = 0
for _, worker in ipairs(redis.call('ZRANGE', slots, 0, -1)) do total = total + tonumber(string.match(worker, '%d+$')) end
local wanted = {}
for i = 4, #ARGV do wanted[owner .. ARGV[i]] = true end
for _, member in ipairs(redis.call('ZRANGE', taken, 0, -1)) do
  if string.sub(member, 1, #owner) == owner and not wanted[member] then redis.call('ZREM', taken, member) end
end
local given = {}
for i = 4, #ARGV do
  local member = owner .. ARGV[i]
  if redis.call('ZSCORE', taken, member) or redis.call('ZCARD', taken) < math.max(1, math.floor(total / 2)) then
    redis.call('ZADD', taken, until_, member)
    given[#given + 1] = ARGV[i]
  end
end
redis.call('PEXPIREAT', taken, until_)
return given`;

/**
 * Gives back the owner's slots for any other runs, and returns those of `runIds` that have one. A slot that is not
 * renewed lapses.
 */
export async function takeSpareSlots(
  redis: Redis,
  pool: string,
  owner: string,
  runIds: readonly string[],
  keepMs: number,
): Promise<string[]> {
  const now = Date.now();
  const keys = [slotsKey(pool), `planlock:spare:${pool}`];
  const given = await redis.eval(TAKE, 2, ...keys, now, now + keepMs, owner, ...runIds);
  return z.array(z.string()).parse(given);
}
