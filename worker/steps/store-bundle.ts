import type { Baseline } from "../bundle/baseline.ts";
import { packPlan } from "../bundle/bundle.ts";
import type { Snapshot } from "../bundle/snapshot.ts";
import type { Plan } from "../drivers/driver.ts";
import { withStorage } from "../runs/run.ts";
import type { WorkerContext } from "./context.ts";
import type { PlannedSecrets } from "./secrets.ts";
import type { CheckedCode } from "./show.ts";
import { give, type Step } from "./step.ts";

/** Stores the plan file with all that the plan wrote. A plan that can never be applied has no bundle and no digest. */
export const storeBundle: Step<
  WorkerContext & CheckedCode & PlannedSecrets & { baseline: Baseline; preview: boolean; plan: Plan },
  { bundleDigest: string | null; bundled?: Snapshot }
> = async (state) => {
  const { stack, directory, run, services, baseline, preview, plannedSecrets, plan, checked } = state;
  const { artifacts, leaseMs } = services;
  if (preview || !plan.hasChanges || plan.mocked.length > 0) return give({ bundleDigest: null });
  const facts = { secretVars: plannedSecrets, shownPlan: checked?.sha256, json: plan.json };
  const bundle = await packPlan(directory, baseline.checkedOut, facts);
  if (!bundle.ok) return bundle;
  const identity = { repositoryId: run.remote.id, state: stack.state, planId: run.lease.ticket.runId };
  const sealed = await artifacts.sealBundle(identity, bundle.value, run.signal);
  if (!sealed.ok) return sealed;
  const store = (): Promise<void> => artifacts.storeBundle(identity, sealed.value, run);
  await withStorage(store, run, leaseMs).finally(() => sealed.value.close());
  const { bytes, digest } = sealed.value;
  run.log.write(`Stored the plan: ${bytes.toLocaleString("en-US")} bytes, SHA-256 ${digest}`);
  return give({ bundleDigest: digest, bundled: bundle.value.after });
};
