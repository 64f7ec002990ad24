import { isDeepStrictEqual } from "node:util";
import type { Outcome } from "../../src/domain/runs/outcome.ts";
import { code } from "../../src/domain/text/text.ts";
import type { Job } from "../../src/protocol/runs/messages.ts";
import { type Driver, outcomeOf } from "../drivers/driver.ts";
import { clearErroredState } from "../drivers/state/errored-state.ts";
import type { Sandbox } from "../run-directory/enclosure.ts";
import { digestOf, OWN_FILES_REMEDY } from "../sandbox/shared-tmp.ts";
import { parseBundle, unpackBundle } from "../bundle/bundle.ts";
import type { RunDirectory } from "../run-directory/run-directory.ts";
import { checkOut } from "../steps/checkout.ts";
import { openDriver } from "../steps/open-driver.ts";
import { type Facilities, type Run, withStorage } from "../runs/run.ts";
import { takePath } from "../steps/take-path.ts";

export type ApplyJob = Extract<Job, { kind: "apply" }>;

const NO_BUNDLE = {
  missing: "The stored plan is missing: it expired or was deleted.",
  altered: "The stored plan was altered: it does not match its recorded digest.",
  unreadable: "The stored plan cannot be opened: it belongs to another stack, or its key left `PLANLOCK_KEY`.",
};

const LEFT_BEHIND: Outcome = {
  kind: "plan-unusable",
  problem: {
    summary:
      "The plan wrote a file outside its checkout, `HOME` and `/tmp`, and this worker has no such file, or another.",
    remedy: `Nothing was applied. ${OWN_FILES_REMEDY}`,
  },
};

function unusable(summary: string): Outcome {
  return {
    kind: "plan-unusable",
    problem: { summary, remedy: "Nothing was applied. Comment `/plan` for a new plan." },
  };
}

/** A file that a plan wrote outside its directories and /tmp is not in the bundle. Bubblewrap would not show it. */
async function isStillThere(elsewhere: Readonly<Record<string, string>>, sandbox: Sandbox): Promise<boolean> {
  for (const [path, digest] of Object.entries(elsewhere)) {
    if (sandbox.kind === "bubblewrap" || (await digestOf(path)) !== digest) return false;
  }
  return true;
}

/** Everything that can fail without touching the state happens here, before the server is asked for the start. */
export async function prepareApply(
  { stack, given, planId, bundleDigest, binaryVersion, engine, counts }: ApplyJob,
  directory: RunDirectory,
  run: Run,
  facilities: Facilities,
): Promise<Outcome | { kind: "ready"; driver: Driver }> {
  const { keys, artifacts, sandbox, leaseMs } = facilities;
  const { signal } = run.interruption;
  const identity = { repositoryId: run.remote.id, state: stack.state, planId };
  const stored = await withStorage(() => artifacts.readBundle(identity, bundleDigest, signal), run, leaseMs);
  if (stored.kind !== "intact") return unusable(NO_BUNDLE[stored.kind]);
  let planned: Record<string, string>;
  try {
    const bundle = await parseBundle(stored.read);
    if (bundle === undefined) return unusable("The stored plan was made by another version of Planlock.");
    run.log.write(`Opened plan ${planId}, SHA-256 ${bundleDigest}`);

    const { manifest } = bundle;
    const occupied = await takePath({ stack, planned: manifest.directory }, directory, run, facilities);
    if (occupied !== undefined) return occupied;
    if (!(await isStillThere(manifest.elsewhere, sandbox))) return LEFT_BEHIND;
    await directory.nameCheckout(manifest.checkout);
    const checkout = await checkOut({ stack, phase: "apply" }, directory, run, facilities);
    if (!checkout.ok) return { kind: "failed", problems: checkout.problems };
    await unpackBundle(bundle, directory.paths);
    planned = manifest.secretVars;
  } finally {
    await stored.close();
  }

  const opened = await openDriver(
    { stack, phase: "apply", given, planned, recorded: engine },
    directory,
    run,
    facilities,
  );
  if (!opened.ok) return outcomeOf(opened);
  const { driver, hidden } = opened.value;
  const installed = driver.binaryVersion;
  if (installed !== binaryVersion) {
    return unusable(`The plan was made by ${code(binaryVersion)}, and this worker has ${code(installed)}.`);
  }
  const found = await driver.prepareApply(keys, signal);
  if (!found.ok) return outcomeOf(found);
  if (found.value.unknownActions.length > 0) return unusable("The stored plan holds an action that cannot be counted.");
  if (!isDeepStrictEqual(found.value.counts, counts)) {
    run.log.write(`Approved: ${JSON.stringify(counts)}\nIn the plan file: ${JSON.stringify(found.value.counts)}`);
    return unusable("The stored plan does not have the counts that were approved.");
  }
  await clearErroredState(directory.paths, driver.workingPath);
  directory.noteApply({
    runId: run.lease.ticket.runId,
    stackPath: driver.workingPath,
    secrets: hidden,
    lease: run.lease,
  });
  signal.throwIfAborted();
  return { kind: "ready", driver };
}
