import { randomBytes } from "node:crypto";
import { symlink } from "node:fs/promises";
import { join } from "node:path";
import { expect, it, onTestFinished } from "vitest";
import { checkStateLocation } from "../../../../worker/drivers/state/state-location.ts";
import { RunDirectory } from "../../../../worker/run-directory/run-directory.ts";
import { scratch } from "../../support/bench.ts";

it("allows a local state only at an absolute path that really lies outside the run", async () => {
  const directory = await RunDirectory.create([randomBytes(32)]);
  onTestFinished(() => directory.remove());
  const { paths } = directory;
  const outside = await scratch();
  await symlink(paths.tree, join(outside, "link"));
  const check = (path: string | null, sandboxed = false) =>
    checkStateLocation({ type: "local", config: { path } }, paths, null, sandboxed);
  const allows = async (path: string | null) => (await check(path)).length === 0;
  expect(await allows(join(outside, "new/state"))).toBe(true);
  expect(await check(join(outside, "state"), true)).toMatchObject([{ summary: expect.stringContaining("sandbox") }]);
  for (const path of [
    null,
    "state",
    join(paths.tree, "state"),
    join(outside, "link/new/state"),
    "/proc/self/cwd/state",
  ]) {
    expect(await allows(path), String(path)).toBe(false);
  }
});
