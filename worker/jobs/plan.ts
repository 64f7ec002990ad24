import type { Outcome } from "../../src/core/outcome.ts";
import type { Problem } from "../../src/core/problem.ts";
import type { Job } from "../../src/protocol/runs.ts";
import { noteEphemeral } from "../drivers/ephemeral.ts";
import type { RootModule } from "../drivers/root-module.ts";
import { faultName } from "../faults.ts";
import { startModuleProxy } from "../modules/module-proxy.ts";
import { workingPath } from "../packages/root.ts";
import { packBundle } from "../workspace/bundle.ts";
import type { RunDirectory } from "../workspace/run-directory.ts";
import { takeSnapshot } from "../workspace/snapshot.ts";
import { checkOut, type Facilities, openDriver, type Run, withStorage } from "./run.ts";

/** The proxy closes before anything of the repository's can run. */
async function initialise(driver: RootModule, { modules, redactor, interruption }: Run): Promise<Problem[]> {
  if (modules === null) return driver.preparePlan(interruption.signal);
  const proxy = await startModuleProxy(modules);
  redactor.add(...proxy.secrets);
  return driver.preparePlan(interruption.signal, proxy.environment).finally(() => proxy.close());
}

export async function plan(
  { stack, preview }: Extract<Job, { kind: "plan" }>,
  directory: RunDirectory,
  run: Run,
  facilities: Facilities,
): Promise<Outcome> {
  const { keys, artifacts, providers, leaseMs } = facilities;
  const { signal } = run.interruption;
  const checkout = await checkOut(stack, directory, run, facilities);
  if (!checkout.ok) return { kind: "failed", problems: checkout.problems };
  const opened = await openDriver({ stack, phase: "plan" }, directory, run, facilities);
  if (!opened.ok) return { kind: "failed", problems: opened.problems };
  const { driver } = opened.value;
  // Only now, since handing the files to the sandbox's user changes their stamps.
  const before = preview ? undefined : await takeSnapshot(directory.paths);

  const problems = await initialise(driver, run);
  if (problems.length > 0) return { kind: "failed", problems };
  await providers?.promote(directory.paths, workingPath(stack)).catch((fault: unknown) => {
    run.log.write(`The providers could not be added to plugin_cache_dir: ${faultName(fault)}`);
  });
  const planned = await driver.plan({ destroy: stack.removed, keys }, signal);
  if (!planned.ok) return { kind: "failed", problems: planned.problems };
  const { changes, ephemeral, ...summary } = planned.value;

  let bundleDigest: string | null = null;
  if (before !== undefined && summary.hasChanges) {
    const needed = ephemeral.filter((name) => Object.hasOwn(stack.settings.secretVars, name));
    await noteEphemeral(directory.paths, needed);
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
  const outputs = { present: [], changed: [], sensitive: [], known: {} };
  const { binaryVersion } = driver;
  return {
    kind: "planned",
    summary: { ...summary, outputs, mocked: [], binaryVersion, bundleDigest },
    changes,
    values: {},
  };
}
