import { isDeepStrictEqual } from "node:util";
import type { Outcome } from "../../src/core/outcome.ts";
import { code } from "../../src/core/text.ts";
import type { Job } from "../../src/protocol/runs.ts";
import { type Driver, outcomeOf } from "../drivers/driver.ts";
import { clearErroredState } from "../drivers/errored-state.ts";
import { GRACE_MS } from "../drivers/session.ts";
import { pause } from "../waiting.ts";
import { parseBundle, unpackBundle } from "../workspace/bundle.ts";
import type { Leftovers } from "../workspace/leftovers.ts";
import type { RunDirectory } from "../workspace/run-directory.ts";
import { checkOut } from "./checkout.ts";
import { openDriver } from "./open-driver.ts";
import { type Facilities, type Run, withStorage } from "./run.ts";

export type ApplyJob = Extract<Job, { kind: "apply" }>;

const NO_BUNDLE = {
  missing: "The stored plan is missing: it expired or was deleted.",
  altered: "The stored plan was altered: it does not match its recorded digest.",
  unreadable: "The stored plan cannot be opened: it belongs to another stack, or its key left `PLANLOCK_KEY`.",
};

function unusable(summary: string): Outcome {
  return {
    kind: "plan-unusable",
    problem: { summary, remedy: "Nothing was applied. Comment `/plan` for a new plan." },
  };
}

/** An earlier attempt at this apply may have left the path behind, or may still be winding down in it. */
async function takePath(
  name: string,
  directory: RunDirectory,
  leftovers: Leftovers,
  signal: AbortSignal,
): Promise<Outcome | undefined> {
  const deadline = Date.now() + 2 * GRACE_MS;
  while (!(await directory.moveTo(name))) {
    signal.throwIfAborted();
    const found = await leftovers.reclaim(name);
    if (found === "foreign")
      return unusable("Something else occupies the directory that this plan must be applied in.");
    if (Date.now() >= deadline) {
      const summary = "An earlier attempt at this apply is still using its directory.";
      return { kind: "retry", problem: { summary, remedy: "Check the workers, then comment `/apply` again." } };
    }
    if (found === "in-use") await pause(200, signal);
  }
  return undefined;
}

/** Everything that can fail without touching the state happens here, before the server is asked for the start. */
export async function prepareApply(
  { stack, given, planId, bundleDigest, binaryVersion, engine, counts }: ApplyJob,
  directory: RunDirectory,
  run: Run,
  facilities: Facilities,
): Promise<Outcome | { kind: "ready"; driver: Driver }> {
  const { keys, artifacts, leftovers, leaseMs } = facilities;
  const { signal } = run.interruption;
  const identity = { repositoryId: run.remote.id, state: stack.state, planId };
  const stored = await withStorage(() => artifacts.readBundle(identity, bundleDigest, signal), run, leaseMs);
  if (stored.kind !== "intact") return unusable(NO_BUNDLE[stored.kind]);
  let planned: Record<string, string>;
  try {
    const bundle = await parseBundle(stored.read);
    if (bundle === undefined) return unusable("The stored plan was made by another version of Planlock.");
    run.log.write(`Opened plan ${planId}, SHA-256 ${bundleDigest}`);

    const occupied = await takePath(bundle.manifest.directory, directory, leftovers, signal);
    if (occupied !== undefined) return occupied;
    const checkout = await checkOut({ stack, phase: "apply" }, directory, run, facilities);
    if (!checkout.ok) return { kind: "failed", problems: checkout.problems };
    await unpackBundle(bundle);
    planned = bundle.manifest.secretVars;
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
  await directory.noteApply({ runId: run.lease.ticket.runId, stackPath: driver.workingPath, secrets: hidden });
  signal.throwIfAborted();
  return { kind: "ready", driver };
}
