import type { Outcome } from "../../src/core/outcome.ts";
import type { Job } from "../../src/protocol/runs.ts";
import { packBundle } from "../workspace/bundle.ts";
import type { RunDirectory } from "../workspace/run-directory.ts";
import { takeSnapshot } from "../workspace/snapshot.ts";
import { checkOut, type Facilities, openDriver, type Run, withStorage } from "./run.ts";

export async function plan(
  { stack, preview }: Extract<Job, { kind: "plan" }>,
  directory: RunDirectory,
  run: Run,
  { git, host, keys, artifacts, leaseMs }: Facilities,
): Promise<Outcome> {
  const { signal } = run.interruption;
  const checkout = await checkOut(stack, directory, run, git);
  if (!checkout.ok) return { kind: "failed", problems: checkout.problems };
  const before = preview ? undefined : await takeSnapshot(directory.paths);

  const driver = await openDriver(stack, directory, run, host);
  if (!driver.ok) return { kind: "failed", problems: driver.problems };
  const planned = await driver.value.plan({ destroy: stack.removed, keys }, signal);
  if (!planned.ok) return { kind: "failed", problems: planned.problems };
  const { changes, ...summary } = planned.value;

  let bundleDigest: string | null = null;
  if (before !== undefined && summary.hasChanges) {
    const bundle = await packBundle(directory.name, before);
    if (!bundle.ok) return { kind: "failed", problems: bundle.problems };
    const identity = { repositoryId: run.remote.id, state: stack.state, planId: run.lease.ticket.runId };
    const sealed = await artifacts.sealBundle(identity, bundle.value, signal);
    if (!sealed.ok) return { kind: "failed", problems: sealed.problems };
    const store = (): Promise<void> => artifacts.storeBundle(identity, sealed.value, stack.rules.planTtlMs, signal);
    await withStorage(store, run, leaseMs).finally(() => sealed.value.close());
    bundleDigest = sealed.value.digest;
    run.log.write(`Stored the plan: ${sealed.value.bytes.toLocaleString("en-US")} bytes, SHA-256 ${bundleDigest}`);
  }
  return { kind: "planned", summary: { ...summary, binaryVersion: driver.value.binaryVersion, bundleDigest }, changes };
}
