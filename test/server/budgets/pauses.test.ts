import { expect, test } from "vitest";
import { Pauses } from "../../../src/server/budgets/pauses.ts";
import { ownRedis } from "./own-redis.ts";

const MINUTE = 60_000;

test("a limit that repeats doubles the pause up to 15 minutes, and requests that fail together count once", async () => {
  const { redis, pass } = await ownRedis();
  const servers = [new Pauses(redis), new Pauses(redis)];
  async function minutes(growing) {
    await Promise.all([0, 1, 0].map((index) => servers[index].pause("1", MINUTE, growing)));
    const left = await new Pauses(redis).pauseLeft("1");
    pass(left + 1000);
    return left / MINUTE;
  }
  const seen = [];
  for (const growing of [true, true, true, true, true, true, false, true, true]) seen.push(await minutes(growing));
  expect(seen).toEqual([1, 2, 4, 8, 15, 15, 1, 1, 2]);
  pass(30_000);
  expect(await minutes(true)).toBe(1);
});

test("a pause is cut short neither by a shorter one, nor by a wipe or the loss of Redis", async () => {
  const { redis, stop } = await ownRedis();
  const [asked, other] = [new Pauses(redis), new Pauses(redis)];
  await asked.pause("1", 10 * MINUTE, false);
  await other.pause("1", MINUTE, true);
  expect([await other.pauseLeft("1"), await other.pauseLeft("2")]).toEqual([10 * MINUTE, 0]);
  await redis.flushall();
  expect(await asked.pauseLeft("1")).toBe(10 * MINUTE);
  await stop();
  await asked.pause("2", MINUTE, true);
  expect([await asked.pauseLeft("1"), await asked.pauseLeft("2")]).toEqual([10 * MINUTE, MINUTE]);
});
