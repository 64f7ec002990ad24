import { promisify } from "node:util";
import { gzip } from "node:zlib";
import type { Job } from "../../src/protocol/runs/messages.ts";
import { diffOf } from "../diff/plan-diff.ts";
import { type Fetching, outcomeOf } from "../drivers/driver.ts";
import { keptForApply } from "../drivers/plan/ephemeral.ts";
import { factsInPlan, pulledFacts, STATE_UNREAD } from "../drivers/state/state-facts.ts";
import { faultName } from "../faults.ts";
import { packPlan } from "../bundle/bundle.ts";
import type { RunDirectory } from "../run-directory/run-directory.ts";
import { extendSnapshot, takeSnapshot } from "../bundle/snapshot.ts";
import type { Ending } from "./apply.ts";
import { checkOut, completeCopy } from "../steps/checkout.ts";
import { fetchingFor } from "../steps/private-modules.ts";
import { openDriver } from "../steps/open-driver.ts";
import { judgePlan } from "../steps/policy.ts";
import { type Facilities, type Run, sealingFor, withStorage } from "../runs/run.ts";
import { sealEffects } from "../runs/sealed-outputs.ts";

/** A plan stands without its diff, and the console then says that there is none. */
async function compressedDiff(json: string, { redactor, log }: Run): Promise<Buffer | undefined> {
  try {
    return await promisify(gzip)(await diffOf(json, redactor));
  } catch (fault) {
    log.write(`No attribute diff could be made: ${faultName(fault)}`);
    return undefined;
  }
}

export async function plan(
  { stack, preview, given, lastApply }: Extract<Job, { kind: "plan" }>,
  directory: RunDirectory,
  run: Run,
  facilities: Facilities,
): Promise<Ending> {
  const { keys, artifacts, leaseMs } = facilities;
  const { signal } = run.interruption;
  const checkout = await checkOut({ stack, phase: "plan" }, directory, run, facilities);
  if (!checkout.ok) return { outcome: { kind: "failed", problems: checkout.problems } };
  const opened = await openDriver({ stack, phase: "plan", given, lastApply }, directory, run, facilities);
  if (!opened.ok) return { outcome: { kind: "failed", problems: opened.problems } };
  const { driver, secretVars, engine } = opened.value;
  // Only now, since handing the files to the sandbox's user changes their stamps.
  let before = preview ? undefined : await takeSnapshot(directory.paths);

  const fetching: Fetching = async (step) => {
    const fetched = await fetchingFor(stack, directory, run, facilities)(step);
    const completed = fetched.ok && (await completeCopy(stack, directory, run, facilities));
    if (completed) before &&= await extendSnapshot(before, directory.paths, stack.path);
    return fetched;
  };
  const planned = await driver.plan({ destroy: stack.removed, keys, fetching }, signal);
  if (!planned.ok) return { outcome: outcomeOf(planned), replanWith: planned.replanWith };
  const { changes, json, ...summary } = planned.value;
  const isMade = summary.skipped === undefined;
  const state = isMade ? ((await factsInPlan(directory.paths.plan)) ?? (await pulledFacts(driver, signal))) : undefined;
  if (isMade && state === undefined) return { outcome: { kind: "failed", problems: [STATE_UNREAD] } };
  const effects = sealEffects(summary.outputs, stack.links, sealingFor(run, facilities));
  if (!effects.ok) return { outcome: outcomeOf(effects) };
  const policy = isMade ? await judgePlan(stack, json, run, facilities) : null;

  const kept = await keptForApply(secretVars, directory.paths);
  const leased = summary.hasChanges ? facilities.secrets.leasedAmong(kept, stack.settings) : [];
  if (leased.length > 0) return { outcome: { kind: "failed", problems: leased } };
  // Another pool's workers have an operator's file of their own. A plan without changes may be the very repair.
  if (summary.hasChanges && stack.rules.pools.plan === stack.rules.pools.apply) {
    const problems = facilities.secrets.ungranted({ repository: run.remote, stack, phase: "apply", planned: kept });
    if (problems.length > 0) return { outcome: { kind: "failed", problems } };
  }

  let bundleDigest: string | null = null;
  if (before !== undefined && summary.hasChanges && summary.mocked.length === 0) {
    const bundle = await packPlan(directory, before, { secretVars: kept, json });
    if (!bundle.ok) return { outcome: { kind: "failed", problems: bundle.problems } };
    const identity = { repositoryId: run.remote.id, state: stack.state, planId: run.lease.ticket.runId };
    const sealed = await artifacts.sealBundle(identity, bundle.value, signal);
    if (!sealed.ok) return { outcome: { kind: "failed", problems: sealed.problems } };
    const store = (): Promise<void> => artifacts.storeBundle(identity, sealed.value, stack.rules.planTtlMs, signal);
    await withStorage(store, run, leaseMs).finally(() => sealed.value.close());
    bundleDigest = sealed.value.digest;
    run.log.write(`Stored the plan: ${sealed.value.bytes.toLocaleString("en-US")} bytes, SHA-256 ${bundleDigest}`);
  }
  const { outputs, values } = effects.value;
  const { binaryVersion } = driver;
  return {
    diff: isMade ? await compressedDiff(json, run) : undefined,
    outcome: {
      kind: "planned",
      summary: {
        ...summary,
        ...(state && { state }),
        outputs,
        policy,
        binaryVersion,
        ...(engine && { engine }),
        bundleDigest,
      },
      changes,
      values,
    },
  };
}
