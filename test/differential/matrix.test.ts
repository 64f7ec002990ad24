import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { startSeaweed } from "../support/seaweed.mjs";
import { differences } from "./compare.ts";
import { checkout } from "./fixtures/checkout.ts";
import { layouts } from "./fixtures/layouts.ts";
import { terragrunt } from "./fixtures/terragrunt.ts";
import { useWorld } from "./world.ts";

const FIXTURES = { checkout: checkout(), layouts: layouts(), terragrunt: terragrunt() };

let directory, s3;
beforeAll(async () => {
  directory = await mkdtemp(join(tmpdir(), "planlock-s3-"));
  s3 = await startSeaweed(directory);
});
afterAll(async () => {
  await s3?.stop();
  await rm(directory, { recursive: true, force: true });
});

describe.each(["bubblewrap", "user", "none"])("under %s", (sandbox) => {
  const world = useWorld(sandbox, () => s3);

  test.each(Object.keys(FIXTURES))(
    "%s: Planlock and the bare tool agree",
    async (name) => expect(await differences(world, FIXTURES[name])).toEqual([]),
    900_000,
  );
});
