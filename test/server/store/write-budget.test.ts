import { expect, test } from "vitest";
import { WriteBudget } from "../../../src/server/store/write-budget.ts";
import { useRedis } from "../../protocol/audit/archive.ts";

const it = useRedis();
const KEY = "planlock:writes:1";

async function spend(count) {
  const servers = [new WriteBudget(it.redis), new WriteBudget(it.redis)];
  await Promise.all(Array.from({ length: count }, (_, index) => servers[index % 2].spend(1)));
  return servers[0];
}

async function age(ms) {
  for (const token of await it.redis.zrange(KEY, "0", "-1")) await it.redis.zincrby(KEY, -ms, token);
}

test("servers share an installation's tokens, which come back after a minute", async () => {
  const budget = await spend(63);
  expect(await budget.allowance(1)).toEqual({ waitMs: 0, spare: true });
  await age(30_000);
  await spend(1);
  const { waitMs } = await budget.allowance(1);
  expect([waitMs > 0, waitMs <= 30_000, (await budget.allowance(2)).waitMs]).toEqual([true, true, 0]);
  await age(30_000);
  expect((await budget.allowance(1)).waitMs).toBe(0);
});

test("progress is not shown from the second half of an hour's writes", async () => {
  const budget = await spend(249);
  await age(60_000);
  expect(await budget.allowance(1)).toEqual({ waitMs: 0, spare: true });
  await spend(1);
  expect(await budget.allowance(1)).toEqual({ waitMs: 0, spare: false });
  await age(3_540_001);
  expect((await budget.allowance(1)).spare).toBe(true);
});
