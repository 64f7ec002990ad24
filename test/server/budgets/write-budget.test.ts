import { expect, test } from "vitest";
import { WriteBudget } from "../../../src/server/budgets/write-budget.ts";
import { ownRedis } from "./own-redis.ts";

async function spend(count, ...servers) {
  await Promise.all(Array.from({ length: count }, (_, index) => servers[index % servers.length].spend(1)));
}

test("servers share an installation's tokens, which come back after a minute", async () => {
  const { redis, pass } = await ownRedis();
  const [budget, other] = [new WriteBudget(redis), new WriteBudget(redis)];
  await spend(63, budget, other);
  expect(await budget.allowance(1)).toEqual({ waitMs: 0, spare: true });
  pass(20_000);
  await spend(1, other);
  expect([(await budget.allowance(1)).waitMs, (await budget.allowance(2)).waitMs]).toEqual([40_000, 0]);
  pass(40_000);
  expect((await budget.allowance(1)).waitMs).toBe(0);
});

test("progress is not shown from the second half of an hour's writes", async () => {
  const { redis, pass } = await ownRedis();
  const budget = new WriteBudget(redis);
  await spend(249, budget);
  pass(60_000);
  expect(await budget.allowance(1)).toEqual({ waitMs: 0, spare: true });
  await spend(1, budget);
  expect(await budget.allowance(1)).toEqual({ waitMs: 0, spare: false });
  pass(3_540_001);
  expect((await budget.allowance(1)).spare).toBe(true);
});

test.each(["stopped", "full"])("with Redis %s, a server keeps to half the tokens of each bucket", async (how) => {
  const { redis, pass, stop } = await ownRedis();
  const budget = new WriteBudget(redis);
  await (how === "full" ? redis.config("SET", "maxmemory", 1) : stop());
  await spend(31, budget);
  expect(await budget.allowance(1)).toEqual({ waitMs: 0, spare: true });
  pass(10_000);
  await spend(1, budget);
  expect((await budget.allowance(1)).waitMs).toBe(50_000);
  await spend(93, budget);
  expect((await budget.allowance(1)).spare).toBe(false);
});
