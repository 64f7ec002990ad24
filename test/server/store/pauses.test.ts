import { expect, test } from "vitest";
import { Pauses } from "../../../src/server/store/pauses.ts";
import { useRedis } from "../../protocol/audit/archive.ts";

const it = useRedis();

test("a limit that repeats doubles the pause up to 15 minutes, and requests that fail together count once", async () => {
  const pauses = new Pauses(it.redis);
  async function minutes(growing) {
    await it.redis.del("planlock:pause:1");
    await Promise.all([1, 2, 3].map(() => pauses.pause("1", 60_000, growing)));
    return Math.round((await pauses.pauseLeft("1")) / 60_000);
  }
  const seen = [];
  for (const growing of [true, true, false, true, true, true, true]) seen.push(await minutes(growing));
  expect(seen).toEqual([1, 2, 1, 4, 8, 15, 15]);
  expect(await it.redis.pttl("planlock:last-pause:1")).toBeLessThanOrEqual(15.5 * 60_000);
  await it.redis.del("planlock:last-pause:1");
  expect(await minutes(true)).toBe(1);
});
