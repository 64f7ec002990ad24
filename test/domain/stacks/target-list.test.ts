import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { Task } from "../../../src/domain/runs/run.ts";
import { Discovery } from "../../../src/domain/stacks/discovery.ts";
import { answer, backend, entries, plainStacks } from "../../discovery/change.ts";

/** Written through the schema of commit 31cd1a0, in which a list had every field of a stack. */
const stored = JSON.parse(readFileSync("test/fixtures/formats/target-list-1.json", "utf8"));

test("a list that the release stored as a stack opens as the list that discovery gives today", async () => {
  const files = {
    ...plainStacks("vms"),
    "app/main.tf": backend("app"),
    ...entries("path: app, targets_from: {from: vms, output: hosts}, workspace: '{target}'"),
  };
  const [today] = (await answer(files, { "app/more.tf": "" })).stacks;
  const { stacks, upstreams } = Discovery.parse(stored);
  expect(stored.stacks[0]).toMatchObject({ kind: "targets", settings: { binary: "tofu" }, rules: { maxDestroy: 0 } });
  expect(stacks).toEqual([{ ...today, digest: stored.stacks[0].digest }]);
  expect(upstreams).toEqual(stored.upstreams);
});

test("no run can be queued for a list", () => {
  const inspect = (stack) => Task.safeParse({ kind: "inspect", stack, revision: 1 }).success;
  expect([stored.upstreams[0], stored.stacks[0]].map(inspect)).toEqual([true, false]);
});
