import { expect, it } from "vitest";
import { give, NEXT, steps } from "../../../worker/steps/step.ts";

it("gives each step all that the earlier ones gave, also through a list within a list", async () => {
  const inner = steps().add(async ({ a, b }) => give({ c: a + b }));
  const list = steps()
    .add(async ({ a }) => give({ b: a + 1 }))
    .add(async () => NEXT)
    .add(inner.run)
    .add(async ({ c }) => give({ b: c * 10 }));
  expect(await list.run({ a: 1 })).toEqual({ ok: true, value: { a: 1, b: 30, c: 3 } });
});

it("runs no step after one that stops, and leaves the shorter list as it was", async () => {
  const ran = [];
  const step = (name, result) => async () => (ran.push(name), result);
  const stop = { ok: false, problems: [] };
  const first = steps().add(step("first", NEXT));
  expect(await first.add(step("second", stop)).add(step("third", NEXT)).run({})).toBe(stop);
  expect((await first.run({})).ok).toBe(true);
  expect(ran).toEqual(["first", "second", "first"]);
});
