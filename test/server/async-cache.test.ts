import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { AsyncCache } from "../../src/server/async-cache.ts";

function counter() {
  let loads = 0;
  return async () => ++loads;
}

test("callers share a running load, even those who would call its value stale", async () => {
  const [cache, load] = [new AsyncCache({ max: 10 }), counter()];
  const get = () => cache.get("a", load, () => true);
  expect(await Promise.all([get(), get()])).toEqual([1, 1]);
  expect([await cache.get("a", load), await get()]).toEqual([1, 2]);
});

test("a failure is not kept, and undefined is", async () => {
  const cache = new AsyncCache({ max: 10 });
  await expect(cache.get("a", () => Promise.reject(new Error("No answer")))).rejects.toThrow("No answer");
  await cache.get("a", async () => undefined);
  expect(await cache.get("a", counter())).toBeUndefined();
});

test("a value's time runs from the start of its load", async () => {
  const cache = new AsyncCache({ max: 10, keepMs: 1 });
  await cache.get("a", () => sleep(5, "slow"));
  expect(await cache.get("a", counter())).toBe(1);
});

test("forgetting a prefix drops running loads too, and spares other keys", async () => {
  const [cache, load] = [new AsyncCache({ max: 10 }), counter()];
  const get = () => Promise.all(["1 a", "1 b", "12 a"].map((key) => cache.get(key, load)));
  const running = get();
  cache.forget("1 ");
  expect(await running).toEqual([1, 2, 3]);
  expect(await get()).toEqual([4, 5, 3]);
});
