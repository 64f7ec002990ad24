import { mkdtemp, readdir, rm } from "node:fs/promises";
import { chownSync } from "node:fs";
import { execa } from "execa";
import { expect, onTestFinished, test } from "vitest";
import { leaseUid } from "../../../worker/run-directory/uids.ts";
import { removePrivateLeftovers } from "../../../worker/sandbox/private-leftovers.ts";

test("a uid's private files in /dev/shm go before its next run, and those that anyone can read stay", async () => {
  const lease = await leaseUid();
  const { uid } = lease;
  const cwd = await mkdtemp("/dev/shm/planlock-test-");
  onTestFinished(() => rm(cwd, { recursive: true, force: true }).finally(() => lease.release()));
  chownSync(cwd, uid, uid);
  const script =
    "umask 022; mkdir -p shut/in; touch open secret shut/in/file; chmod 755 .; chmod 600 secret; chmod 0 shut";
  await execa("sh", ["-c", script], { cwd, uid, gid: uid });
  await removePrivateLeftovers(uid);
  expect(await readdir(cwd)).toEqual(["open"]);
});
