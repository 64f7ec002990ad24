import { type Bundle, parseBundle, unpackBundle } from "../bundle/bundle.ts";
import { type Refusal, unusablePlan } from "../drivers/driver.ts";
import { digestOf } from "../run-directory/untrusted.ts";
import { withStorage } from "../runs/run.ts";
import { OWN_FILES_REMEDY } from "../sandbox/shared-tmp.ts";
import type { WorkerContext, WorkerStop } from "./context.ts";
import type { PlannedSecrets } from "./secrets.ts";
import { give, NEXT, type Step } from "./step.ts";

type WithBundle = WorkerContext & { bundle: Bundle };

/** `shownPlan` is the SHA-256 of the plan that people were shown. */
type Restored = PlannedSecrets & { shownPlan: string | undefined };

const NO_BUNDLE = {
  missing: "The stored plan is missing: it expired or was deleted.",
  altered: "The stored plan was altered: it does not match its recorded digest.",
  unreadable: "The stored plan cannot be opened: it belongs to another stack, or its key left `PLANLOCK_KEY`.",
};

const LEFT_BEHIND: Refusal = unusablePlan(
  "The plan wrote a file outside its checkout, `HOME` and `/tmp`, and this worker has no such file, or another.",
  `Nothing was applied. ${OWN_FILES_REMEDY}`,
);

/** Checks the stored bundle against its digest, and keeps it open while `restore` runs. */
export function withStoredBundle(
  restore: Step<WithBundle, Restored, WorkerStop>,
): Step<WorkerContext & { planId: string; bundleDigest: string }, Restored, WorkerStop> {
  return async (state) => {
    const { stack, run, services, planId, bundleDigest } = state;
    const identity = { repositoryId: run.remote.id, state: stack.state, planId };
    const stored = await withStorage(
      () => services.artifacts.readBundle(identity, bundleDigest, run),
      run,
      services.leaseMs,
    );
    if (stored.kind !== "intact") return unusablePlan(NO_BUNDLE[stored.kind]);
    try {
      const bundle = await parseBundle(stored.read);
      if (bundle === undefined) return unusablePlan("The stored plan was made by another version of Planlock.");
      run.log.write(`Opened plan ${planId}, SHA-256 ${bundleDigest}`);
      return await restore({ ...state, bundle });
    } finally {
      await stored.close();
    }
  };
}

/** Before the checkout: gives it the name that it had for the plan, and looks for the files that the bundle lacks. */
export const matchPlannedLayout: Step<WithBundle, object> = async ({ directory, services, bundle: { manifest } }) => {
  // A file that a plan wrote outside its directories and /tmp is not in the bundle. Bubblewrap would not show it.
  for (const [path, digest] of Object.entries(manifest.elsewhere)) {
    if (services.sandbox.kind === "bubblewrap" || (await digestOf(path)) !== digest) return LEFT_BEHIND;
  }
  await directory.renameCheckout(manifest.checkout);
  return NEXT;
};

/** Turns the fresh checkout into what the plan left behind. */
export const restoreBundle: Step<WithBundle, Restored> = async ({ directory, bundle }) => {
  await unpackBundle(bundle, directory.paths);
  return give({ plannedSecrets: bundle.manifest.secretVars, shownPlan: bundle.manifest.shownPlan });
};
