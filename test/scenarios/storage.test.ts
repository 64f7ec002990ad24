import { randomBytes } from "node:crypto";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { approved, command, newRepository, planIdOf, useInstallation, value } from "../support/scenario.ts";
import { startSeaweed } from "../support/seaweed.mjs";

const directory = await mkdtemp(join(tmpdir(), "planlock-s3-"));
const s3 = await startSeaweed(directory);
afterAll(async () => {
  await s3.stop();
  await rm(directory, { recursive: true, force: true });
});

const it = useInstallation({ workers: 0, env: s3.environment, operator: { storage: `s3://${s3.bucket}/planlock` } });

test("a worker without credentials stores a plan in S3, and applies it after PLANLOCK_KEY has rotated", async () => {
  await it.addWorker(Object.fromEntries(Object.keys(s3.environment).map((name) => [name, undefined])));
  const e = await newRepository(it);
  const pull = await e.open(e.stack("a", value("x", 1)));
  await approved(pull);
  const planId = planIdOf(pull, "a");
  const rows = await it.database.sql.selectFrom("blobs").select("kind").distinct().select("bytes").execute();
  expect(rows.map(({ kind, bytes }) => `${kind} ${bytes}`).sort()).toEqual(["bundle 0", "diff 0", "log 0"]);

  const newest = randomBytes(32).toString("hex");
  for (const program of it.servers) {
    await program.end();
    program.env.PLANLOCK_KEY = `${newest},${it.shared.PLANLOCK_KEY}`;
    await program.start();
  }
  expect(await command(pull, "author", "/apply")).toContain(`Applied plan \`${planId}\``);
  expect(e.deployed("a")).toEqual({ x: 1 });
  expect((await it.cli(["logs", planId], { PLANLOCK_KEY: newest })).stdout).toContain("Stored the plan");
});
