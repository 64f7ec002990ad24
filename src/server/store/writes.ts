import type { Redis } from "ioredis";
import type { Write } from "./keys.ts";

/** The end of a script: it runs the flattened writes that begin at `ARGV[first]`, and answers 1. */
export function runWrites(first: number): string {
  return `
local at = ${first}
while at <= #ARGV do
  local size = tonumber(ARGV[at])
  redis.call(unpack(ARGV, at + 1, at + size))
  at = at + size + 1
end
return 1`;
}

export function flatten(writes: readonly Write[]): (string | Buffer)[] {
  return writes.flatMap((write) => [String(write.length), ...write]);
}

/** All of the writes or none. */
export async function commitWrites(redis: Redis, writes: readonly Write[]): Promise<void> {
  await redis.call("EVAL", [runWrites(1), "0", ...flatten(writes)]);
}
